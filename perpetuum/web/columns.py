"""A project's Stories as the board's columns, narrowed by the person's filter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.formats.text import folded
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.file import parse_story
from perpetuum.harness.stories.store import each_story, stories_elsewhere
from perpetuum.harness.stories.story import Status, Story
from perpetuum.web.prose import searchable

ORDER = (Status.CANDIDATE, Status.READY, Status.IN_PROGRESS, Status.WAITING, Status.DONE, Status.CANCELLED)
# Closed Stories only pile up, so their columns start with the newest few.
CLOSED_SHOWN = 12


@dataclass(frozen=True)
class Filter:
    text: str = ""
    label: str = ""
    priority: str = ""

    def matches(self, story: Story) -> bool:
        if (self.label and self.label not in story.labels) or self.priority not in ("", story.priority):
            return False
        wanted = [folded(word) for word in self.text.split()]
        if not wanted:
            return True
        parts = (story.id, story.title, story.summary, *story.labels, *story.checks, story.body)
        text = folded(" ".join(parts))
        unseen = [word for word in wanted if word not in text]
        read = folded(searchable(" ".join(parts))) if unseen else ""
        return all(word in read for word in unseen)


@dataclass(frozen=True)
class Column:
    status: Status
    shown: list[Story]
    count: int


@dataclass(frozen=True)
class Columns:
    board: Backlog  # every Story, without its text
    columns: list[Column]
    revisions: Mapping[str, str]  # of the Stories that pass the filter


# Each Story as it was last read, by path and hash of its text: an open board is read again at every change.
_last_read: dict[tuple[str, int], tuple[Story, str]] = {}


def read_columns(project: Project, wanted: Filter, *, whole: bool) -> Columns:
    """A Story's text is searched and hashed, then let go: a thousand bodies would fill our memory."""
    global _last_read
    revisions, known, seen = {}, _last_read, {}

    def outlined(path: Path, text: str) -> Story:
        key = (str(path), hash(text))
        if key in known and not wanted.text:
            story, revision = seen[key] = known[key]
        else:
            story = parse_story(path, text)
            revision = story.revision
            seen[key] = known.get(key) or (replace(story, body="", source=""), revision)
        if wanted.matches(story):
            revisions[story.id] = revision
        return seen[key][0]

    board = Backlog.of(each_story(project, outlined), elsewhere=stories_elsewhere(project))
    _last_read = seen
    matching = [story for story in board.stories if story.id in revisions]
    columns = [_column(status, [s for s in matching if s.status is status], whole) for status in ORDER]
    return Columns(board, columns, revisions)


def _column(status: Status, stories: list[Story], whole: bool) -> Column:
    if status.is_open:
        return Column(status, stories, len(stories))
    stories.sort(key=lambda story: story.finished_at, reverse=True)
    return Column(status, stories if whole else stories[:CLOSED_SHOWN], len(stories))
