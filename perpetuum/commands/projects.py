"""Removing a project. `setup/adding.py` adds one."""

from collections.abc import Callable

from perpetuum.commands.runs import stop_run
from perpetuum.commands.units import apply_if_installed
from perpetuum.harness.home import Project
from perpetuum.rights import require_right

Warn = Callable[[str], object]
_REMOVED = (
    "This project was removed, and no longer runs. `perpetuum project add` on its folder brings it back.\n"
)


def remove_project(project: Project, *, warn: Warn = lambda _: None) -> bool:
    """Stop running it, and keep its Harness. True if that ended a live run."""
    require_right("project remove")
    if project.jobs_path.exists():
        from perpetuum.commands.jobs import require_no_jobs

        require_no_jobs(project)
    # Marked first, so that no tick can start a new run once this one has been stopped.
    project.write(project.removed_path, _REMOVED)
    try:
        return stop_run(project)
    finally:
        for warning in apply_if_installed(project.home):
            warn(warning)
