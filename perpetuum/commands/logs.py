"""Reading the account of a project's runs. It is the same file under every manager, and under none."""

import time
from collections.abc import Iterator

from perpetuum.files import MIB
from perpetuum.harness.home import Project
from perpetuum.jobs.logs import Follower


def read_log(project: Project, count: int, *, follow: bool = False) -> Iterator[str]:
    """The last lines and, with `follow`, each new one without end."""
    log = Follower(project.runtime / "run.log", whole_lines=True)
    lines = log.read(2 * MIB).decode(errors="replace").splitlines()
    yield from lines[max(len(lines) - count, 0) :]
    while follow:
        time.sleep(0.2)
        yield from log.read(2 * MIB).decode(errors="replace").splitlines()
