"""Changing when a project runs. Each change returns warnings, and none of them causes a run."""

from collections.abc import Sequence
from datetime import UTC, datetime

from perpetuum.commands.units import apply_if_installed
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.schedule import edit_schedule, new_schedule_text, read_schedule


def set_schedule(project: Project, crons: Sequence[str], timezone: str | None = None) -> list[str]:
    with project.changing():
        before = project.read(project.schedule_path, missing="")
        if not before.strip():
            zone = timezone or project.home.settings().timezone
            project.write(project.schedule_path, new_schedule_text(crons, zone))
        edit_schedule(project, crons=crons, **({"timezone": timezone} if timezone else {}))
        if project.read(project.schedule_path) != before:
            _drop_past_ticks(project)
    return apply_if_installed(project.home)


def pause(project: Project) -> list[str]:
    """A live run goes on."""
    edit_schedule(project, paused=True)
    return apply_if_installed(project.home)


def resume(project: Project) -> list[str]:
    with project.changing():
        if not read_schedule(project).active:
            edit_schedule(project, paused=False, enabled=True)
            _drop_past_ticks(project)
    return apply_if_installed(project.home)


def _drop_past_ticks(project: Project) -> None:
    update_state(project, handled_until=datetime.now(UTC))
