"""`metrics` in team.md: the numbers that the keeper measures."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated

from perpetuum.errors import Refused
from perpetuum.formats.declared import Setting, keys_of, read_declared
from perpetuum.formats.fields import Fields
from perpetuum.formats.values import parse_decimal, parse_flag
from perpetuum.harness.team.jobs import JobPlace

LEAST_PAIRS = 3  # Fewer say nothing about noise.
_NAME = re.compile(r"\w[\w.-]{0,39}")


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"


@dataclass(frozen=True)
class Margin:
    """An amount in a metric's own unit, or a share of its value."""

    amount: float = 0
    is_share: bool = False

    def of(self, value: float) -> float:
        return self.amount * abs(value) if self.is_share else self.amount


_NO_MARGIN = Margin()


def _margin(text: str) -> Margin:
    if (amount := parse_decimal(text.removesuffix("%"))) < 0:
        raise Refused("it cannot be negative. Write a share such as 5%, or an amount such as 2.")
    return Margin(amount / 100, True) if text.endswith("%") else Margin(amount)


def _share(text: str) -> float:
    margin = _margin(text)
    if (margin.amount and not margin.is_share) or margin.amount >= 1:
        raise Refused("write a share below 100% with its sign, as in 2% or 0.1%.")
    return margin.amount


def _path(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or text.startswith("~") or ".." in path.parts or not path.parts:
        raise Refused(f"{text!r} is not inside the project's folder. Name a path from there, such as bench/.")
    return str(path)


def _place(fields: Fields, key: str) -> JobPlace | None:
    """`job: true` means this machine."""
    if isinstance(given := fields.raw(key), bool) or str(given).lower() in ("true", "false", "yes", "no"):
        return JobPlace.LOCAL if fields.parsed(key, parse_flag) else None
    return fields.choice(key, JobPlace)


@dataclass(frozen=True)
class Metric:
    """One entry of `metrics`. Its key there is its name."""

    command: str = ""
    better: Better = Better.LOWER
    unit: str = ""
    guard: bool = False
    tolerance: Annotated[Margin, Setting(_margin)] = _NO_MARGIN  # by how much a guard may get worse
    files: Annotated[tuple[str, ...], Setting(_path)] = ()  # the yardstick, besides what the command names
    editable: Annotated[tuple[str, ...], Setting(_path)] = ()
    min_gain: Annotated[float | None, Setting(_share)] = None  # None: 2%, or any gain that has no noise
    patience: Annotated[int, Setting(least=1)] = 10  # tries in a row that may bring no gain
    max_pairs: Annotated[int, Setting(least=LEAST_PAIRS)] = 40
    exact: bool = False  # the user's word that one pair is enough
    timeout: Annotated[timedelta | None, Setting(least=1)] = None  # of one measurement
    job: Annotated[JobPlace | None, Setting(read=_place)] = None  # where its tries run as jobs

    @property
    def sign(self) -> int:
        return 1 if self.better is Better.HIGHER else -1

    def reaches(self, value: float, target: float | None) -> bool:
        return target is not None and (self.sign * (value - target) >= 0 or math.isclose(value, target))


def read_metrics(fields: Fields, key: str) -> dict[str, Metric]:
    given = fields.raw(key)
    if not given:
        return {}
    if not isinstance(given, dict):
        raise fields.error(key, "it takes lines such as `p95: {command: python bench.py, better: lower}`.")
    section = fields.section(key, given)
    return {name: _read_metric(section, name) for name in given}


def find_metric(metrics: Mapping[str, Metric], name: str) -> Metric:
    if name not in metrics:
        known = f"It has: {', '.join(metrics)}." if metrics else "Only the human can add it, under `metrics`."
        raise Refused(f"team.md has no metric {name!r}. {known}")
    return metrics[name]


def _read_metric(section: Fields, name: str) -> Metric:
    if not _NAME.fullmatch(name):
        raise section.error(name, "a metric's name is one word of letters, digits, _, - or a dot.")
    entry = section.section(name, keys_of(Metric), shorthand="command")
    metric = read_declared(Metric, entry)
    if not metric.command:
        raise entry.error("command", "it is missing. Give the shell command that prints the number.")
    if not entry.text("better"):  # A guess that is wrong would spend the night on making it worse.
        raise entry.error("better", "it is missing. Write lower or higher.")
    if metric.guard and metric.job:
        raise entry.error("guard", "a guard is measured for every Story, so it cannot be a `job`.")
    return metric
