"""The daily budgets of a project and of its home, and the account that they are held against."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.formats.amounts import describe_dollars
from perpetuum.harness.allowance import Allowance, read_allowance
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.charges import Charge, add_charges, read_charges
from perpetuum.harness.runtime.counts import ByModel, Counts
from perpetuum.harness.runtime.records import AgentRecord, describe_tokens
from perpetuum.harness.runtime.usage import Tokens, read_usage, spend
from perpetuum.harness.schedule import Schedule, read_schedule, schedule_zone
from perpetuum.i18n import N_, translate
from perpetuum.run.spending.days import Days
from perpetuum.run.spending.prices import Cost, PriceList

RUNS, TOKENS, COST = "max_runs_per_day", "max_tokens_per_day", "max_cost_per_day"
RUNS_WITHOUT_BUDGET = 24  # An hourly schedule keeps all its runs, and a window cannot have hundreds.
_SPENT = {
    RUNS: N_("today's runs are spent"),
    TOKENS: N_("today's tokens are spent"),
    COST: N_("today's cost budget is spent"),
}


@dataclass(frozen=True)
class SpentBudget:
    """A budget that allows nothing more."""

    key: str
    most: float
    spent: str  # in words
    shared: bool  # the home's, over all projects
    file: Path
    until: datetime | None  # None: it is 0, so no new day helps
    unpriced: tuple[str, ...] = ()  # not used up, but it cannot be kept without these models' prices

    @property
    def reason(self) -> str:
        key = f"{self.key} over all projects" if self.shared else self.key
        if self.unpriced:
            return (
                f"{key} cannot be kept: {', '.join(self.unpriced)} has no price in activation.yaml's `prices`"
            )
        most = describe_dollars(self.most) if self.key == COST else describe_tokens(int(self.most))
        return f"today's budget is spent: {self.spent}, and {key} is {most}"

    def remark(self, language: str) -> str:
        if self.unpriced:
            message = N_("max_cost_per_day needs a price for {models}, under `prices` in activation.yaml")
            return translate(language, message, models=", ".join(self.unpriced))
        message = _SPENT[self.key] if self.until else N_("{setting} is 0, which allows no run")
        words = translate(language, message, setting=self.key)
        return translate(language, "over all projects, {words}", words=words) if self.shared else words


@dataclass(frozen=True)
class Budgets:
    """One project's, under the settings of one moment."""

    project: Project
    schedule: Schedule
    allowance: Allowance

    @classmethod
    def of(cls, project: Project, schedule: Schedule) -> "Budgets":
        return cls(project, schedule, read_allowance(project.home.settings_path))

    @classmethod
    def leniently(cls, project: Project) -> "Budgets":
        """For keeping the account, which a broken file must not stop."""
        schedule, allowance = Schedule(schedule_zone(project), ()), Allowance()
        with suppress(Unreadable):
            schedule = read_schedule(project)
        with suppress(Unreadable):
            allowance = read_allowance(project.home.settings_path)
        return cls(project, schedule, allowance)

    @cached_property
    def prices(self) -> PriceList:
        return PriceList(self.project.home, self.allowance.prices)

    @property
    def is_unset(self) -> bool:
        """Whether neither the project nor its home has any daily budget."""
        own = self.schedule
        return own.max_runs_per_day is None and not _caps_spending(own) and not _caps_spending(self.allowance)

    @property
    def max_runs(self) -> int | None:
        return RUNS_WITHOUT_BUDGET if self.is_unset else self.schedule.max_runs_per_day

    @property
    def days(self) -> Days:
        return Days(self.project.runtime, self.schedule.budget_day(self.allowance))

    def today(self, now: datetime) -> date:
        return self.days.of(now)

    def count_run(self, now: datetime) -> None:
        spend(self.project, self.days.begin(now), runs=1)

    def charge(self, run: str, agent: AgentRecord, new: ByModel, now: datetime) -> int:
        """Add what an agent has spent to the account, and return its tokens."""
        home_day, day = Days(self.project.home.path, self.allowance.day).begin(now), self.days.begin(now)
        blank = Charge(run, agent.name, agent.role, agent.story, "", home_day, Counts(), agent.task)
        tokens = sum(counts.tokens for counts in new.values())
        charges = (replace(blank, model=model, counts=new[model], client=agent.client) for model in new)
        with self.project.changing():
            add_charges(self.project, day, charges)
            spend(self.project, day, tokens=Tokens(tokens), story=agent.story)
        return tokens

    def spent(self, now: datetime) -> Iterator[SpentBudget]:
        project, schedule, allowance = self.project, self.schedule, self.allowance
        day = self.today(now)
        own = SpentBudget("", 0, "", False, project.schedule_path, self.days.end(now))
        if (most := self.max_runs) is not None:
            runs = read_usage(project).on(day).runs
            yield from _reached(own, RUNS, most, runs, f"{runs} runs")
        if (most := schedule.max_tokens_per_day) is not None:
            yield from _tokens(own, most, read_usage(project).on(day).tokens.count)
        if (dollars := schedule.max_cost_per_day) is not None:
            yield from _cost(own, dollars, self.prices.cost(read_charges(project, day)))
        if not _caps_spending(allowance):
            return
        home_days = Days(project.home.path, allowance.day)
        shared = SpentBudget("", 0, "", True, project.home.settings_path, home_days.end(now))
        tokens, charges = spent_by_all(project.home, home_days.of(now))
        if (most := allowance.max_tokens_per_day) is not None:
            yield from _tokens(shared, most, tokens)
        if (dollars := allowance.max_cost_per_day) is not None:
            yield from _cost(shared, dollars, self.prices.cost(charges))


def spent_by_all(home: Home, day: date) -> tuple[int, list[Charge]]:
    """The tokens and charges of one of the home's budget days. Removing a project gives nothing back."""
    unsplit, found = 0, list[Charge]()
    for id in (*home.project_ids(), *home.project_ids(removed=True)):
        project = Project(home, id)
        near = {offset: read_charges(project, day + timedelta(days=offset)) for offset in range(-2, 3)}
        found += (charge for charges in near.values() for charge in charges if charge.home_day == day)
        unsplit += max(read_usage(project).on(day).tokens.count - tokens_of(near[0]), 0)
    return unsplit + tokens_of(found), found


def tokens_of(charges: list[Charge]) -> int:
    return sum(charge.counts.tokens for charge in charges)


def _caps_spending(settings: Schedule | Allowance) -> bool:
    return settings.max_tokens_per_day is not None or settings.max_cost_per_day is not None


def _tokens(blank: SpentBudget, most: int, count: int) -> list[SpentBudget]:
    return _reached(blank, TOKENS, most, count, f"{describe_tokens(count)} tokens")


def _cost(blank: SpentBudget, most: float, cost: Cost) -> list[SpentBudget]:
    if cost.unpriced and cost.known < most:
        return [replace(blank, key=COST, most=most, unpriced=cost.unpriced)]
    return _reached(blank, COST, most, cost.known, describe_dollars(cost.known))


def _reached(blank: SpentBudget, key: str, most: float, spent: float, words: str) -> list[SpentBudget]:
    found = replace(blank, key=key, most=most, spent=words, until=blank.until if most else None)
    return [found] if spent >= most else []
