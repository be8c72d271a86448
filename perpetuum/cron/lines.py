"""Cron lines, as Debian's cron means them.

croniter finds the days on which a line runs next. It is given only lists of numbers and plain dates,
because its own reading of `5-5`, of two day fields and of clock changes differs from Debian's.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cached_property
from itertools import pairwise

from perpetuum.cron.fields import DAY, FIELDS, WEEKDAY, Values, split_fields
from perpetuum.errors import Refused

_LONGEST = (0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


@dataclass(frozen=True)
class Days:
    """The days that match all three fields. Sunday is 0."""

    days: Values
    months: Values
    weekdays: Values

    def __contains__(self, day: date) -> bool:
        return day.day in self.days and day.month in self.months and day.isoweekday() % 7 in self.weekdays

    @property
    def exist(self) -> bool:
        return self.days[0] <= max(_LONGEST[month] for month in self.months)

    def since(self, first: date) -> Iterator[date]:
        # Imported here: an activation only looks back, and starts faster without it.
        from croniter import croniter

        lists = (",".join(map(str, values)) for values in (self.days, self.months, self.weekdays))
        start = datetime.combine(first, time())
        for noon in croniter(f"0 12 {' '.join(lists)}", start, day_or=False).all_next(datetime):
            yield noon.date()


@dataclass(frozen=True)
class Cron:
    text: str
    minutes: Values
    hours: Values
    days: tuple[Days, ...]  # any of them: two when the day of the month and the weekday are both restricted
    fixed: bool  # neither minute nor hour starts with `*`, so a clock change neither skips nor repeats it

    @property
    def is_frequent(self) -> bool:
        return any(later - minute < 5 for minute, later in pairwise(self.minutes))

    def after(self, moment: datetime, zone: tzinfo) -> Iterator[datetime]:
        """Every later tick, without end."""
        last = moment.timestamp()
        # A tick that a clock change pushes past midnight belongs to the day before.
        first = moment.astimezone(zone).date() - timedelta(days=1)
        for day in heapq.merge(*(days.since(first) for days in self.days)):
            for stamp in self.stamps_on(day, zone):
                if stamp > last:
                    last = stamp
                    yield local_time(stamp, zone)

    def stamps_on(self, day: date, zone: tzinfo) -> Sequence[int]:
        """The ticks of one day of the zone's calendar, in order, as Unix times."""
        if not any(day in days for days in self.days):
            return ()
        midnight = datetime.combine(day, time(), zone)
        if midnight.utcoffset() == datetime.combine(day, time(23, 59, fold=1), zone).utcoffset():
            start = int(midnight.timestamp())
            return [start + second for second in self._seconds]
        clock_times = (midnight + timedelta(seconds=second) for second in self._seconds)
        return sorted({stamp for clock_time in clock_times for stamp in self._stamps_at(clock_time)})

    @cached_property
    def _seconds(self) -> list[int]:
        return [3600 * hour + 60 * minute for hour in self.hours for minute in self.minutes]

    def _stamps_at(self, clock_time: datetime) -> list[int]:
        """When this time is due on the day of a clock change, which may show it twice or never."""
        first, second = (int(clock_time.replace(fold=fold).timestamp()) for fold in (0, 1))
        if first <= second:
            return [first] if self.fixed else [first, second]
        if not self.fixed:
            return []
        before = clock_time.utcoffset()
        minutes = (datetime.fromtimestamp(stamp, clock_time.tzinfo) for stamp in range(second, first + 1, 60))
        return [next(int(minute.timestamp()) for minute in minutes if minute.utcoffset() != before)]


def parse_cron(text: str) -> Cron:
    words = split_fields(text)
    text = " ".join(text.split())
    try:
        minutes, hours, days, months, weekdays = (f.expand(w) for f, w in zip(FIELDS, words, strict=True))
    except Refused as error:
        raise Refused(f"The cron line {text!r} is not valid: {error}") from None
    if words[2].startswith("*") or words[4].startswith("*"):
        rules = [Days(days, months, weekdays)]
    elif days == DAY.every or weekdays == WEEKDAY.every:
        rules = [Days(DAY.every, months, WEEKDAY.every)]
    else:
        rules = [Days(days, months, WEEKDAY.every), Days(DAY.every, months, weekdays)]
    if not (possible := tuple(rule for rule in rules if rule.exist)):
        raise Refused(
            f"The cron line {text!r} can never fire: none of its months has a day {days[0]}. "
            "Choose an earlier day or another month."
        )
    return Cron(text, minutes, hours, possible, fixed=not any(word.startswith("*") for word in words[:2]))


def local_time(stamp: float, zone: tzinfo) -> datetime:
    """With a fixed offset, since Python compares times of one zone by their clock face alone."""
    moment = datetime.fromtimestamp(stamp, zone)
    offset = moment.utcoffset()
    return moment.replace(tzinfo=UTC if offset is None else timezone(offset, moment.tzname() or ""), fold=0)


MOST_CRONS = 100
