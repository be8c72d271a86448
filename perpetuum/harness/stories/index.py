"""The backlog at a cost that does not grow with history.

runtime/finished.json notes which files held a finished Story. It is never the truth: a note counts only
while its file's inode, size and times are unchanged, and the index can be deleted at any moment.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from perpetuum.errors import Unreadable
from perpetuum.files import Stamp, file_stamp
from perpetuum.harness import journal
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.file import parse_story, story_warnings, without_body
from perpetuum.harness.stories.store import each_story, stories_elsewhere, story_files
from perpetuum.harness.stories.story import Status, Story
from perpetuum.stored import stored_or, write_stored

_WORTH_SAVING = 20  # new notes; fewer files are quickly read
_SECOND = 10**9


class _Note(msgspec.Struct, array_like=True, frozen=True, gc=False):
    stamp: Stamp
    status: Status
    priority: str
    revision: str
    repeat_of: str | None
    closed: float


class _Look(NamedTuple):
    time: int
    stamps: Mapping[str, Stamp | None]
    notes: Mapping[str, _Note]


_looks: ContextVar[dict[Project, _Look] | None] = ContextVar("looks", default=None)


@dataclass(frozen=True)
class CurrentBacklog(Backlog):
    """`stories` lacks the finished ones that nothing follows from. `get` still finds them."""

    project: Project | None = None
    notes: Mapping[str, _Note] = field(default_factory=dict)  # of those left out, by file name

    def get(self, id: str) -> Story | None:
        if f"{id}.md" not in self.notes and (story := super().get(id)):
            return story
        name = f"{id}.md" if f"{id}.md" in self.notes else self._names.get(f"{id}.md".lower())
        found = next(each_story(self.project, names=[name])) if name and self.project else None
        return found if isinstance(found, Story) else None

    @cached_property
    def _names(self) -> dict[str, str]:
        return {name.lower(): name for name in self.notes}

    @property
    def has_done(self) -> bool:
        return super().has_done or any(note.status is Status.DONE for note in self.notes.values())

    def having(self, statuses: Collection[Status]) -> list[Story]:
        """In the order of the whole backlog. Only their files are read."""
        names = [name for name, note in self.notes.items() if note.status in statuses]
        return [story for story in self._with(names) if story.status in statuses]

    def newest(self, status: Status, most: int) -> list[Story]:
        """The last that were finished in that way, newest first."""
        noted = sorted((note.closed, name) for name, note in self.notes.items() if note.status is status)
        stories = [
            story for story in self._with([name for _, name in noted[-most:]]) if story.status is status
        ]
        return sorted(stories, key=lambda s: (s.done_at or s.updated_at, s.id), reverse=True)[:most]

    def done_since(self, moment: datetime) -> list[tuple[datetime, str]]:
        """When each was done, and its id. No file is read."""
        since = moment.timestamp()
        noted = [
            (datetime.fromtimestamp(note.closed, UTC), name[:-3])
            for name, note in self.notes.items()
            if note.closed >= since and note.status is Status.DONE
        ]
        read = [(s.done_at or s.updated_at, s.id) for s in self.stories if s.status is Status.DONE]
        return [each for each in (*noted, *read) if each[0] >= moment]

    def _with(self, names: list[str]) -> tuple[Story, ...]:
        read = each_story(self.project, names=names) if self.project else ()
        return Backlog.of([*self.stories, *read]).stories

    def revisions(self) -> list[str]:
        """Of every Story, in the order of the whole backlog."""
        rank = {status: rank for rank, status in enumerate(Status)}
        rows = [(rank[s.status], str(s.priority), s.id, s.revision) for s in self.stories]
        rows += [(rank[n.status], n.priority, name[:-3], n.revision) for name, n in self.notes.items()]
        return [row[-1] for row in sorted(rows)]


def load_current(project: Project, *, bodies: bool = True) -> CurrentBacklog:
    """Open Stories, those that repeat with the newest copy of each, and any with a warning."""
    started, stamps, valid = look_at_files(project)
    notes = dict(valid)
    known, files = len(notes), list[Story | Unreadable]()
    for found in each_story(project, parse_story, [name for name in stamps if name not in notes]):
        stamp = stamps[Path(found.path).name]
        if isinstance(found, Story) and _is_history(found) and stamp and _has_settled(stamp, started):
            closed = (found.done_at or found.updated_at).timestamp()
            note = _Note(stamp, found.status, found.priority, found.revision, found.repeat_of, closed)
            notes[found.path.name] = note
        else:
            files.append(found if bodies or isinstance(found, Unreadable) else without_body(found))
    if len(notes) - known >= _WORTH_SAVING:
        with suppress(OSError):
            write_stored(_file(project), notes)
    copies = sorted((note.closed, name, note.repeat_of) for name, note in notes.items() if note.repeat_of)
    newest = list({original: name for _, name, original in copies}.values())
    backlog = Backlog.of([*files, *each_story(project, names=newest)])
    for name in newest:
        del notes[name]
    return CurrentBacklog(
        backlog.stories, backlog.broken, project, notes, elsewhere=stories_elsewhere(project)
    )


def look_at_files(project: Project) -> _Look:
    """Return the time, the stamp of each Story's file, and the notes that still count."""
    if (looks := _looks.get()) and project in looks:
        return looks[project]
    started, stamps = time.time_ns(), _stamps(project)
    kept = stored_or(_file(project), dict[str, _Note], dict[str, _Note]())
    look = _Look(
        started, stamps, {name: note for name, note in kept.items() if stamps.get(name) == note.stamp}
    )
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
