"""history.md: validated conclusions and important decisions, oldest first."""

import re
from datetime import datetime

from perpetuum.files import MIB
from perpetuum.formats.markdown import one_line, quoted, stamp
from perpetuum.harness.home import Project
from perpetuum.i18n import LANGUAGES, headings

# It only ever grows, and a full one would stop every Story from being done.
HISTORY_BYTES = 64 * MIB
BLANK_HISTORY = dict(zip(LANGUAGES, headings.HISTORY, strict=True))
_CONCLUSION = re.compile(r"^## S-.* · .* UTC\n+(?:>.*\n?)*", re.MULTILINE)


def read_history(project: Project) -> str:
    return project.read(project.history_path, missing="", limit=HISTORY_BYTES)


def lasting_notes(project: Project) -> str:
    """What people and agents have written there themselves, without the conclusions of the Stories."""
    lines = _CONCLUSION.sub("", read_history(project)).splitlines()
    return "\n".join(line for line in lines if line.strip() and f"{line}\n" not in BLANK_HISTORY.values())


def add_lasting_note(project: Project, text: str) -> None:
    """Append one line, which every later agent is shown."""
    with project.changing():
        before = read_history(project).rstrip("\n")
        project.write(project.history_path, f"{before}\n\n- {one_line(text)}\n".lstrip("\n"))


def add_history(project: Project, title: str, text: str, now: datetime) -> None:
    with project.changing():
        before = read_history(project)
        gap = "\n" if before.endswith("\n") else "\n\n" if before else ""
        project.write(
            project.history_path, f"{before}{gap}## {one_line(title)} · {stamp(now)}\n\n{quoted(text)}\n"
        )
