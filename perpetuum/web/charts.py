"""Tokens and finished Stories per day, over all projects."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.store import load_outline
from perpetuum.harness.stories.story import Status

DAYS = 14


@dataclass(frozen=True)
class Chart:
    days: Mapping[date, int]  # oldest first
    is_floor: bool = False  # some of it could not be counted

    @property
    def total(self) -> int:
        return sum(self.days.values())

    @property
    def highest(self) -> int:
        return max(self.days.values())


def tokens_chart(projects: Sequence[Project], now: datetime) -> Chart:
    usages = [read_usage(project) for project in projects]
    spent = {day: [usage.on(day).tokens for usage in usages] for day in _days(now)}
    return Chart(
        {day: sum(tokens.count for tokens in each) for day, each in spent.items()},
        is_floor=any(tokens.unknown for each in spent.values() for tokens in each),
    )


class FinishedStories:
    """Counts them in the boards that are loaded through it, so that a page parses each Story once."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._counts: Counter[date] = Counter()

    def load(self, project: Project) -> Backlog:
        board = load_outline(project)
        self._counts.update(
            (story.done_at or story.updated_at).astimezone(self._now.tzinfo).date()
            for story in board.stories
            if story.status is Status.DONE
        )
        return board

    def chart(self) -> Chart:
        return Chart({day: self._counts[day] for day in _days(self._now)})


def _days(now: datetime) -> list[date]:
    return [now.date() - timedelta(days=back) for back in reversed(range(DAYS))]
