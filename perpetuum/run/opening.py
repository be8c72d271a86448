"""From a due tick to a running keeper: the problems that forbid a start, and their escalation."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from perpetuum.agents.crew import Crew
from perpetuum.agents.delegation import delegation_problems
from perpetuum.agents.environment import agent_environment
from perpetuum.errors import Failed, Refused, Unreadable
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import RunRecord
from perpetuum.harness.schedule import Schedule
from perpetuum.harness.stories.store import load_outline
from perpetuum.interrupts import ENDINGS, handling
from perpetuum.problem import Problem
from perpetuum.run import alarms
from perpetuum.run.inputs import unreadable_inputs
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.loop import Keeper
from perpetuum.run.nested_repositories import escalate_nested
from perpetuum.run.requirements import UPGRADE, unmet_requirement
from perpetuum.run.tick_log import TickLog
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.dirs import current_dirs
from perpetuum.secrecy.known import mask_secrets
from perpetuum.timers.awake import keep_awake
from perpetuum.work.known_repository import repository_problem

_GONE_ONCE_WE_START = ("schedule", "settings", "folder", "disk", "tmux", "probe", "cc-use", "walls", UPGRADE)


def open_run(
    project: Project, schedule: Schedule, trigger: str, log: TickLog, now: datetime, slot: int | None = None
) -> RunRecord | None:
    context = RunContext(project, project.config(), project.team(), schedule.timezone, now, trigger, slot)
    for error in unreadable_inputs(project, load_outline(project)):
        raise error
    if problem := _problem(context):
        _escalate(project, problem, log)
        return None
    if context.team.confined:
        current_dirs(project).refused.unlink(missing_ok=True)
    log.end_streak()
    for warning in (*schedule.warnings, *context.team.warnings):
        say(project, f"warning: {warning}")
    alarms.keep_reserve(project)
    alarms.clear_alarms(project, _GONE_ONCE_WE_START)
    mask = partial(mask_secrets, project)
    crew = Crew(context.socket, context.folder, stall_after=context.team.stall_after, mask=mask, slot=slot)
    keeper = Keeper(context, crew)
    with handling(ENDINGS, lambda _: keeper.stop()), keep_awake(f"a run of {project.id}"):
        record = keeper.keep()
        escalate_nested(project)
    return record


def give_up(project: Project, error: Unreadable | OSError | NoSandbox, log: TickLog) -> None:
    if isinstance(error, NoSandbox):
        return _escalate(project, error.problem, log)
    if alarms.is_disk_full(error):
        return _escalate(project, alarms.disk_full(project.folder), log)
    key = "schedule" if isinstance(error, Unreadable) and error.path == project.schedule_path else "settings"
    return _escalate(project, Problem(str(error), "Correct that file. We have not changed it.", key=key), log)


def _problem(context: RunContext) -> Problem | None:
    if not shutil.which("tmux"):
        return Problem("tmux is not on PATH.", "Install it, then run `perpetuum install-units`.", key="tmux")
    environment = agent_environment(context.project.home.environment())
    for found in delegation_problems(context.config, context.team, environment):
        return replace(found, key="cc-use")
    return (
        alarms.place_problem(context.project, context.config.path)
        or repository_problem(context.project)
        or unmet_requirement(context.project, context.team, environment)
    )


def _escalate(project: Project, problem: Problem, log: TickLog) -> None:
    """A window would meet the same problem every minute, so one that is still open is not filed again.

    Nor does a tick of systemd's timer fail the unit again, which would fill the journal.
    """
    already_filed = log.repeats(problem.problem) and is_escalated(project, problem.key)
    if not already_filed:
        alarms.raise_alarm(project, problem)
        alarms.notify_human(project)
    with suppress(OSError):
        log.note_skip(problem.problem)
    if not (already_filed and os.environ.get("TRIGGER_UNIT", "").endswith(".timer")):
        raise Failed(str(problem))


def is_escalated(project: Project, key: str | None) -> bool:
    with suppress(Refused, OSError):
        return any(item.key == key for item in open_items(project))
    return False
