"""Where each project stands at this moment. One broken project hides no other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from perpetuum.commands.pending import Pending, Timers, needs_of, survey_machine
from perpetuum.commands.runs import live_run
from perpetuum.errors import PerpetuumError
from perpetuum.harness.config import Config
from perpetuum.harness.desk import Kind, open_items
from perpetuum.harness.home import Home
from perpetuum.harness.project import Project
from perpetuum.harness.records import RunRecord, read_runs
from perpetuum.harness.runtime import Skip, read_state
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.harness.team import Team, clients_of
from perpetuum.harness.usage import read_limits, read_usage
from perpetuum.run import gate

T = TypeVar("T")


class ProjectState(StrEnum):
    RUNNING = "running"
    BROKEN = "broken"
    DISABLED = "disabled"
    PAUSED = "paused"
    LIMITED = "limited"
    OVER_BUDGET = "over budget"
    BACKING_OFF = "backing off"
    IDLE = "idle"


@dataclass(frozen=True)
class ProjectStatus:
    id: str
    name: str
    path: Path | None = None
    state: ProjectState = ProjectState.BROKEN
    reason: str = ""  # for a state other than running, broken or idle
    run: RunRecord | None = None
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


@dataclass(frozen=True)
class Overview:
    home: Path
    timers: Timers
    projects: list[ProjectStatus]
    pending: list[Pending]


def overview(home: Home, projects: Sequence[Project], now: datetime) -> Overview:
    machine = survey_machine(home)
    statuses = [project_status(project, now) for project in projects]
    return Overview(home.path, machine.timers(projects), statuses, needs_of(projects, machine))


def project_status(project: Project, now: datetime) -> ProjectStatus:
    problems: list[str] = []

    def attempt(read: Callable[[Project], T]) -> T | None:
        try:
            return read(project)
        except (PerpetuumError, OSError) as error:
            problems.append(str(error))
            return None

    config, team, schedule = attempt(Project.config), attempt(Project.team), attempt(read_schedule)
    if attempt(Project.goal) == "":
        problems.append(f"It has no goal, so no run starts. Write one in {project.goal_path}.")
    if config and attempt(lambda _: config.path.is_dir()) is False:
        problems.append(f"The folder {config.path} is gone. Restore it, or correct {project.config_path}.")
    status = ProjectStatus(project.id, config.name if config else project.id, config.path if config else None)
    if schedule:
        status = attempt(lambda _: _with_schedule(status, project, schedule, now)) or status
    if config and team and schedule and not problems:
        status = attempt(lambda _: _with_outlook(status, project, config, team, schedule, now)) or status
    problems += [warning for file in (config, team, schedule) if file for warning in file.warnings]
    kinds = [item.kind for item in attempt(open_items) or ()]
    run = attempt(live_run)
    return replace(
        status,
        state=ProjectState.RUNNING if run else status.state,
        run=run,
        last_run=attempt(_last_run),
        questions=kinds.count(Kind.QUESTION),
        escalations=kinds.count(Kind.ESCALATION),
        problems=tuple(dict.fromkeys(problems)),
    )


def _last_run(project: Project) -> RunRecord | None:
    return next((record for record in read_runs(project, 2) if record.outcome), None)


def _with_schedule(
    status: ProjectStatus, project: Project, schedule: Schedule, now: datetime
) -> ProjectStatus:
    today = read_usage(project).on(now.astimezone(schedule.timezone).date())
    return replace(
        status,
        schedule=schedule.in_words(),
        timezone=schedule.timezone.key,
        last_skip=read_state(project).last_skip,
        runs_today=today.runs,
        tokens_today=today.tokens.total,
        max_runs_per_day=schedule.max_runs_per_day,
        max_tokens_per_day=schedule.max_tokens_per_day,
    )


def _with_outlook(
    status: ProjectStatus, project: Project, config: Config, team: Team, schedule: Schedule, now: datetime
) -> ProjectStatus:
    if not schedule.enabled:
        reason = f"`enabled` is false in {project.schedule_path}"
        return replace(status, state=ProjectState.DISABLED, reason=reason)
    if schedule.paused:
        reason = f"`perpetuum project resume {project.id}` ends the pause"
        return replace(status, state=ProjectState.PAUSED, reason=reason)
    holds = _holds(project, clients_of(config, team), schedule, now)
    until, state, reason = max(holds, default=(now, ProjectState.IDLE, ""))
    # A tick at the very end of a hold, such as one at midnight, runs.
    ticks = schedule.next_runs(until - timedelta(seconds=1) if holds else now, 1)
    return replace(status, state=state, reason=reason, next_run=next(iter(ticks), None))


def _holds(
    project: Project, clients: Sequence[str], schedule: Schedule, now: datetime
) -> list[tuple[datetime, ProjectState, str]]:
    """What keeps ticks from starting a run, each with its end."""
    holds = [
        (until, ProjectState.LIMITED, f"{client} has reached its usage limit")
        for client, until in read_limits(project.home, now).items()
        if client in clients
    ]
    day = now.astimezone(schedule.timezone).date()
    today = read_usage(project).on(day)
    midnight = datetime.combine(day + timedelta(days=1), time(), schedule.timezone)
    for unit, spent in (("runs", gate.runs_spent), ("tokens", gate.tokens_spent)):
        if spent(schedule, today):
            holds.append((midnight, ProjectState.OVER_BUDGET, f"today's {unit} are spent"))
    state = read_state(project)
    if state.backoff_until and state.backoff_until > now:
        holds.append(
            (state.backoff_until, ProjectState.BACKING_OFF, f"{state.failures} runs in a row failed")
        )
    return holds
