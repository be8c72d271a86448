"""Removing a project. `setup/adding.py` adds one."""

from collections.abc import Callable

from perpetuum.commands.jobs import require_no_jobs
from perpetuum.commands.runs import stop_run
from perpetuum.commands.units import apply_if_installed
from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.rights import require_right
from perpetuum.work.known_repository import accept_repository, repository_problem
from perpetuum.work.lost import give_up_work, lost_work

_REMOVED = (
    "This project was removed, and no longer runs. `perpetuum project add` on its folder brings it back.\n"
)


def accept_folder(project: Project) -> list[str]:
    """Take the folder as it is for the project's, and return a line for each thing that this gives up."""
    require_right("project accept")
    folder = project.config().path
    if not folder.is_dir():
        raise Refused(f"{folder} is gone. Restore it, or correct `path` in {project.config_path}.")
    lines = []
    if repository_problem(project):
        accept_repository(project)
        lines.append(f"{project.id} now works in {folder} as it is.")
    if lost := lost_work(project):
        give_up_work(project, lost)
        lines.append(f"These stay done, although {lost.target} lacks their work: {', '.join(lost.stories)}")
    return lines


def remove_project(project: Project, warn: Callable[..., None]) -> bool:
    """Stop running it, and keep its Harness. True if that ended a live run."""
    require_right("project remove")
    if project.jobs_path.exists():
        require_no_jobs(project)
    # Marked first, so that no tick can start a new run once this one has been stopped.
    project.write(project.removed_path, _REMOVED)
    try:
        return stop_run(project)
    finally:
        warn(*apply_if_installed(project.home))
