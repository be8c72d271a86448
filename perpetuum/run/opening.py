"""From a due tick to a running keeper: what has come due meanwhile, and the problems that forbid a start."""

import errno
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from typing import NoReturn

from perpetuum.agents.crew import Crew
from perpetuum.agents.delegation import delegation_problems
from perpetuum.agents.environment import agent_environment
from perpetuum.agents.tmux import socket_name
from perpetuum.errors import Failed, Unreadable
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import RunRecord
from perpetuum.harness.runtime.state import log_event
from perpetuum.harness.schedule import Schedule
from perpetuum.harness.waiting import refresh
from perpetuum.interrupts import ENDINGS, handling
from perpetuum.problem import Problem
from perpetuum.run import alarms
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.loop import Keeper
from perpetuum.run.log import say
from perpetuum.timers.awake import keep_awake

_GONE_ONCE_WE_START = ("schedule", "settings", "folder", "disk", "tmux", "probe", "cc-use")


def catch_up(project: Project, now: datetime) -> None:
    for line in refresh(project, now):
        say(project, line)
    alarms.notify_human(project)  # What a failed notifier still owes.


def open_run(project: Project, schedule: Schedule, trigger: str) -> RunRecord:
    context = RunContext(
        project, project.config(), project.team(), schedule.timezone, datetime.now(UTC), trigger
    )
    if problem := _problem(context):
        _escalate(project, problem)
    for warning in (*schedule.warnings, *context.team.warnings):
        say(project, f"warning: {warning}")
    alarms.keep_reserve(project)
    alarms.clear_alarms(project, _GONE_ONCE_WE_START)
    crew = Crew(socket_name(project.home, project.id), context.folder, stall_after=context.team.stall_after)
    keeper = Keeper(context, crew)
    with handling(ENDINGS, lambda _: keeper.stop()), keep_awake(f"a run of {project.id}"):
        return keeper.keep()


def give_up(project: Project, error: Unreadable | OSError) -> NoReturn:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        _escalate(project, alarms.disk_full(project.folder))
    key = "schedule" if isinstance(error, Unreadable) and error.path == project.schedule_path else "settings"
    _escalate(project, Problem(str(error), "Correct that file. We have not changed it.", key=key))


def _problem(context: RunContext) -> Problem | None:
    if not shutil.which("tmux"):
        return Problem("tmux is not on PATH.", "Install it, then run `perpetuum install-units`.", key="tmux")
    environment = agent_environment(context.project.home.environment())
    for found in delegation_problems(context.config, context.team, environment):
        return replace(found, key="cc-use")
    return alarms.place_problem(context.project, context.config.path)


def _escalate(project: Project, problem: Problem) -> NoReturn:
    alarms.raise_alarm(project, problem)
    log_event(project, "skipped", reason=problem.problem)
    alarms.notify_human(project)
    raise Failed(str(problem))
