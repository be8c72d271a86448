"""How a job stands now. The `exit` file that its script leaves is the truth, since managers forget."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from perpetuum.errors import Failed
from perpetuum.files import read_tail
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import JobRecord, JobState, job_folder, read_jobs
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.jobs.hosts import JobHost, ManagerStatus
from perpetuum.jobs.local import LAUNCHD, SYSTEMD, LaunchdJobs, SystemdJobs
from perpetuum.jobs.slurm import SlurmJobs

HOSTS: dict[str, JobHost] = {SYSTEMD: SystemdJobs(), LAUNCHD: LaunchdJobs(), JobPlace.SLURM: SlurmJobs()}
CANCELLED = "cancelled"  # the file by which we remember having asked for that. It holds the cause
BY_HUMAN = "human"
UNKNOWN = "unknown"
_LAUNCHING = timedelta(minutes=3)  # Until then, a manager may not have heard of a job that we have recorded.


def current_jobs(project: Project, ask: Collection[JobPlace] = (JobPlace.LOCAL,)) -> list[JobRecord]:
    """All of them, oldest first. Only the managers of the places in `ask` are asked. Nothing is written."""
    jobs = read_jobs(project)
    open_ones = [job for job in jobs if job.is_open]
    seen = dict(_manager_statuses(project, [job for job in open_ones if job.on in ask]))
    # The files are read last: a job that its manager has just forgotten has written them.
    now = datetime.now(UTC)
    return [judge_job(job, job_folder(project, job.id), seen, now) if job.is_open else job for job in jobs]


def judge_job(
    job: JobRecord, folder: Path, seen: Mapping[str, ManagerStatus | None], now: datetime
) -> JobRecord:
    """In `seen`, None says that its manager answered, and does not know it."""
    status = seen.get(job.id)
    job = replace(job, started_at=_time_of(folder / "started") or job.started_at)
    if job.id in seen and job.on is JobPlace.SLURM:
        job = replace(job, asked_at=now)
    words = read_tail(folder / "exit", limit=200).decode(errors="replace").split()
    gone = job.id in seen and not status and (job.launched or abs(now - job.created_at) > _LAUNCHING)
    if words and (end := _by_script(replace(job, ended_at=_time_of(folder / "exit")), words, status)):
        job = end
    elif status and status.state is JobState.SUCCEEDED and words:  # It was stopped, and took that well.
        job = replace(job, state=JobState.CANCELLED, cause="outside", detail="")
    elif status and status.state not in (JobState.QUEUED, JobState.RUNNING):
        job = replace(job, state=status.state, cause=status.cause, detail=status.detail)
    elif gone:
        job = replace(job, state=JobState.LOST, cause="lost", detail="")
    else:
        return _still_open(job, status)
    if (folder / CANCELLED).exists():
        cause = BY_HUMAN if read_tail(folder / CANCELLED, limit=20) == BY_HUMAN.encode() else ""
        job = replace(job, state=JobState.CANCELLED, cause=cause, detail="", exit_code=None)
    last_sign = _time_of(folder / "exit") or (job.state is JobState.LOST and _time_of(folder / "log"))
    return replace(job, ended_at=last_sign or now)


def _by_script(job: JobRecord, words: Sequence[str], status: ManagerStatus | None) -> JobRecord | None:
    """`exited N`, `stopped`, `timeout` or `killed`. Then systemd's result, and its own state."""
    how, job = words[0], replace(job, cause="", detail="")
    if how == "exited" and words[1:] and words[1].isdecimal():
        code = int(words[1])
        if status and status.cause in ("memory", "outside"):
            return None
        if code and "oom-kill" in words:
            return replace(job, state=JobState.FAILED, exit_code=code, cause="memory")
        if 128 < code < 160:
            return replace(job, state=JobState.FAILED, exit_code=code, cause="signal", detail=str(code - 128))
        state, cause = (JobState.FAILED, "exit") if code else (JobState.SUCCEEDED, "")
        return replace(job, state=state, exit_code=code, cause=cause)
    lasted = (job.ended_at or job.created_at) - job.created_at  # systemd also says so of a stop that is slow.
    if how == "timeout" or ("timeout" in words and lasted.total_seconds() >= job.timeout):
        return replace(job, state=JobState.FAILED, cause="timeout")
    if job.on is JobPlace.SLURM:
        return None  # Only Slurm can say what has stopped it.
    if not {"running", "degraded", "starting"} & {*words}:  # A shutdown or a logout has ended it.
        return replace(job, state=JobState.LOST, cause="lost")
    if how == "stopped":
        return replace(job, state=JobState.CANCELLED, cause="outside")
    return replace(job, state=JobState.FAILED, cause="memory" if "oom-kill" in words else "killed")


def _still_open(job: JobRecord, status: ManagerStatus | None) -> JobRecord:
    if status:
        job = replace(job, cause=status.cause, detail=status.detail)
    if job.started_at or (status and status.cause != UNKNOWN and status.state is JobState.RUNNING):
        job = replace(job, cause="", detail="") if job.cause == "pending" else job
        return replace(job, state=JobState.RUNNING)
    return job


def _manager_statuses(
    project: Project, jobs: Sequence[JobRecord]
) -> Iterator[tuple[str, ManagerStatus | None]]:
    for manager in {job.manager for job in jobs} & HOSTS.keys():
        own = [job for job in jobs if job.manager == manager]
        try:
            known = HOSTS[manager].look(own, project.runtime / "jobs")
        except Failed as error:  # One that does not answer says nothing about its jobs.
            known = {job.id: ManagerStatus(job.state, UNKNOWN, str(error)) for job in own}
        yield from ((job.id, known.get(job.id)) for job in own)


def _time_of(path: Path) -> datetime | None:
    with suppress(OSError):
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return None
