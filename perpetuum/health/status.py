"""Where each project stands at this moment. One broken project hides no other."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from perpetuum.agents.processes import is_alive
from perpetuum.errors import PerpetuumError
from perpetuum.forge.pull_status import PullStatus, unsettled_pulls
from perpetuum.harness.allowance import read_allowance
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.desk.items import ItemKind
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.records import RunRecord, read_runs
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import Skip, read_state
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.schedule import read_schedule, schedule_zone
from perpetuum.harness.stories.reviewing import count_unseen
from perpetuum.health.delivery import DeliveryProgress, delivery_progress
from perpetuum.health.pending import Pending, Timers
from perpetuum.health.spending import QuotaLeft, cost_on, quota_left
from perpetuum.health.survey import needs_of, survey_machine
from perpetuum.i18n import translate
from perpetuum.run.forecast import forecast
from perpetuum.run.gate import ProjectState
from perpetuum.run.liveness import live_runs
from perpetuum.run.spending.budgets import Budgets, spent_by_all
from perpetuum.run.spending.days import Days
from perpetuum.run.spending.prices import PriceList

if TYPE_CHECKING:
    from perpetuum.jobs.listing import ListedJob

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class ProjectStatus:
    id: str
    name: str
    path: Path | None = None
    state: ProjectState = ProjectState.BROKEN
    reason: str = ""  # what holds the next tick back
    run: RunRecord | None = None  # the oldest of `runs`
    last_run: RunRecord | None = None
    next_run: datetime | None = None  # the first tick that nothing known today would skip
    schedule: str = ""
    timezone: str = "UTC"
    last_skip: Skip | None = None
    runs_today: int = 0
    tokens_today: int | None = 0  # None: a transcript could not be read
    max_runs_per_day: int | None = None
    max_tokens_per_day: int | None = None
    questions: int = 0
    escalations: int = 0
    problems: tuple[str, ...] = ()
    cost_usd_today: float | None = None  # at API list prices; None: unknown
    unpriced: tuple[str, ...] = ()  # today's models that have no price
    max_cost_per_day: float | None = None
    stop_by: str | None = None
    pull_requests: tuple[PullStatus, ...] = ()  # those that are neither merged nor closed
    known_cost_usd_today: float = 0  # of the models that have a price
    to_review: int = 0  # finished Stories that the human has not seen
    jobs: "tuple[ListedJob, ...]" = ()  # those that are open, or have ended since the last run began
    runs: tuple[RunRecord, ...] = ()  # all that are alive
    parallel: int = 1
    delivery: DeliveryProgress | None = None  # the one that is under way


@dataclass(frozen=True)
class SharedLimits:
    """The limits over all projects, and how much of them today has used."""

    max_tokens_per_day: int | None
    max_cost_per_day: float | None
    max_concurrent_runs: int | None
    leave_quota: float | None
    tokens_today: int
    cost_usd_today: float | None
    known_cost_usd_today: float = 0


@dataclass(frozen=True)
class HomeStatus:
    home: Path
    timers: Timers
    projects: list[ProjectStatus]
    pending: list[Pending]
    quota: tuple[QuotaLeft, ...] = ()
    limits: SharedLimits | None = None  # None: none is set


def overview(home: Home, projects: Sequence[Project], now: datetime) -> HomeStatus:
    machine = survey_machine(home)
    statuses = [_with_delivery(project_status(project, now), project) for project in projects]
    seen = HomeStatus(home.path, machine.timers(projects), statuses, needs_of(projects, machine))
    with suppress(PerpetuumError, OSError):  # Each project names such a fault.
        seen = replace(seen, quota=quota_left(home, now))
        seen = replace(seen, limits=shared_limits(home, now))
    return seen


def _with_delivery(status: ProjectStatus, project: Project) -> ProjectStatus:
    """It asks git, so the board's pages do without: they have a tab for it."""
    try:
        return replace(status, delivery=delivery_progress(project))
    except (PerpetuumError, OSError) as error:
        return replace(status, problems=tuple(dict.fromkeys((*status.problems, str(error)))))


def shared_limits(home: Home, now: datetime) -> SharedLimits | None:
    given = read_allowance(home.settings_path)
    if not given.has_limits:
        return None
    tokens, charges = spent_by_all(home, Days(home.path, given.day).of(now))
    cost = PriceList(home, given.prices).cost(charges)
    limits = (given.max_tokens_per_day, given.max_cost_per_day, given.max_concurrent_runs, given.leave_quota)
    return SharedLimits(*limits, tokens, cost.total, round(cost.known, 8))


def project_status(project: Project, now: datetime, language: str = "en") -> ProjectStatus:
    problems: list[str] = []

    def attempt(read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return read(*args, **kwargs)
        except (PerpetuumError, OSError) as error:
            problems.append(str(error))
            return None

    config, team, schedule = attempt(project.config), attempt(project.team), attempt(read_schedule, project)
    if attempt(project.goal) == "":
        problems.append(f"It has no goal, so no run starts. Write one in {project.goal_path}.")
    if config and attempt(config.path.is_dir) is False:
        problems.append(f"The folder {config.path} is gone. Restore it, or correct {project.config_path}.")
    status = ProjectStatus(project.id, config.name if config else project.id, config.path if config else None)
    status = replace(status, timezone=(schedule.timezone if schedule else schedule_zone(project)).key)
    if schedule:
        status = replace(
            status,
            schedule=schedule.in_words(language),
            last_skip=attempt(lambda: read_state(project).last_skip),
            max_runs_per_day=schedule.max_runs_per_day,
            max_tokens_per_day=schedule.max_tokens_per_day,
            max_cost_per_day=schedule.max_cost_per_day,
            stop_by=f"{schedule.stop_by:%H:%M}" if schedule.stop_by else None,
        )
    sound = config and team and not problems
    ahead = attempt(forecast, project, schedule, now, language) if schedule and sound else None
    if ahead:
        status = replace(status, state=ProjectState.IDLE, next_run=ahead.next_run)
        if ahead.holds:
            status = replace(status, state=ahead.holds[0].state, reason=ahead.holds[0].remark)
    status = attempt(_with_spending, status, project, now) or replace(status, tokens_today=None)
    problems += [warning for file in (config, team, schedule) if file for warning in file.warnings]
    kinds = [item.kind for item in attempt(open_items, project) or ()]
    runs = tuple(attempt(live_runs, project) or ())
    return replace(
        status,
        state=ProjectState.RUNNING if runs else status.state,
        run=runs[0] if runs else None,
        runs=runs,
        parallel=team.parallel if team else 1,
        jobs=attempt(_jobs, project, language) or (),
        pull_requests=tuple(attempt(unsettled_pulls, project) or ()),
        last_run=attempt(_last_run, project, language),
        to_review=attempt(count_unseen, project) or 0,
        questions=kinds.count(ItemKind.QUESTION),
        escalations=kinds.count(ItemKind.ESCALATION),
        problems=tuple(dict.fromkeys(problems)),
    )


def _jobs(project: Project, language: str) -> "tuple[ListedJob, ...]":
    if not project.jobs_path.exists():
        return ()
    from perpetuum.jobs.listing import listed_jobs

    since = next((run.started_at for run in read_runs(project, 1)), None)
    return tuple(
        listed_jobs(project, language, lambda job: not (job.ended_at and since and job.ended_at < since))
    )


def _last_run(project: Project, language: str) -> RunRecord | None:
    """A run whose keeper has died is over, although no activation has cleared it away yet."""
    listed = read_state(project).runs
    for record in read_runs(project, len(listed) + 2 if listed else 2):
        if record.outcome:
            return record
        if record.id in listed and not is_alive(record.keeper):
            summary = translate(language, "its keeper died")
            return replace(record, outcome=Outcome.INTERRUPTED, summary=summary)
    return None


def _with_spending(status: ProjectStatus, project: Project, now: datetime) -> ProjectStatus:
    budgets = Budgets.leniently(project)
    day = budgets.today(now)
    today, cost = read_usage(project).on(day), cost_on(budgets, day)
    return replace(
        status,
        # A project that runs once a night need not hear of the bound that it has for want of a budget.
        max_runs_per_day=budgets.max_runs if budgets.schedule.is_frequent else status.max_runs_per_day,
        runs_today=today.runs,
        tokens_today=today.tokens.total,
        cost_usd_today=cost.total,
        unpriced=cost.unpriced,
        known_cost_usd_today=round(cost.known, 8),
    )
