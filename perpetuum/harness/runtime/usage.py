"""What has been spent: runs and tokens per day and per Story, and the clients' usage limits."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from perpetuum.files import locked, read_bytes
from perpetuum.harness.home import Home, Project
from perpetuum.stored import LIMIT, parse_stored, stored_if_present, write_stored

KEPT_DAYS = 90


@dataclass(frozen=True)
class Tokens:
    count: int = 0
    unknown: bool = False  # some transcript could not be read, so `count` is only a floor

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.count + other.count, self.unknown or other.unknown)

    @property
    def total(self) -> int | None:
        return None if self.unknown else self.count


@dataclass(frozen=True)
class Day:
    """One budget day of the project."""

    runs: int = 0
    tokens: Tokens = Tokens()
    stories: dict[str, Tokens] = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    days: dict[date, Day] = field(default_factory=dict)
    stories: dict[str, Tokens] = field(default_factory=dict)

    def on(self, day: date) -> Day:
        return self.days.get(day, Day())


_NOTHING = Tokens()


def read_usage(project: Project) -> Usage:
    """A damaged file raises, since an empty account would lift every budget."""
    try:
        path = project.runtime / "usage.json"
        return _parsed(path, read_bytes(path, limit=LIMIT))
    except FileNotFoundError:
        return Usage()


@lru_cache(maxsize=1)
def _parsed(path: Path, data: bytes) -> Usage:
    """It has an entry for every Story there ever was, and one page or tick asks for it many times."""
    return parse_stored(path, data, Usage)


def spend(
    project: Project, day: date, *, runs: int = 0, tokens: Tokens = _NOTHING, story: str | None = None
) -> None:
    """Add to a day's account."""

    def added(stories: dict[str, Tokens]) -> dict[str, Tokens]:
        return stories | {story: stories.get(story, _NOTHING) + tokens} if story else stories

    with project.changing():
        usage = read_usage(project)
        before = usage.on(day)
        after = Day(before.runs + runs, before.tokens + tokens, added(before.stories))
        days = dict(sorted((usage.days | {day: after}).items())[-KEPT_DAYS:])
        write_stored(project.runtime / "usage.json", Usage(days, added(usage.stories)))


def read_limits(home: Home, now: datetime) -> dict[str, datetime]:
    """The clients that no project may launch, each with the time when its usage limit resets."""
    limits = stored_if_present(home.path / "limits.json", dict[str, datetime], dict[str, datetime]())
    return {client: until for client, until in limits.items() if until > now}


def hold_client(home: Home, client: str, resets_at: datetime | None, now: datetime) -> datetime:
    """Returns when the hold ends. A reset that is unknown, or already past, counts as an hour away."""
    until = resets_at if resets_at and resets_at > now else now + timedelta(hours=1)
    with locked(home.path / "limits.lock"):
        limits = read_limits(home, now)
        write_stored(home.path / "limits.json", limits | {client: max(until, limits.get(client, until))})
    return until
