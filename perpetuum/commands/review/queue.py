"""What waits to be reviewed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from heapq import merge

from perpetuum.errors import Unreadable
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryRecord, StoryResult, read_record
from perpetuum.harness.stories.reviewing import unseen_stories
from perpetuum.harness.stories.story import Story


@dataclass(frozen=True)
class ToReview:
    project: Project
    story: Story

    @cached_property
    def record(self) -> StoryRecord:
        with suppress(Unreadable):  # Its own page and `story show` name the fault.
            return read_record(self.project, self.story.id)
        return StoryRecord()

    @property
    def result(self) -> StoryResult | None:
        return self.record.to_review


def to_review(projects: Sequence[Project]) -> Iterator[ToReview]:
    """Oldest first, since later work builds on earlier. Files are read as they are asked for."""
    queues = (map(partial(ToReview, project), unseen_stories(project)) for project in projects)
    return merge(*queues, key=lambda each: each.story.done_at or each.story.updated_at)
