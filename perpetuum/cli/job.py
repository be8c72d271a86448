"""Jobs that outlive a run."""

import sys

from perpetuum.cli.output import print_json, print_table, progress
from perpetuum.cli.parsing.options import arg, json_flag, project_arg, together
from perpetuum.cli.parsing.short_forms import implied_project, own_project
from perpetuum.cli.speech import LANGUAGE, named, say, spoken
from perpetuum.commands.jobs import cancel_job, clear_dead_claim, find_job, job_output, settled_jobs
from perpetuum.errors import Refused
from perpetuum.formats.durations import describe_duration
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.jobs import JobRecord
from perpetuum.jobs.listing import listed_job
from perpetuum.jobs.state import current_jobs
from perpetuum.jobs.wording import describe_job
from perpetuum.rights import agent_role, only_the_human
from perpetuum.run.jobs.settling import HERE
from perpetuum.run.jobs.waking import settle_and_wake
from perpetuum.run.requests import submit
from perpetuum.run.rules.commands import CancelJob

_job_args = together(
    arg("project", metavar="PROJECT", nargs="?", help="the project's id, which a job's id does not need"),
    arg("job", metavar="JOB", nargs="?", help="the job's id or name"),
)


@project_arg
@json_flag
def list_jobs(project: Project, *, json: bool = False) -> None:
    """List a project's jobs, oldest first.

    Example:
      perpetuum job list shop --json
    """
    listed = [listed_job(project, job, "en" if json else LANGUAGE.get()) for job in settled_jobs(project)]
    if json:
        print_json(listed)
    elif listed:
        rows = []
        for job in listed:
            length = describe_duration(job.length) if job.started_at else ""
            rows.append((job.id, job.story, job.name, job.on, named(job.state), length, job.reason))
        print_table(("JOB", "STORY", "NAME", "ON", "STATE", "TIME", "NOTE"), rows)
    else:
        say(f"{project.id} has no jobs. Agents start them for work that outlasts a run.")


@_job_args
@arg("-f", "--follow", help="go on until the job ends")
@arg("-n", "--lines", type=int, help="how many lines to begin with (default: 100)")
def logs(project: str | None, job: str | None, *, follow: bool = False, lines: int = 100) -> None:
    """Show a job's output. Without JOB, that of the project's newest.

    Example:
      perpetuum job logs shop J-3 -f
    """
    found, record = _find(project, job)
    for text in job_output(found, record, lines, follow=follow):
        print(text, end="", flush=True)
    jobs = current_jobs(found, ()) if agent_role() else current_jobs(found)
    print(*(describe_job(each, LANGUAGE.get()) for each in jobs if each.id == record.id), file=sys.stderr)


@_job_args
@arg("--force", help="count it as ended even if its manager does not answer")
def cancel(project: str | None, job: str | None, *, force: bool = False) -> None:
    """End a job. A Story that waited for it alone becomes ready.

    Example:
      perpetuum job cancel shop J-3
    """
    if force:
        only_the_human("cancel a job by force", "Leave out --force.")
    if agent_role() and project:
        print(submit(CancelJob(job or project), project if job else None))
        return
    found, record = _find(project, job, newest=False)
    with progress(f"Cancelling {record.id}"):
        record = cancel_job(found, record.id, force=force)
    print(describe_job(record, LANGUAGE.get()) + spoken(". It has been told to stop.") * record.is_open)


@project_arg
def settle(project: Project) -> None:
    """For a job's unit, as it ends: record that, and wake its Story.

    Example:
      perpetuum job settle shop
    """
    clear_dead_claim(project)
    for line in settle_and_wake(project, HERE):
        print(line)


def _find(project: str | None, job: str | None, *, newest: bool = True) -> tuple[Project, JobRecord]:
    """A single word is a project if there is one of that name, and else a job."""
    home, own = Home.current(), own_project()
    if project and not job and project.lower() not in map(str.lower, [own] if own else home.project_ids()):
        project, job = None, project
    if not project and not job:
        project = implied_project(home)
    if not job and not (newest and (project or own)):
        raise Refused(f"Name the job. `perpetuum job list {project or own or 'PROJECT'}` has their ids.")
    return find_job(home, project or own, job)
