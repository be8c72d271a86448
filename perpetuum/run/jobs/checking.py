"""An activation's look at the jobs."""

from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.runtime.log import say


def look_at_jobs(project: Project, *, slurm: bool = False) -> None:
    """For an activation, which loads little for this unless a job is unsettled. A fault only warns."""
    if not project.jobs_path.exists():
        return
    try:
        if all(job.heard for job in read_jobs(project)):
            return
        from perpetuum.run.jobs.settling import HERE, places_to_ask, settle_jobs

        for line in settle_jobs(project, places_to_ask(project) if slurm else HERE):
            say(project, line, keep=False)
    except PerpetuumError as error:
        say(project, f"warning: {error}")
