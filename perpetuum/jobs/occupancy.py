"""The folders in which jobs work, which nothing of ours may change."""

from contextlib import suppress
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import same_file
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.jobs import JobRecord, job_ids, open_jobs
from perpetuum.sandbox.checkouts import repository_of


def jobs_in(home: Home, folder: Path) -> list[JobRecord]:
    """The open jobs that work in this folder's checkout. Several projects may share one."""
    jobs = []
    for project in home.projects_with_jobs():
        with suppress(Unreadable):  # That project's own fault, which it names.
            jobs += open_jobs(project)
    if not jobs or not folder.is_dir():
        return []
    checkout = repository_of(folder.resolve())[0]
    return [job for job in jobs if same_file(Path(job.checkout), checkout)]


def require_vacant(home: Home, folder: Path) -> None:
    if jobs := jobs_in(home, folder):
        raise Refused(
            f"That would change {folder} under the jobs that work there: {job_ids(jobs)}. "
            f"Try again when they have ended, or run `perpetuum job cancel {jobs[0].id}`."
        )
