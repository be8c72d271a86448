"""The part of activation.yaml that limits all projects together, and the prices that it adds."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path

import msgspec

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.formats.amounts import parse_dollars, parse_percent
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.values import local_zone

_LIMITS = ("max_tokens_per_day", "max_cost_per_day", "max_concurrent_runs", "leave_quota", "day_starts")
ALLOWANCE_KEYS = (*_LIMITS, "prices")
_KINDS = ("input", "cache_read", "cache_write", "output", "cache_write_1h")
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

    input: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    output: float | None = None
    cache_write_1h: float | None = None  # None: as `cache_write`


class Allowance(msgspec.Struct, frozen=True):
    day: BudgetDay = BudgetDay()
    max_tokens_per_day: int | None = None
    max_cost_per_day: float | None = None
    max_concurrent_runs: int | None = None
    leave_quota: float | None = None  # per cent
    prices: Mapping[str, Price] = {}  # by model, in lower case
    warnings: tuple[str, ...] = ()


def read_allowance(path: Path) -> Allowance:
    """A fault elsewhere in the file stops no run, unless it may hide a limit."""
    settings = ""
    try:
        text = read_text(path) if path.exists() else ""
        settings = re.sub("#.*", "", text).strip()
        if not settings and limits_mark(path).exists():
            advice = f"Restore it, or delete {limits_mark(path)} to go on without them."
            raise Unreadable(path, f"it is missing or empty, and it had limits, so no run starts. {advice}")
        return allowance_in(read_fields(path, text, ("timezone", *ALLOWANCE_KEYS)))
    except Unreadable:
        if _NAMES_A_LIMIT.search(settings) or limits_mark(path).exists():
            raise
        return Allowance()


def note_limits(path: Path) -> None:
    """Remember whether the file limits runs, so that losing it lifts no limit."""
    now = read_allowance(path)
    if (now.max_tokens_per_day, now.max_cost_per_day, now.max_concurrent_runs, now.leave_quota) == (
        None,
    ) * 4:
        limits_mark(path).unlink(missing_ok=True)
    elif not limits_mark(path).exists():
        limits_mark(path).touch()


def limits_mark(path: Path) -> Path:
    return path.with_name("had-limits")


def allowance_in(fields: Fields) -> Allowance:
    prices, warnings = _prices(fields)
    return Allowance(
        day=BudgetDay(fields.zone("timezone") or local_zone(), fields.clock("day_starts", time())),
        max_tokens_per_day=fields.number("max_tokens_per_day"),
        max_cost_per_day=fields.parsed("max_cost_per_day", parse_dollars, None),
        max_concurrent_runs=fields.number("max_concurrent_runs"),
        leave_quota=fields.parsed("leave_quota", parse_percent, None),
        prices=prices,
        warnings=warnings,
    )


def _prices(fields: Fields) -> tuple[dict[str, Price], tuple[str, ...]]:
    """A price that cannot be read is only unknown, and a warning."""
    try:
        table = fields.section("prices", ("each model",)).unknown
    except Unreadable as error:
        return {}, (str(error),)
    prices, warnings = {}, list[str]()
    for model, value in table.items():
        try:
            entry = Fields(fields.path, {model: value}, (model,), "prices.").section(model, _KINDS)
            prices[model.lower()] = Price(*(entry.parsed(kind, parse_dollars, None) for kind in _KINDS))
            warnings += entry.warnings
        except Unreadable as error:
            warnings.append(str(error))
    return prices, tuple(warnings)
