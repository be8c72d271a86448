"""The folders in which jobs work, which nothing of ours may change."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import same_file
from perpetuum.git.repository import top_level
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.jobs import JobRecord, job_ids, open_jobs
from perpetuum.harness.stories.story import Status, Story, StoryKind
from perpetuum.harness.team import WorkspaceKind


def jobs_in(home: Home, folder: Path) -> list[JobRecord]:
    """The open jobs that work in this folder's checkout. Several projects may share one."""
    jobs = []
    for project in home.projects_with_jobs():
        with suppress(Unreadable):  # That project's own fault, which it names.
            jobs += open_jobs(project)
    if not jobs or not folder.is_dir():
        return []
    checkout = top_level(folder) or folder
    return [job for job in jobs if same_file(Path(job.checkout), checkout)]


def require_vacant(home: Home, folder: Path) -> None:
    if jobs := jobs_in(home, folder):
        raise Refused(
            f"That would change {folder} under the jobs that work there: {job_ids(jobs)}. "
            f"Try again when they have ended, or run `perpetuum job cancel {jobs[0].id}`."
        )


def held_by_jobs(project: Project, stories: Iterable[Story]) -> dict[str, str]:
    """The Stories that no run may take up yet, each with the ids of the jobs in its way.

    In `folder` a Story works in the user's checkout, as a delivery does, and in `merge` it lands there.
    """
    own, inside = open_jobs(project), jobs_in(project.home, project.config().path)
    changes_checkout = bool(inside) and project.team().workspace in (
        WorkspaceKind.FOLDER,
        WorkspaceKind.MERGE,
    )
    held = {}
    for story in stories:
        jobs = [job for job in own if job.story == story.id]
        jobs = jobs or (inside if changes_checkout or story.kind == StoryKind.DELIVERY else [])
        if jobs and story.status in (Status.READY, Status.IN_PROGRESS):
            held[story.id] = job_ids(jobs)
    return held
