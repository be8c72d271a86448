"""Seeing and cancelling jobs. An agent only reads files here: its keeper does the rest."""

import time
from codecs import getincrementaldecoder
from collections.abc import Collection, Iterator
from contextlib import suppress

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.formats.markdown import printable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.jobs import JobRecord, is_named, job_folder, job_ids, open_jobs, read_jobs
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.jobs.logs import PART_BYTES, Follower, last_output
from perpetuum.jobs.state import BY_HUMAN, current_jobs
from perpetuum.rights import agent_role, only_the_human
from perpetuum.run.activation import run_lock
from perpetuum.run.jobs import SLURM_POLL
from perpetuum.run.jobs.settling import EVERYWHERE, cancel_jobs, follow_slurm, settle_jobs, unwanted_jobs
from perpetuum.run.jobs.waking import settle_and_wake
from perpetuum.run.liveness import live_run
from perpetuum.timers.polls import wanted_polls

_LOOK_SECONDS = 5


def settled_jobs(project: Project) -> list[JobRecord]:
    """Return the jobs as they stand now, oldest first."""
    if not agent_role():
        settle_and_wake(project)
    return current_jobs(project, ())


def find_job(home: Home, project: str | None, wanted: str | None) -> tuple[Project, JobRecord]:
    """By its id or its number. In a project, also the newest of a name, or with none the newest of all."""
    projects = [home.project(project)] if project else home.projects_with_jobs()
    jobs = [(each, job) for each in projects for job in read_jobs(each)]
    word = (wanted or "").lower()
    named = [pair for pair in jobs if is_named(pair[1], word)]
    named = named or [pair for pair in jobs if project and word in ("", pair[1].name.lower())]
    if not named:
        missing = f"There is no job {wanted!r}" if wanted else f"{project} has no job"
        raise Refused(f"{missing}. See `perpetuum job list {project or 'PROJECT'}`.")
    return named[-1]


def job_output(project: Project, job: JobRecord, lines: int, *, follow: bool = False) -> Iterator[str]:
    """The last lines and, with `follow`, all that comes until the job has ended."""
    if follow:
        only_the_human("follow a job's log", "End your turn: the job's end wakes you.")
    folder = job_folder(project, job.id)
    follower, decoder = Follower(folder / "log"), getincrementaldecoder("utf-8")("replace")
    follower.read()
    if lines > 0 and (text := last_output(folder, lines, min(lines * 2000, 2 * PART_BYTES))):
        yield f"{text}\n"
    looked = 0.0
    while follow:
        if (folder / "exit").exists() or time.monotonic() > looked + _LOOK_SECONDS:
            looked = time.monotonic()
            follow = any(each.id == job.id and each.is_open for each in current_jobs(project))
        yield printable(decoder.decode(follower.read()))
        time.sleep(0.2 * follow)


def cancel_job(project: Project, id: str, *, force: bool = False) -> JobRecord:
    """One that has ended already stays as it is."""
    settle_jobs(project, ())
    _, job = find_job(project.home, project.id, id)
    if job.is_open:
        [job] = cancel_jobs(project, [job], force=force, cause=BY_HUMAN)
    settle_and_wake(project, ())
    return job


def cancel_unwanted(project: Project) -> None:
    """Those of Stories that are cancelled or done. What fails here, a keeper or a tick tries again."""
    if not agent_role():
        with suppress(PerpetuumError):
            settle_jobs(project, ())
            if jobs := unwanted_jobs(project):
                cancel_jobs(project, jobs)


def clear_dead_claim(project: Project) -> None:
    """A dead run's claim would keep its Story from hearing of its jobs until the next tick."""
    if not read_state(project).run or live_run(project) or all(job.heard for job in read_jobs(project)):
        return
    from perpetuum.run.recovery import clear_dead_runs

    with run_lock(project) as held:
        if held is not None:
            clear_dead_runs(project)


def poll_jobs(home: Home, ask: Collection[JobPlace] = EVERYWHERE) -> list[str]:
    """Returns warnings."""
    warnings = []
    for project in home.projects_with_jobs():
        try:
            clear_dead_claim(project)
            settle_and_wake(project, ask)
        except (PerpetuumError, OSError) as error:
            warnings.append(str(error))
    return warnings


def poll_slurm(home: Home) -> list[str]:
    warnings = poll_jobs(home)
    if SLURM_POLL in wanted_polls(home):
        follow_slurm(home)
    return warnings


def open_job_ids(project: Project) -> str:
    """The ids of its open jobs, for a command that leaves them running."""
    with suppress(PerpetuumError):
        return job_ids(job for job in current_jobs(project) if job.is_open)
    return ""


def require_no_jobs(project: Project) -> None:
    settle_jobs(project)
    if jobs := open_jobs(project):
        raise Refused(
            f"{project.id} has open jobs, which nothing would watch: {job_ids(jobs)}. "
            f"Wait for them, or run `perpetuum job cancel {jobs[0].id}`."
        )
