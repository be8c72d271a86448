"""The readable log of a project's runs: standard output for the journal, and runtime/run.log."""

from contextlib import suppress
from datetime import datetime

from perpetuum.files import append_line
from perpetuum.harness.home import Project


def say(project: Project, line: str, *, keep: bool = True) -> None:
    """Neither a closed terminal nor a full disk may end a run here."""
    line = "".join(c if c.isprintable() else " " for c in line)
    with suppress(OSError):
        print(line, flush=True)
    if keep:
        append_line(project.runtime / "run.log", f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S} {line}")
