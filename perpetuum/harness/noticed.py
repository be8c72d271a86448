"""noticed.md: what agents saw in passing and left alone, one to a line.

An Explorer is shown each note once. It stays until it becomes a Story, or the human dismisses it.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import MIB
from perpetuum.formats.markdown import one_line
from perpetuum.harness.home import Project

LONGEST_NOTE = 1000
MOST_BYTES = MIB // 2  # Then the older half moves to archive/, so that the file stays readable.
_NOTES_AT_ONCE = 20
_STORY = re.compile(r"(S-[\w-]+): (.+)")


@dataclass(frozen=True)
class Note:
    id: str  # made from its words, so that the file needs none and may be edited by hand
    story: str | None  # that its agent was working on
    text: str

    @property
    def line(self) -> str:
        return f"{self.story}: {self.text}" if self.story else self.text


def read_noticed(project: Project) -> list[Note]:
    """Oldest first."""
    lines = map(one_line, project.read(_path(project), missing="").split("\n"))
    return list(dict.fromkeys(_note(line.removeprefix("- ")) for line in lines if line.strip("- ")))


def find_note(project: Project, id: str) -> Note:
    if note := next((each for each in read_noticed(project) if each.id.lower() == id.strip().lower()), None):
        return note
    raise Refused(f"{project.id} has no note {id!r}. `perpetuum note list {project.id}` shows those it has.")


def noticed_for_explorer(project: Project) -> list[Note]:
    """Those that none has had yet. The rest of them waits for the next one."""
    notes = read_noticed(project)
    explored = _explored(project) if notes else ()
    return [note for note in notes if note.id not in explored][:_NOTES_AT_ONCE]


def add_noticed(project: Project, text: str, story: str = "") -> None:
    if len(words := one_line(text)) > LONGEST_NOTE:
        raise Refused(f"--noticed takes at most {LONGEST_NOTE} characters. Say only what and where.")
    if not words:
        return
    with project.changing():
        notes = list(dict.fromkeys([*read_noticed(project), _note(f"{story}: {words}" if story else words)]))
        if len(_text(notes).encode()) > MOST_BYTES:
            older, notes = notes[: len(notes) // 2], notes[len(notes) // 2 :]
            name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{_path(project).name}"
            project.write(project.folder / "archive" / name, _text(older))
        project.write(_path(project), _text(notes))


def mark_explored(project: Project, notes: Collection[Note]) -> None:
    """An Explorer has had these, and none gets them again."""
    if notes:
        with project.changing():
            ids = {*_explored(project), *(note.id for note in notes)}
            project.store(
                _explored_path(project), [note.id for note in read_noticed(project) if note.id in ids]
            )


def drop_noticed(project: Project, notes: Collection[Note]) -> None:
    with project.changing():
        if left := [note for note in read_noticed(project) if note not in notes]:
            project.write(_path(project), _text(left))
        else:
            project.delete(_path(project))


def _note(line: str) -> Note:
    id, about = f"N-{sha256(line.encode()).hexdigest()[:8]}", _STORY.fullmatch(line)
    return Note(id, about[1], about[2]) if about else Note(id, None, line)


def _text(notes: list[Note]) -> str:
    return "".join(f"- {note.line}\n" for note in notes)


def _explored(project: Project) -> list[str]:
    return project.load(_explored_path(project), list[str], [])


def _path(project: Project) -> Path:
    return project.folder / "noticed.md"


def _explored_path(project: Project) -> Path:
    return project.runtime / "explored-notes.json"
