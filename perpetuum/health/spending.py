"""What projects have spent, in tokens by kind and at API list prices, summed in the way asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from enum import StrEnum

from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.charges import Charge, charged_days, read_charges
from perpetuum.harness.runtime.counts import NO_MODEL, Counts
from perpetuum.harness.runtime.quota import read_quotas
from perpetuum.harness.runtime.usage import Day, read_usage
from perpetuum.roles import Role
from perpetuum.run.spending.budgets import Budgets, tokens_of
from perpetuum.run.spending.prices import UNKNOWN_COST, Cost, PriceList


class Grouping(StrEnum):
    PROJECT = "project"
    STORY = "story"
    ROLE = "role"
    MODEL = "model"
    TASK = "task"
    AGENT = "agent"  # a role on a client


@dataclass(frozen=True)
class Amount:
    counts: Counts = field(default_factory=Counts)
    cost: Cost = field(default_factory=Cost)
    unsplit: int = 0  # tokens whose kind and model were not recorded

    @property
    def tokens(self) -> int:
        """As budgets count them."""
        return self.counts.tokens + self.unsplit

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.counts + other.counts, self.cost + other.cost, self.unsplit + other.unsplit)


@dataclass(frozen=True)
class UsageRow:
    key: str | None  # None: no Story was claimed, or the role was not recorded
    amount: Amount
    project: str | None = None  # of a Story, whose id is unique only there
    story: str | None = None  # of a task, likewise


@dataclass(frozen=True)
class QuotaLeft:
    client: str
    window: str  # such as `5h`
    left_percent: float
    resets_at: datetime


def usage_rows(
    projects: Sequence[Project], by: Grouping, since: date | datetime | None = None
) -> list[UsageRow]:
    """The dearest first. A moment stands for the whole budget day in which it lies."""
    sums: dict[tuple[str | None, str | None, str | None], Amount] = defaultdict(Amount)
    prices = None
    for project in projects:
        budgets = Budgets.leniently(project)
        first = budgets.today(since) if isinstance(since, datetime) else since or date.min
        prices = prices or budgets.prices
        for story, role, model, task, agent, amount in _entries(project, prices, first, date.max):
            keys = {by.STORY: story, by.ROLE: role, by.MODEL: model, by.TASK: task, by.AGENT: agent}
            key = keys.get(by, project.id)
            owner = project.id if by in (Grouping.STORY, Grouping.TASK) else None
            sums[key, owner, story if by is Grouping.TASK else None] += amount
    rows = [UsageRow(key, amount, project, story) for (key, project, story), amount in sums.items()]
    return sorted(rows, key=lambda row: (-row.amount.cost.known, -row.amount.tokens, row.key or ""))


def cost_on(budgets: Budgets, day: date) -> Cost:
    return sum((entry[-1].cost for entry in _entries(budgets.project, budgets.prices, day, day)), Cost())


def quota_left(home: Home, now: datetime) -> tuple[QuotaLeft, ...]:
    """As an agent last heard it. What the human has used since is not in it."""
    return tuple(
        QuotaLeft(client, quota.span, quota.left, quota.resets_at)
        for client, quotas in read_quotas(home, now).items()
        for quota in quotas
    )


_Entry = tuple[str | None, str | None, str, str | None, str | None, Amount]  # Story, role, model, task, agent


def _entries(project: Project, prices: PriceList, first: date, last: date) -> Iterator[_Entry]:
    usage = read_usage(project)
    days = [first] if first == last else sorted({*usage.days, *charged_days(project)})
    charges = {day: read_charges(project, day) for day in days if first <= day <= last}
    prices.learn(charge.model for found in charges.values() for charge in found)
    for day, found in charges.items():
        for c in found:
            agent = f"{c.role} {c.client or 'unknown'}"
            yield c.story, c.role, c.model, _task(c), agent, Amount(c.counts, prices.cost([c]))
        yield from _uncharged(usage.on(day), found)


def _task(charge: Charge) -> str | None:
    return f"review {charge.task}" if charge.task and charge.role == Role.REVIEWER else charge.task


def _uncharged(day: Day, charges: list[Charge]) -> Iterator[_Entry]:
    """What the first release counted, and what a transcript in an unknown format hides."""
    unknown = Amount(cost=UNKNOWN_COST)
    rest = day.tokens.count - tokens_of(charges)
    for story, tokens in day.stories.items():
        count = max(tokens.count - tokens_of([charge for charge in charges if charge.story == story]), 0)
        rest -= count
        if count or tokens.unknown:
            yield story, None, NO_MODEL, None, None, replace(unknown, unsplit=count)
    if rest > 0 or (day.tokens.unknown and not any(tokens.unknown for tokens in day.stories.values())):
        yield None, None, NO_MODEL, None, None, replace(unknown, unsplit=max(rest, 0))
