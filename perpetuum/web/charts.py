"""Tokens and finished Stories per day, over all projects. Each project counts on its own calendar."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from heapq import nlargest

from perpetuum.errors import if_readable
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.schedule import schedule_zone
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.store import find_story, load_outline
from perpetuum.harness.stories.story import Story
from perpetuum.run.spending.budgets import Budgets

DAYS = 14
_LATELY_SHOWN = 6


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
    usages = [if_readable(read_usage, project) for project in projects]
    todays = (Budgets.leniently(project).today(now) for project in projects)
    days = _days(max(todays, default=now.date()))
    spent = {day: [usage.on(day).tokens for usage in usages if usage] for day in days}
    return Chart(
        {day: sum(tokens.count for tokens in each) for day, each in spent.items()},
        is_floor=None in usages or any(tokens.unknown for each in spent.values() for tokens in each),
    )


class FinishedStories:
    """Counts them in the boards that are loaded through it, so that a page parses each Story once."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._counts: Counter[date] = Counter()
        self._todays: list[date] = []
        self._lately: list[tuple[datetime, Project, str]] = []

    def load(self, project: Project) -> Backlog:
        board, zone = load_outline(project), schedule_zone(project)
        self._todays.append(self._now.astimezone(zone).date())
        for finished, id in board.done_since(self._now - timedelta(days=DAYS + 1)):
            self._counts[finished.astimezone(zone).date()] += 1
            if self._now - finished < timedelta(days=1):
                self._lately.append((finished, project, id))
        return board

    def chart(self) -> Chart:
        return Chart({day: self._counts[day] for day in _days(max(self._todays, default=self._now.date()))})

    def lately(self, but: Collection[tuple[Project, str]]) -> tuple[list[tuple[datetime, str, Story]], int]:
        """The newest few of the last 24 hours, with their times and projects, and how many there are."""
        found = [each for each in self._lately if each[1:] not in but]
        newest = nlargest(_LATELY_SHOWN, found, key=lambda each: each[0])
        read = ((time, project.id, find_story(project, id)) for time, project, id in newest)
        return [(time, project, story) for time, project, story in read if story], len(found)


def _days(last: date) -> list[date]:
    return [last - timedelta(days=back) for back in reversed(range(DAYS))]
