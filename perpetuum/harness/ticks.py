"""Whether a tick is due. A timer's firing is only a hint: this decides."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from perpetuum.cron.lines import local_time
from perpetuum.harness.schedule import Schedule

# Even a punctual timer needs a moment to start us, so `catch_up: 0` still allows this much.
_PUNCTUAL = timedelta(minutes=1)
_LOOK_BACK = timedelta(days=366)
# Like Debian's cron, we take a larger step back for a correction of the clock, and trust the new time.
_CLOCK_CORRECTION = timedelta(hours=3)


@dataclass(frozen=True)
class Due:
    tick: datetime | None = None  # the newest tick, if it may still start a run
    missed: int = 0  # the other ticks since `handled_until`
    last_missed: datetime | None = None


def due(schedule: Schedule, handled_until: datetime | None, now: datetime) -> Due:
    end = now.timestamp()
    oldest = end - min(max(schedule.catch_up, _PUNCTUAL), _LOOK_BACK).total_seconds()
    if handled_until is None or handled_until.timestamp() > end + _CLOCK_CORRECTION.total_seconds():
        # Nobody was waiting for earlier ticks, so none was missed.
        _, newest = _ticks(schedule, oldest, end)
        return Due(local_time(newest[-1], schedule.timezone)) if newest else Due()
    count, newest = _ticks(schedule, max(handled_until.timestamp(), end - _LOOK_BACK.total_seconds()), end)
    tick = local_time(newest.pop(), schedule.timezone) if newest and newest[-1] >= oldest else None
    last_missed = local_time(newest[-1], schedule.timezone) if newest else None
    return Due(tick, count - bool(tick), last_missed)


def _ticks(schedule: Schedule, start: float, end: float) -> tuple[int, list[int]]:
    """How many ticks lie in (start, end], and the last two of them."""
    zone = schedule.timezone
    day = datetime.fromtimestamp(start, zone).date() - timedelta(days=1)
    last_day = datetime.fromtimestamp(end, zone).date()
    count, newest = 0, list[int]()
    while day <= last_day:
        stamps = sorted({s for cron in schedule.crons for s in cron.stamps_on(day, zone) if start < s <= end})
        count += len(stamps)
        newest = (newest + stamps[-2:])[-2:]
        start = newest[-1] if newest else start
        day += timedelta(days=1)
    return count, newest
