"""runtime/spent/DAY.json: what each agent spent on each model in one budget day."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.counts import Counts
from perpetuum.stored import stored_if_present, write_stored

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
    task: str | None = None  # of a delivery; a reviewer's is its milestone
    client: str | None = None


def charged_days(project: Project) -> list[date]:
    """Oldest first."""
    days = []
    for path in (project.runtime / "spent").glob("*.json"):
        with suppress(ValueError):
            days.append(date.fromisoformat(path.stem))
    return sorted(days)


def read_charges(project: Project, day: date) -> list[Charge]:
    return stored_if_present(_file(project, day), list[Charge], [])


def charges_since(project: Project, moment: datetime) -> list[Charge]:
    """At least those of every run that was going at that moment or later, unless it had run for days."""
    days = (day for day in charged_days(project) if day >= moment.date() - timedelta(days=3))
    return [charge for day in days for charge in read_charges(project, day)]


def add_charges(project: Project, day: date, charges: Iterable[Charge]) -> None:
    with project.changing():
        before, sums = read_charges(project, day), dict[Charge, Counts]()
        for charge in (*before, *charges):
            key = replace(charge, counts=Counts())
            sums[key] = sums.get(key, Counts()) + charge.counts
        write_stored(_file(project, day), [replace(key, counts=counts) for key, counts in sums.items()])
        for old in [] if before else charged_days(project)[:-KEPT_CHARGE_DAYS]:
            _file(project, old).unlink(missing_ok=True)


def _file(project: Project, day: date) -> Path:
    return project.runtime / "spent" / f"{day}.json"
