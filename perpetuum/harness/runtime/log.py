"""The readable log of a project's runs: standard output for the journal, and runtime/run.log."""

from contextlib import suppress
from datetime import datetime

from perpetuum.files import append_line
from perpetuum.harness.home import Project

_label = ""


def label_lines(label: str) -> None:
    """Begin each line of this process with that, so that the runs of one project can be told apart."""
    global _label
    _label = label


def say(project: Project, line: str, *, keep: bool = True) -> None:
    """Neither a closed terminal nor a full disk may end a run here."""
    with suppress(OSError):
        print(_printable(line), flush=True)
    if keep:
        note(project, line)


def note(project: Project, line: str) -> None:
    """In the file alone, for a command whose standard output is its own."""
    stamp = f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S}"
    append_line(project.runtime / "run.log", f"{stamp} {_printable(line)}")


def _printable(line: str) -> str:
    return _label + "".join(c if c.isprintable() else " " for c in line)
