"""runtime/jobs.json: a project's jobs. Each also has a folder in runtime/jobs/, with its log and its end."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any

from perpetuum.harness.home import Project
from perpetuum.harness.team.jobs import JobPlace


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    LOST = "lost"


@dataclass(frozen=True)
class JobRecord:
    id: str
    story: str
    name: str
    command: tuple[str, ...]
    manager: str  # systemd, launchd or slurm
    unit: str  # its name there, which no other job has
    folder: str  # where it works
    checkout: str  # the top of that folder's checkout
    timeout: float  # seconds
    created_at: datetime
    run: str = ""
    agent: str = ""
    state: JobState = JobState.QUEUED
    launched: bool = False
    started_at: datetime | None = None
    ended_at: datetime | None = None
    exit_code: int | None = None
    cause: str = ""  # of its state, as a key of the causes in jobs/wording.py
    detail: str = ""  # the manager's own words
    heard: bool = False  # its end has reached its Story or its agents
    slurm_id: str = ""
    slurm_variables: dict[str, str] = field(default_factory=dict, hash=False)  # to reach the same cluster
    asked_at: datetime | None = None  # when Slurm was last asked

    @property
    def is_open(self) -> bool:
        return self.state in (JobState.QUEUED, JobState.RUNNING)

    @property
    def on(self) -> JobPlace:
        return JobPlace.SLURM if self.manager == JobPlace.SLURM else JobPlace.LOCAL

    @property
    def command_line(self) -> str:
        return self.command[0] if len(self.command) == 1 else shlex.join(self.command)

    def duration(self, now: datetime) -> timedelta | None:
        """None if it has not started."""
        return max((self.ended_at or now) - self.started_at, timedelta()) if self.started_at else None


def job_folder(project: Project, id: str) -> Path:
    return project.runtime / "jobs" / id


def read_jobs(project: Project) -> list[JobRecord]:
    """Oldest first."""
    advice = "Restore it, or end any job that still runs and delete it."
    return project.load(project.jobs_path, list[JobRecord], list[JobRecord](), advice=advice)


def open_jobs(project: Project, story: str | None = None) -> list[JobRecord]:
    return [job for job in read_jobs(project) if job.is_open and story in (None, job.story)]


def is_named(job: JobRecord, word: str) -> bool:
    """By its id or its number."""
    return job.id.lower() in (word.lower(), f"j-{word}")


def id_of(project: Project, word: str) -> str:
    """Of the job with that id or number, or else the newest of that name. With none, the word itself."""
    jobs = read_jobs(project)
    named = [job for job in jobs if is_named(job, word)]
    named = named or [job for job in jobs if job.name.lower() == word.lower()]
    return named[-1].id if named else word


def write_jobs(project: Project, jobs: Iterable[JobRecord]) -> None:
    project.store(project.jobs_path, list(jobs))


def change_job(project: Project, id: str, **changes: Any) -> None:
    with project.changing():
        write_jobs(project, (replace(job, **changes) if job.id == id else job for job in read_jobs(project)))


def job_ids(jobs: Iterable[JobRecord]) -> str:
    return ", ".join(job.id for job in jobs)
