"""A project's Stories as the board's columns, narrowed by the person's filter."""

from dataclasses import dataclass

from perpetuum.harness.stories import Board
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


def columns(board: Board, wanted: Filter, *, whole: bool) -> list[Column]:
    admitted = [story for story in board.stories if wanted.admits(story)]
    return [_column(status, [s for s in admitted if s.status is status], whole) for status in ORDER]


def _column(status: Status, stories: list[Story], whole: bool) -> Column:
    if status.is_open:
        return Column(status, stories, len(stories))
    stories.sort(key=lambda story: story.done_at or story.updated_at, reverse=True)
    return Column(status, stories if whole else stories[:CLOSED_SHOWN], len(stories))
