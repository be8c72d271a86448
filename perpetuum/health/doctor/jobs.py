"""Whether a project's jobs could start, and whether those that are open get anywhere."""

from collections.abc import Iterator

from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Project
from perpetuum.harness.team.jobs import JobPlace, JobSettings
from perpetuum.harness.team.settings import Team
from perpetuum.health.doctor.repository import note
from perpetuum.jobs.launching import place_for
from perpetuum.jobs.local import local_manager
from perpetuum.jobs.slurm import ask_slurm, sbatch_options, slurm_variables
from perpetuum.jobs.state import current_jobs
from perpetuum.jobs.wording import describe_job
from perpetuum.problem import Problem


def job_problems(project: Project, team: Team, path: str) -> Iterator[Problem]:
    """A project whose team.md says nothing of jobs hears only of those that it has. `path` is the timers'."""
    settings = team.jobs
    if settings != JobSettings() and settings.max:
        # `on` that was left out allows Slurm, and asks for it only with options.
        places = settings.on if settings.on != JobSettings.on or settings.sbatch else settings.on[:1]
        for place in places:
            try:
                if place_for(team, place) is JobPlace.LOCAL:
                    local_manager()
                else:
                    options = sbatch_options(settings.timeout, settings.sbatch)
                    variables = slurm_variables(project.home, path)
                    ask_slurm(variables, "sbatch", *options, "--test-only", "--wrap=true")
            except PerpetuumError as error:
                fix = f"Mend that, or change `jobs` in {project.team_path}."
                yield Problem(f"No {place} job could start. {error}", fix, project.id)
    try:
        jobs = current_jobs(project, tuple(JobPlace))
    except PerpetuumError as error:
        yield Problem(str(error), "No Story starts until that is done.", project.id)
        return
    for job in (job for job in jobs if job.is_open and job.cause):
        fix = f"If it will not get on, run `perpetuum job cancel {job.id}`."
        yield note(project, f"{job.story} waits for the job {describe_job(job)}.", fix)
