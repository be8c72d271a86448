"""Budget days as the account names them. A new time zone or `day_starts` cuts none short that has begun."""

from datetime import date, datetime, timedelta
from pathlib import Path

import msgspec

from perpetuum.harness.allowance import BudgetDay
from perpetuum.stored import stored_or, write_stored


class _Begun(msgspec.Struct, frozen=True):
    """budget-day.json: the day of the latest spending."""

    day: date
    since: datetime
    ends: datetime


class Days:
    """Those of a project or of the home."""

    def __init__(self, folder: Path, setting: BudgetDay) -> None:
        self._path, self._setting = folder / "budget-day.json", setting
        self._begun = stored_or(self._path, _Begun, None)  # Without it, the setting alone decides.

    def of(self, moment: datetime) -> date:
        return self._day_and_end(moment)[0]

    def end(self, moment: datetime) -> datetime:
        return self._day_and_end(moment)[1]

    def begin(self, now: datetime) -> date:
        """Return the day in which something is being spent, and keep it from being cut short."""
        (day, ends), before = self._day_and_end(now), self._begun
        begun = _Begun(day, min(before.since, now) if before and before.day == day else now, ends)
        if begun != before:
            write_stored(self._path, begun)
            self._begun = begun
        return day

    def _day_and_end(self, moment: datetime) -> tuple[date, datetime]:
        if (begun := self._begun) and begun.since <= moment:
            ends = max(begun.ends, self._setting.start(begun.day + timedelta(days=1)))
            if moment < ends:
                return begun.day, ends
        return self._setting.of(moment), self._setting.end(moment)
