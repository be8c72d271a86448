"""The part of activation.yaml that limits all projects together, and the prices that it adds."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Annotated

import msgspec

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.formats.amounts import parse_dollars, parse_percent
from perpetuum.formats.declared import Setting, keys_of, read_declared
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.values import local_zone, parse_zone

_Rate = Annotated[float | None, Setting(parse_dollars)]
_NAMES_A_LIMIT = re.compile(r"\b(max|leave)[ _-]", re.IGNORECASE)


# Structs, because every tick loads these, and a dataclass takes a millisecond to define.
class BudgetDay(msgspec.Struct, frozen=True):
    """How time is cut into the days that budgets count. Each is named for the date on which it starts."""

    zone: tzinfo = UTC
    starts: time = time()

    def of(self, moment: datetime) -> date:
        day = moment.astimezone(self.zone).date()
        return day if moment.timestamp() >= self.start(day).timestamp() else day - timedelta(days=1)

    def start(self, day: date) -> datetime:
        return datetime.combine(day, self.starts, self.zone).astimezone(UTC)

    def end(self, moment: datetime) -> datetime:
        return self.start(self.of(moment) + timedelta(days=1))


class Price(msgspec.Struct, frozen=True):
    """US dollars for a million tokens of each kind."""

    input: _Rate = None
    cache_read: _Rate = None
    cache_write: _Rate = None
    output: _Rate = None
    cache_write_1h: _Rate = None  # None: as `cache_write`


class Allowance(msgspec.Struct, frozen=True):
    zone: Annotated[tzinfo, Setting(key="timezone")] = UTC
    max_concurrent_runs: Annotated[int | None, Setting(hint="1")] = None
    leave_quota: Annotated[  # per cent
        float | None, Setting(parse_percent, hint="30%  # of each window of a subscription")
    ] = None
    max_tokens_per_day: Annotated[int | None, Setting(hint="10000000")] = None
    max_cost_per_day: Annotated[
        float | None, Setting(parse_dollars, hint="50  # US dollars at API list prices")
    ] = None
    day_starts: Annotated[time, Setting(hint='"12:00"  # so that one night is one budget day')] = time()
    prices: Mapping[str, Price] = {}  # by model, in lower case
    warnings: tuple[str, ...] = ()

    @property
    def day(self) -> BudgetDay:
        return BudgetDay(self.zone, self.day_starts)

    @property
    def has_limits(self) -> bool:
        limits = {self.max_tokens_per_day, self.max_cost_per_day, self.max_concurrent_runs, self.leave_quota}
        return limits != {None}


def read_allowance(path: Path) -> Allowance:
    """A fault elsewhere in the file stops no run, unless it may hide a limit."""
    settings = ""
    try:
        text = read_text(path, missing="")
        settings = re.sub("#.*", "", text).strip()
        if not settings and limits_mark(path).exists():
            advice = f"Restore it, or delete {limits_mark(path)} to go on without them."
            raise Unreadable(path, f"it is missing or empty, and it had limits, so no run starts. {advice}")
        return allowance_in(read_fields(path, text, keys_of(Allowance)))
    except Unreadable:
        if _NAMES_A_LIMIT.search(settings) or limits_mark(path).exists():
            raise
        return Allowance()


def note_limits(path: Path) -> None:
    """Remember whether the file limits runs, so that losing it lifts no limit."""
    if not read_allowance(path).has_limits:
        limits_mark(path).unlink(missing_ok=True)
    elif not limits_mark(path).exists():
        limits_mark(path).touch()


def limits_mark(path: Path) -> Path:
    return path.with_name("had-limits")


def allowance_in(fields: Fields) -> Allowance:
    zone = fields.parsed("timezone", parse_zone) or local_zone()
    prices, warnings = _prices(fields)
    return read_declared(Allowance, fields, zone=zone, prices=prices, warnings=warnings)


def _prices(fields: Fields) -> tuple[dict[str, Price], tuple[str, ...]]:
    """A price that cannot be read is only unknown, and a warning."""
    try:
        table = fields.section("prices", ("each model",)).unknown
    except Unreadable as error:
        return {}, (str(error),)
    prices, warnings = {}, list[str]()
    for model, value in table.items():
        try:
            entry = Fields(fields.path, {model: value}, (model,), "prices.").section(model, keys_of(Price))
            prices[model.lower()] = read_declared(Price, entry)
            warnings += entry.warnings
        except Unreadable as error:
            warnings.append(str(error))
    return prices, tuple(warnings)
