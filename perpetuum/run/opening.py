"""From a due tick to a running keeper: the last reasons to wait, and the troubles that forbid a start."""

import errno
import shutil
from datetime import UTC, datetime
from typing import NoReturn

from perpetuum.agents.delegation import delegation_problems
from perpetuum.agents.environment import agent_environment
from perpetuum.errors import Failed, Unreadable
from perpetuum.harness.project import Project
from perpetuum.harness.records import RunRecord
from perpetuum.harness.runtime import log_event, read_state
from perpetuum.harness.schedule import Schedule
from perpetuum.harness.usage import read_usage
from perpetuum.harness.waiting import refresh
from perpetuum.run import alarms, gate
from perpetuum.run.account import say
from perpetuum.run.alarms import Trouble
from perpetuum.run.fingerprint import fingerprint
from perpetuum.run.keeper import Keeper
from perpetuum.run.scene import Scene

_GONE_ONCE_WE_START = ("schedule", "settings", "folder", "disk", "tmux", "probe", "cc-use")


def catch_up(project: Project, now: datetime) -> None:
    for line in refresh(project, now):
        say(project, line)
    alarms.notify_human(project)  # What a failed notifier still owes.


def passing_reason(project: Project, schedule: Schedule, now: datetime) -> str | None:
    """What `project run` overrides."""
    state = read_state(project)
    today = read_usage(project).on(now.astimezone(schedule.timezone).date())
    return (
        gate.runs_spent(schedule, today)
        or gate.tokens_spent(schedule, today)
        or gate.backing_off(schedule, state, now)
        or (gate.resting(schedule, state, now, fingerprint(project)) if state.idle_since else None)
    )


def open_run(project: Project, schedule: Schedule, trigger: str) -> RunRecord:
    scene = Scene(project, project.config(), project.team(), schedule.timezone, datetime.now(UTC), trigger)
    if trouble := _trouble(scene):
        _escalate(project, trouble)
    for warning in (*schedule.warnings, *scene.team.warnings):
        say(project, f"warning: {warning}")
    alarms.keep_reserve(project)
    alarms.clear_alarms(project, _GONE_ONCE_WE_START)
    return Keeper(scene).keep()


def give_up(project: Project, error: Unreadable | OSError) -> NoReturn:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        _escalate(project, alarms.disk_full(project.folder))
    key = "schedule" if isinstance(error, Unreadable) and error.path == project.schedule_path else "settings"
    _escalate(project, Trouble(key, str(error), "Correct that file. We have not changed it."))


def _trouble(scene: Scene) -> Trouble | None:
    if not shutil.which("tmux"):
        return Trouble("tmux", "tmux is not on PATH.", "Install it, then run `perpetuum install-units`.")
    environment = agent_environment(scene.project.home.environment())
    for found in delegation_problems(scene.config, scene.team, environment):
        return Trouble("cc-use", found.problem, found.fix)
    return alarms.place_trouble(scene.project, scene.config.path)


def _escalate(project: Project, trouble: Trouble) -> NoReturn:
    alarms.raise_alarm(project, trouble)
    log_event(project, "skipped", reason=trouble.problem)
    alarms.notify_human(project)
    raise Failed(f"{trouble.problem} {trouble.fix}")
