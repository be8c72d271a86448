"""A job as `--json` gives it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import JobRecord, JobState, job_folder
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.jobs.logs import last_output
from perpetuum.jobs.state import UNKNOWN, current_jobs
from perpetuum.jobs.wording import describe_job, job_cause, job_title


@dataclass(frozen=True)
class ListedJob:
    id: str
    story: str
    state: JobState
    name: str
    command_line: str
    on: JobPlace
    unit: str
    slurm_id: str | None
    folder: str
    log: Path
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    seconds: float | None
    exit_code: int | None
    reason: str
    unknown: bool  # its manager does not answer, so `state` is the last that was known
    summary: str
    last_line: str

    @property
    def is_open(self) -> bool:
        return self.ended_at is None

    @property
    def length(self) -> timedelta:
        return timedelta(seconds=self.seconds or 0)


def listed_jobs(
    project: Project, language: str = "en", wanted: Callable[[JobRecord], bool] = lambda _: True
) -> list[ListedJob]:
    """Oldest first. Slurm is not asked, so its jobs stand as their files and the last poll have it."""
    return [listed_job(project, job, language) for job in current_jobs(project) if wanted(job)]


def listed_job(project: Project, job: JobRecord, language: str = "en") -> ListedJob:
    folder, length = job_folder(project, job.id), job.duration(datetime.now(UTC))
    return ListedJob(
        id=job.id,
        story=job.story,
        state=job.state,
        name=job_title(job),
        command_line=job.command_line,
        on=job.on,
        unit=job.unit,
        slurm_id=job.slurm_id.partition(";")[0] or None,
        folder=job.folder,
        log=folder / "log",
        created_at=job.created_at,
        started_at=job.started_at,
        ended_at=job.ended_at,
        seconds=None if length is None else round(length.total_seconds(), 1),
        exit_code=job.exit_code,
        reason=job_cause(job, language),
        unknown=job.cause == UNKNOWN,
        summary=describe_job(job, language),
        last_line=last_output(folder, 1, 200),
    )
