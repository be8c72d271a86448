"""The Stories that cannot be taken up while jobs work where they would."""

from collections.abc import Iterable

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import job_ids, open_jobs
from perpetuum.harness.stories.story import Status, Story
from perpetuum.jobs.occupancy import jobs_in
from perpetuum.work.workspaces import kind_for


def held_by_jobs(project: Project, stories: Iterable[Story]) -> dict[str, str]:
    """Return each such Story's id, with the ids of the jobs in its way."""
    own, inside, team = open_jobs(project), jobs_in(project.home, project.config().path), project.team()
    held = {}
    for story in stories:
        jobs = [job for job in own if job.story == story.id]
        jobs = jobs or (inside if kind_for(team).changes_checkout else [])
        if jobs and story.status in (Status.READY, Status.IN_PROGRESS):
            held[story.id] = job_ids(jobs)
    return held
