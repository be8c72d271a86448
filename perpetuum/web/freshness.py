"""Whether a page can have changed, told from file times alone, so that a watching tab costs little."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from perpetuum.errors import Unreadable
from perpetuum.files import Stamp, file_stamp
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.jobs import job_folder, open_jobs
from perpetuum.harness.runtime.records import run_folder, run_ids
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.stories.index import look_at_files

# Some things change with no file: "in 5 min", a limit that ends, a keeper that is killed.
_SECONDS_FRESH = 20


def version(home: Home, projects: Sequence[Project]) -> str:
    folders = [
        home.path,
        home.path / "projects",
        *(each for project in projects for each in _folders(project)),
    ]
    digest = hashlib.sha256(str(time.time() // _SECONDS_FRESH).encode())
    for folder in folders:
        digest.update(repr(list(_stamps(folder))).encode())
    for project in projects:
        with suppress(Unreadable, OSError):
            digest.update(msgspec.msgpack.encode(list(look_at_files(project).stamps.values())))
    return digest.hexdigest()[:16]


def _folders(project: Project) -> list[Path]:
    runs = [run_folder(project, run) for run in sorted({*run_ids(project)[:1], *read_state(project).runs})]
    folders = [project.folder, project.reports_folder, project.runtime, *runs]
    with suppress(Unreadable):
        folders += (job_folder(project, job.id) for job in open_jobs(project))
    return folders


def _stamps(folder: Path) -> Iterator[tuple[str, Stamp | None]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from ((entry.name, file_stamp(entry.path)) for entry in entries)
