"""noticed.md: what agents saw in passing and left alone, one to a line, until an Explorer has had it."""

from collections.abc import Collection
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.formats.markdown import one_line
from perpetuum.harness.home import Project

LONGEST_NOTE = 1000
KEPT_NOTES = 200
_NOTES_AT_ONCE = 20


def read_noticed(project: Project) -> list[str]:
    """Oldest first."""
    lines = project.read(_path(project), missing="").splitlines()
    return [note for line in lines if (note := line.strip().removeprefix("- "))]


def noticed_for_explorer(project: Project) -> list[str]:
    """The rest waits for the next one."""
    return read_noticed(project)[:_NOTES_AT_ONCE]


def add_noticed(project: Project, text: str, story: str = "") -> None:
    if len(note := one_line(text)) > LONGEST_NOTE:
        raise Refused(f"--noticed takes at most {LONGEST_NOTE} characters. Say only what and where.")
    if note:
        with project.changing():
            notes = dict.fromkeys([*read_noticed(project), f"{story}: {note}" if story else note])
            _write(project, list(notes)[-KEPT_NOTES:])


def drop_noticed(project: Project, notes: Collection[str]) -> None:
    if notes:
        with project.changing():
            _write(project, [note for note in read_noticed(project) if note not in notes])


def _write(project: Project, notes: list[str]) -> None:
    if notes:
        project.write(_path(project), "".join(f"- {note}\n" for note in notes))
    else:
        project.delete(_path(project))


def _path(project: Project) -> Path:
    return project.folder / "noticed.md"
