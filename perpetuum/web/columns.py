"""A project's Stories as the board's columns, narrowed by the person's filter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from perpetuum.harness.project import Project
from perpetuum.harness.stories import Board, each_story
from perpetuum.harness.story import Status, Story

ORDER = (Status.CANDIDATE, Status.READY, Status.IN_PROGRESS, Status.WAITING, Status.DONE, Status.CANCELLED)
# Closed Stories only pile up, so their columns start with the newest few.
CLOSED_SHOWN = 12


@dataclass(frozen=True)
class Filter:
    text: str = ""
    label: str = ""
    priority: str = ""

    def admits(self, story: Story) -> bool:
        if (self.label and self.label not in story.labels) or self.priority not in ("", story.priority):
            return False
        if not (wanted := self.text.casefold().split()):
            return True
        text = " ".join((story.id, story.title, story.summary, *story.labels, story.body)).casefold()
        return all(word in text for word in wanted)


@dataclass(frozen=True)
class Column:
    status: Status
    shown: list[Story]
    count: int


@dataclass(frozen=True)
class Wall:
    board: Board  # every Story, without its text
    columns: list[Column]
    revisions: Mapping[str, str]  # of the Stories that pass the filter


def read_wall(project: Project, wanted: Filter, *, whole: bool) -> Wall:
    """A Story's text is searched and hashed, then let go: a thousand bodies would fill our memory."""
    revisions = {}

    def outlined(story: Story) -> Story:
        if wanted.admits(story):
            revisions[story.id] = story.revision
        return replace(story, body="", source="")

    board = Board.of(outlined(each) if isinstance(each, Story) else each for each in each_story(project))
    admitted = [story for story in board.stories if story.id in revisions]
    columns = [_column(status, [s for s in admitted if s.status is status], whole) for status in ORDER]
    return Wall(board, columns, revisions)


def _column(status: Status, stories: list[Story], whole: bool) -> Column:
    if status.is_open:
        return Column(status, stories, len(stories))
    stories.sort(key=lambda story: story.done_at or story.updated_at, reverse=True)
    return Column(status, stories if whole else stories[:CLOSED_SHOWN], len(stories))
