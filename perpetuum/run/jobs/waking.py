"""`wake_on_job`: the run that follows a Story's last job at once. It passes the gate as a tick does."""

import os
import sys
import time
from collections.abc import Collection
from contextlib import suppress

from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.jobs.local import run_apart
from perpetuum.run.jobs.settling import EVERYWHERE, settle_jobs
from perpetuum.run.liveness import live_run
from perpetuum.run.slots import start_activation
from perpetuum.timers.installation import is_recorded, read_installation
from perpetuum.timers.systemd import Systemd

_PATIENCE_SECONDS = 6


def settle_and_wake(project: Project, ask: Collection[JobPlace] = EVERYWHERE) -> list[str]:
    """For whoever is no activation. Returns what it has written to the log."""
    lines = settle_jobs(project, ask)
    deadline, again = time.monotonic() + _PATIENCE_SECONDS, 0.0
    # No manager starts a service that is running, and an activation may have looked just before us.
    while _is_owed_a_run(project) and time.monotonic() < deadline:
        if time.monotonic() > again:
            again = time.monotonic() + _PATIENCE_SECONDS / 2
            if not _start(project):
                break
        time.sleep(0.1)
    return lines


def _is_owed_a_run(project: Project) -> bool:
    """A live run's activation looks by itself, when that run has ended."""
    installation = read_installation(project.home)
    if not read_state(project).wakes or live_run(project) or (installation and installation.stopped):
        return False
    with suppress(PerpetuumError):
        return read_schedule(project).wake_on_job and not project.removed_path.exists()
    return False


def _start(project: Project) -> bool:
    if is_recorded(project.home) or not Systemd().answers():
        return start_activation(project, or_detached=False)
    # With no unit to start, a child of ours would be ended with the job's.
    command = [sys.executable, "-P", "-m", "perpetuum", "activate", project.id]
    options = (f"--setenv=PERPETUUM_HOME={project.home.path}", "--property=KillMode=mixed")
    run_apart(f"perpetuum-wake-{os.urandom(3).hex()}", command, *options)
    return True
