"""A window: ticks at even steps from one time of day to another, which may lie past midnight."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise

from perpetuum.cron.fields import DAY, MINUTE, MONTH, WEEKDAY, Values
from perpetuum.cron.lines import Cron

MINUTES_A_DAY = 24 * 60
_WEEK = 7 * MINUTES_A_DAY
_FEWEST_TICKS = 4  # Fewer are clearer as a list of times.


@dataclass(frozen=True)
class Window:
    """In minutes. With a step of one it is open without a break, and its end is no tick."""

    start: int  # after midnight
    length: int
    step: int = 1
    weekdays: Values = WEEKDAY.every  # on which it opens

    @property
    def ticks(self) -> range:
        return range(self.start, self.start + self.length + (self.step > 1), self.step)

    def end_after(self, tick: datetime) -> datetime:
        """Return when the opening that holds this tick ends, by the tick's own clock."""
        passed = (tick.hour * 60 + tick.minute - self.start) % MINUTES_A_DAY
        return tick + timedelta(minutes=max(self.length - passed, 0))

    def lines(self, day_of_month: str = "*") -> list[str]:
        """As few cron lines as name these ticks, in the order of the night."""
        minutes: dict[tuple[Values, int], set[int]] = defaultdict(set)
        for tick in self.ticks:
            days = tuple(sorted((day + tick // MINUTES_A_DAY) % 7 for day in self.weekdays))
            minutes[days, tick // 60 % 24].add(tick % 60)
        hours: dict[tuple[Values, Values], list[int]] = defaultdict(list)
        for (days, hour), found in minutes.items():
            hours[tuple(sorted(found)), days].append(hour)
        return [
            f"{_minutes(values)} {ranges(sorted(found))} {day_of_month} * "
            + ("*" if days == WEEKDAY.every else ranges(days))
            for (values, days), found in hours.items()
        ]


def find_window(crons: Sequence[Cron]) -> Window | None:
    """The one window whose ticks are exactly those of these lines."""
    rules = [(cron, days) for cron in crons for days in cron.days]
    if any(days.days != DAY.every or days.months != MONTH.every for _, days in rules):
        return None
    ticks = sorted(
        {
            day * MINUTES_A_DAY + hour * 60 + minute
            for cron, days in rules
            for day in days.weekdays
            for hour in cron.hours
            for minute in cron.minutes
        }
    )
    gaps = {tick: tick - before for before, tick in pairwise([ticks[-1] - _WEEK, *ticks])}
    step = min(gaps.values())
    starts = [tick for tick, gap in gaps.items() if gap > step]
    if len({start % MINUTES_A_DAY for start in starts}) != 1:
        return None
    count = len(ticks) // len(starts)
    length = count if step == 1 else (count - 1) * step
    window = Window(starts[0] % MINUTES_A_DAY, length, step, tuple(s // MINUTES_A_DAY for s in starts))
    named = {(day * MINUTES_A_DAY + tick) % _WEEK for day in window.weekdays for tick in window.ticks}
    whole_day = count * step >= MINUTES_A_DAY
    return window if named == gaps.keys() and count >= _FEWEST_TICKS and not whole_day else None


def ranges(values: Iterable[int]) -> str:
    """Ascending values as a cron field, such as `0-5,23`."""
    pairs = groupby(enumerate(values), lambda pair: pair[1] - pair[0])
    runs = [[value for _, value in run] for _, run in pairs]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)


def _minutes(values: Values) -> str:
    if len(values) > 2 and values == MINUTE.expand(f"*/{values[1]}"):
        return "*" if values[1] == 1 else f"*/{values[1]}"
    return ranges(values)
