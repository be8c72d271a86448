"""Escalations that code raises, and takes back once the fault has gone."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.errors import PerpetuumError
from perpetuum.files import MIB
from perpetuum.harness.desk import escalate, open_items, recover
from perpetuum.harness.desk_items import Ask
from perpetuum.harness.project import Project
from perpetuum.run.account import say
from perpetuum.run.announce import announce
from perpetuum.run.wording import phrase

FAILURES, WORKSPACE = "failures", "workspace"
LEAST_FREE_BYTES = MIB
_RESERVE_BYTES = 256 * 1024


@dataclass(frozen=True)
class Trouble:
    key: str  # a repeat under the same key updates the open escalation
    problem: str
    fix: str
    evidence: str = ""


class Blocked(Exception):
    """A trouble that no agent can get around, so the run closes."""

    def __init__(self, trouble: Trouble) -> None:
        super().__init__(trouble.problem)
        self.trouble = trouble


def raise_alarm(project: Project, trouble: Trouble) -> None:
    if trouble.key == "disk":
        _reserve(project).unlink(missing_ok=True)
    language = project.language()
    ask = Ask(
        background=trouble.problem,
        impact=phrase(language, "trouble.impact", project=project.id),
        evidence=trouble.evidence.strip() or phrase(language, "trouble.evidence", project=project.id),
        recommendation=trouble.fix,
        decision=phrase(language, "trouble.decision", problem=trouble.problem),
    )
    try:
        item = escalate(project, ask, key=trouble.key)
        say(project, f"escalation {item.id}: {trouble.problem} To fix it: {trouble.fix}")
    except (OSError, PerpetuumError) as error:
        say(project, f"{trouble.problem} To fix it: {trouble.fix} (No escalation could be filed: {error})")


def clear_alarms(project: Project, keys: Collection[str]) -> None:
    for item in open_items(project):
        if item.key and item.key in keys:
            recover(project, item.key, phrase(project.language(), "recovered"))
            say(project, f"escalation {item.id} has recovered")


def notify_human(project: Project) -> None:
    for warning in announce(project):
        say(project, f"warning: {warning}")


def place_trouble(project: Project, folder: Path) -> Trouble | None:
    """Whether the working folder is there, and it and the Harness have room."""
    if not folder.is_dir():
        fix = f"Bring it back, or correct `path` in {project.config_path}."
        return Trouble("folder", f"The project folder {folder} is gone.", fix)
    full = (path for path in (project.folder, folder) if shutil.disk_usage(path).free < LEAST_FREE_BYTES)
    return next((disk_full(path) for path in full), None)


def disk_full(path: Path) -> Trouble:
    return Trouble("disk", f"The disk that holds {path} is full.", "Free some space on it.")


def keep_reserve(project: Project) -> None:
    """Set space aside, so that even a full disk has room for the escalation that says so."""
    if not (reserve := _reserve(project)).exists():
        with suppress(OSError):
            reserve.write_bytes(bytes(_RESERVE_BYTES))


def _reserve(project: Project) -> Path:
    return project.runtime / "reserve"
