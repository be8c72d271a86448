"""The index of finished Stories, by which reading a backlog need not cost more as its history grows.

runtime/finished.json notes which files held a finished Story. It is never the truth: a note counts only
while its file's inode, size and times are unchanged, and the index can be deleted at any moment.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import msgspec

from perpetuum.errors import Unreadable
from perpetuum.files import Stamp, file_stamp
from perpetuum.harness import journal
from perpetuum.harness.home import Project
from perpetuum.harness.stories.file import story_files, story_warnings, without_body
from perpetuum.harness.stories.story import Status, Story
from perpetuum.stored import stored_or, write_stored

_WORTH_SAVING = 20  # new notes; fewer files are quickly read
_SECOND = 10**9


class Finished(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The note of one file."""

    stamp: Stamp
    status: Status
    priority: str
    revision: str
    repeat_of: str | None
    closed: float


class _Look(NamedTuple):
    time: int
    stamps: Mapping[str, Stamp | None]
    notes: Mapping[str, Finished]


_looks: ContextVar[dict[Project, _Look] | None] = ContextVar("looks", default=None)


def without_history(
    project: Project, read: Callable[[list[str]], Iterator[Story | Unreadable]], *, bodies: bool
) -> tuple[list[Story | Unreadable], dict[str, Finished]]:
    """Return the files that something follows from, and by name the notes of all others.

    Those are the open Stories, those that repeat with the newest copy of each, and any with a warning.
    """
    started, stamps, valid = look_at_files(project)
    notes = dict(valid)
    known, files = len(notes), list[Story | Unreadable]()
    for found in read([name for name in stamps if name not in notes]):
        stamp = stamps[Path(found.path).name]
        if isinstance(found, Story) and _is_history(found) and stamp and _has_settled(stamp, started):
            closed = found.finished_at.timestamp()
            note = Finished(stamp, found.status, found.priority, found.revision, found.repeat_of, closed)
            notes[found.path.name] = note
        else:
            files.append(found if bodies or isinstance(found, Unreadable) else without_body(found))
    if len(notes) - known >= _WORTH_SAVING:
        with suppress(OSError):
            write_stored(_file(project), notes)
    copies = sorted((note.closed, name, note.repeat_of) for name, note in notes.items() if note.repeat_of)
    newest = list({original: name for _, name, original in copies}.values())
    for name in newest:
        del notes[name]
    return [*files, *read(newest)], notes


def look_at_files(project: Project) -> _Look:
    """Return the time, the stamp of each Story's file, and the notes that still count."""
    if (looks := _looks.get()) and project in looks:
        return looks[project]
    started, stamps = time.time_ns(), _stamps(project)
    kept = stored_or(_file(project), dict[str, Finished], dict[str, Finished]())
    valid = {name: note for name, note in kept.items() if stamps.get(name) == note.stamp}
    look = _Look(started, stamps, valid)
    if looks is not None:
        looks[project] = look
    return look


@contextmanager
def looking_once() -> Iterator[None]:
    """Look at each project's files once inside. For a page that changes nothing, and asks several times."""
    token = _looks.set({})
    try:
        yield
    finally:
        _looks.reset(token)


def _is_history(story: Story) -> bool:
    return not (story.status.is_open or story.repeat or story_warnings(story))


def _has_settled(stamp: Stamp, now: int) -> bool:
    """A second edit within one tick of the file system's clock would leave the stamp as it is."""
    changed = stamp[-1]
    return now - changed > (_SECOND // 10 if changed % _SECOND else 2 * _SECOND)


def _stamps(project: Project) -> dict[str, Stamp | None]:
    """Taken before any file is read, so that an edit meanwhile spoils the note."""
    unwritten, folder = {path.name for path in journal.pending(project.folder)}, str(project.stories_folder)
    return {
        name: None if name in unwritten else file_stamp(f"{folder}/{name}") for name in story_files(project)
    }


def _file(project: Project) -> Path:
    return project.runtime / "finished.json"
