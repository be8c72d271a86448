"""runtime/spent/DAY.json: what each agent spent on each model in one budget day."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.usage import load_record, save_record

KEPT_CHARGE_DAYS = 400


@dataclass(frozen=True)
class Charge:
    run: str
    agent: str
    role: str
    story: str | None
    model: str
    home_day: date  # the home's budget day, whose zone and start need not be the project's
    counts: Counts


def charged_days(project: Project) -> list[date]:
    """Oldest first."""
    days = []
    for path in (project.runtime / "spent").glob("*.json"):
        with suppress(ValueError):
            days.append(date.fromisoformat(path.stem))
    return sorted(days)


def read_charges(project: Project, day: date) -> list[Charge]:
    return load_record(_file(project, day), list[Charge]) or []


def add_charges(project: Project, day: date, charges: Iterable[Charge]) -> None:
    with project.changing():
        before, sums = read_charges(project, day), dict[Charge, Counts]()
        for charge in (*before, *charges):
            key = replace(charge, counts=Counts())
            sums[key] = sums.get(key, Counts()) + charge.counts
        save_record(_file(project, day), [replace(key, counts=counts) for key, counts in sums.items()])
        for old in [] if before else charged_days(project)[:-KEPT_CHARGE_DAYS]:
            _file(project, old).unlink(missing_ok=True)


def _file(project: Project, day: date) -> Path:
    return project.runtime / "spent" / f"{day}.json"
