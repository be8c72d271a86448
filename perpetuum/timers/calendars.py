"""When a manager must wake us. A spare firing is harmless; a lost tick is not."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.harness.cron import Cron, Days
from perpetuum.harness.cron_fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, Field, Values

_SYSTEM_ZONES = Path("/usr/share/zoneinfo")
_WEEK = 7 * 86400
# After this many years, dates fall on the same weekdays again, and so do the clock changes.
_CYCLE_YEARS = 28


def minute_hints(crons: Sequence[Cron], zone: ZoneInfo) -> Values:
    """Minutes past every hour that cover these lines, whatever the machine's own zone is."""
    minutes = {minute for cron in crons for minute in cron.minutes}
    minutes |= {tick.minute for tick in _odd_ticks(crons, zone)}
    # Any two zones are a multiple of 15 minutes apart.
    return tuple(sorted({minute % 15 + quarter for minute in minutes for quarter in (0, 15, 30, 45)}))


def on_calendar(crons: Sequence[Cron], zone: ZoneInfo) -> list[str]:
    """systemd's calendar lines. Its own steps lose ticks, so every field is a list."""
    if not (_SYSTEM_ZONES / zone.key).is_file():
        # Python may know a name that systemd does not.
        return [f"*-*-* *:{_list(MINUTE, minute_hints(crons, zone))}:00 UTC"]
    lines = (_line(days, cron.hours, cron.minutes, zone.key) for cron in crons for days in cron.days)
    return list(dict.fromkeys(lines))


def on_clock_changes(crons: Sequence[Cron], zone: ZoneInfo) -> list[str]:
    """Lines for the ticks that systemd would pass over when the clocks change."""
    days: dict[tuple[int, int, int], set[int]] = defaultdict(set)
    minutes: dict[tuple[int, int, int], set[int]] = defaultdict(set)
    for tick in _odd_ticks(crons, zone):
        key = (tick.month, tick.isoweekday() % 7, tick.hour)
        days[key].add(tick.day)
        minutes[key].add(tick.minute)
    return [
        _line(Days(tuple(sorted(days[key])), key[:1], key[1:2]), key[2:], tuple(sorted(minutes[key])), "UTC")
        for key in sorted(days)
    ]


def _line(days: Days, hours: Values, minutes: Values, zone: str) -> str:
    names = ",".join(WEEKDAY.names[day].title() for day in days.weekdays)
    weekdays = "" if days.weekdays == WEEKDAY.every else f"{names} "
    date = f"*-{_list(MONTH, days.months)}-{_list(DAY, days.days)}"
    return f"{weekdays}{date} {_list(HOUR, hours)}:{_list(MINUTE, minutes)}:00 {zone}"


def _list(field: Field, values: Values) -> str:
    return "*" if values == field.every else ",".join(f"{value:02}" for value in values)


def _odd_ticks(crons: Sequence[Cron], zone: ZoneInfo) -> Iterator[datetime]:
    """In UTC, the ticks at the end of a gap and in the second pass of a repeated hour."""
    for change, repeated in _clock_changes(zone, datetime.now(UTC).year):
        day = datetime.fromtimestamp(change, zone).date()
        for cron in crons:
            if cron.fixed == bool(repeated):
                continue
            stamps = {*cron.stamps_on(day - timedelta(days=1), zone), *cron.stamps_on(day, zone)}
            odd = stamps.intersection(range(change, change + max(repeated, 60), 60))
            yield from (datetime.fromtimestamp(stamp, UTC) for stamp in odd)


@cache
def _clock_changes(zone: ZoneInfo, year: int) -> list[tuple[int, int]]:
    """Each coming change's Unix time, and how many seconds it repeats: none when the clocks go forward."""

    def offset(stamp: int) -> timedelta:
        return datetime.fromtimestamp(stamp, zone).utcoffset() or timedelta()

    first, last = (int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) for y in (year, year + _CYCLE_YEARS))
    changes = []
    for week in range(first, last, _WEEK):
        before, after = offset(week), offset(week + _WEEK)
        if before != after:
            minutes = range(week, week + _WEEK + 60, 60)
            change = minutes[bisect_left(minutes, True, key=lambda stamp: offset(stamp) == after)]
            changes.append((change, max(int((before - after).total_seconds()), 0)))
    return changes
