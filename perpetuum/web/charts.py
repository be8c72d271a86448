"""Tokens and finished Stories per day, over all projects."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from perpetuum.harness.project import Project
from perpetuum.harness.stories import each_story
from perpetuum.harness.story import Status, Story
from perpetuum.harness.usage import read_usage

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


def finished_chart(projects: Sequence[Project], now: datetime) -> Chart:
    finished = Counter(
        (story.done_at or story.updated_at).astimezone(now.tzinfo).date()
        for project in projects
        for story in each_story(project)
        if isinstance(story, Story) and story.status is Status.DONE
    )
    return Chart({day: finished[day] for day in _days(now)})


def _days(now: datetime) -> list[date]:
    return [now.date() - timedelta(days=back) for back in reversed(range(DAYS))]
