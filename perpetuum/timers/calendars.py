"""When a manager must wake us. A spare firing is harmless; a lost tick is not."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.cron.fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, Field, Values
from perpetuum.cron.lines import Cron, Days

_SYSTEM_ZONES = Path("/usr/share/zoneinfo")
_WEEK = 7 * 86400
# After this many years, dates fall on the same weekdays again, and so do the clock changes.
_CYCLE_YEARS = 28


@dataclass(frozen=True)
class _Change:
    at: int  # Unix time
    repeated: int  # seconds; none when the clocks go forward
    # Across an unusual gap, as in Dublin or Chatham, systemd loses ticks or finds no next time at all.
    # A firing at the gap's end has it calculate afresh.
    confuses_systemd: bool


def minute_hints(crons: Sequence[Cron], zone: ZoneInfo) -> Values:
    """Minutes past every hour that cover these lines, whatever the machine's own zone is."""
    minutes = {minute for cron in crons for minute in cron.minutes}
    minutes |= {tick.minute for tick in _odd_firings(crons, zone)}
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
    for tick in _odd_firings(crons, zone):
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


def _odd_firings(crons: Sequence[Cron], zone: ZoneInfo) -> Iterator[datetime]:
    """In UTC: at the end of a gap, and in the second pass of a repeated hour."""
    for change in _clock_changes(zone, datetime.now(UTC).year) if crons else ():
        stamps = {change.at} if change.confuses_systemd else set()
        day = datetime.fromtimestamp(change.at, zone).date()
        for cron in crons:
            if cron.fixed != bool(change.repeated):
                near = {*cron.stamps_on(day - timedelta(days=1), zone), *cron.stamps_on(day, zone)}
                stamps |= near.intersection(range(change.at, change.at + max(change.repeated, 60), 60))
        yield from (datetime.fromtimestamp(stamp, UTC) for stamp in stamps)


@cache
def _clock_changes(zone: ZoneInfo, year: int) -> list[_Change]:
    first, last = (int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) for y in (year, year + _CYCLE_YEARS))
    weeks = (range(week, week + _WEEK + 60, 60) for week in range(first, last, _WEEK))
    return [_change_in(week, zone) for week in weeks if _offset(week[0], zone) != _offset(week[-1], zone)]


def _change_in(minutes: range, zone: ZoneInfo) -> _Change:
    before, after = _offset(minutes[0], zone), _offset(minutes[-1], zone)
    at = minutes[bisect_left(minutes, True, key=lambda stamp: _offset(stamp, zone) == after)]
    end = datetime.fromtimestamp(at, zone)
    usual = after - before == 3600 and end.minute == 0 and bool(end.dst())
    return _Change(at, max(before - after, 0), confuses_systemd=after > before and not usual)


def _offset(stamp: int, zone: ZoneInfo) -> int:
    return int((datetime.fromtimestamp(stamp, zone).utcoffset() or timedelta()).total_seconds())
