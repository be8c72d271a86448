"""Pausing and resuming a project. Each returns warnings, and neither causes a run."""

from datetime import UTC, datetime

from perpetuum.commands.units import apply_if_installed
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.harness.schedule import edit_schedule, read_schedule, withdraw_run_request
from perpetuum.run.forecast import forecast
from perpetuum.run.slots import withdraw


def pause(project: Project) -> list[str]:
    """A live run goes on. One that has only been requested, or waits for a slot, is withdrawn."""
    edit_schedule(project, paused=True)
    withdraw_run_request(project)
    withdraw(project)
    return apply_if_installed(project.home)


def resume(project: Project) -> list[str]:
    """End a pause, and a stop for the rest of the night."""
    with project.changing():
        if read_state(project).stopped_until:
            update_state(project, stopped_until=None)
        if not read_schedule(project).active:
            edit_schedule(project, paused=False, enabled=True)
            withdraw_run_request(project)
            update_state(project, handled_until=datetime.now(UTC))
    return apply_if_installed(project.home)


def next_run_in_words(project: Project) -> str:
    ahead = forecast(project, read_schedule(project), datetime.now(UTC))
    if not ahead.next_run:
        return f"No tick starts a run for now: {ahead.holds[0].reason}."
    remark = f" ({ahead.holds[0].remark})" if ahead.holds else ""
    return f"Next run: {ahead.next_run:%a %Y-%m-%d %H:%M %Z}" + remark
