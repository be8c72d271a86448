"""Where each project stands at this moment. One broken project hides no other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from perpetuum.errors import PerpetuumError
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.desk.items import ItemKind
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.records import RunRecord, read_runs
from perpetuum.harness.runtime.state import Skip, read_state
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.health.pending import Pending, Timers
from perpetuum.health.survey import needs_of, survey_machine
from perpetuum.run import gate
from perpetuum.run.gate import ProjectState
from perpetuum.run.liveness import live_run

T = TypeVar("T")


@dataclass(frozen=True)
class ProjectStatus:
    id: str
    name: str
    path: Path | None = None
    state: ProjectState = ProjectState.BROKEN
    reason: str = ""  # what holds the next tick back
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
class HomeStatus:
    home: Path
    timers: Timers
    projects: list[ProjectStatus]
    pending: list[Pending]


def overview(home: Home, projects: Sequence[Project], now: datetime) -> HomeStatus:
    machine = survey_machine(home)
    statuses = [project_status(project, now) for project in projects]
    return HomeStatus(home.path, machine.timers(projects), statuses, needs_of(projects, machine))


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
        status = attempt(lambda _: _with_forecast(status, project, schedule, now)) or status
    problems += [warning for file in (config, team, schedule) if file for warning in file.warnings]
    kinds = [item.kind for item in attempt(open_items) or ()]
    run = attempt(live_run)
    return replace(
        status,
        state=ProjectState.RUNNING if run else status.state,
        run=run,
        last_run=attempt(_last_run),
        questions=kinds.count(ItemKind.QUESTION),
        escalations=kinds.count(ItemKind.ESCALATION),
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


def _with_forecast(
    status: ProjectStatus, project: Project, schedule: Schedule, now: datetime
) -> ProjectStatus:
    ahead = gate.forecast(project, schedule, now)
    state, reason = (ahead.holds[0].state, ahead.holds[0].remark) if ahead.holds else (ProjectState.IDLE, "")
    return replace(status, state=state, reason=reason, next_run=ahead.next_run)
