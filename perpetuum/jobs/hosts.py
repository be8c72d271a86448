"""What we ask of whatever holds a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from perpetuum.harness.runtime.jobs import JobRecord, JobState

STOP_SECONDS = 10  # from SIGTERM to SIGKILL


@dataclass(frozen=True)
class ManagerStatus:
    """A manager's word on a job that it knows."""

    state: JobState = JobState.RUNNING
    cause: str = ""
    detail: str = ""


class JobHost(Protocol):
    def launch(self, job: JobRecord, script: Path, options: Sequence[str]) -> str:
        """Have it run the script. Returns the number that it gave the job, if it gives any."""

    def look(self, jobs: Sequence[JobRecord], folder: Path) -> dict[str, ManagerStatus]:
        """By id, those that it still knows. `folder` holds theirs. It raises if it does not answer."""

    def stop(self, job: JobRecord, folder: Path) -> None:
        """Begin to end it."""
