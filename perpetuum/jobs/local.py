"""Jobs on this machine: a transient systemd unit, or a launchd job. The latter has not run on a Mac."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path

from perpetuum.errors import Failed, Refused
from perpetuum.files import read_text, write_atomic
from perpetuum.harness.runtime.jobs import JobRecord
from perpetuum.jobs.hosts import STOP_SECONDS, ManagerStatus
from perpetuum.templates import UNITS, render
from perpetuum.timers.backend import call
from perpetuum.timers.launchd import Launchd, desktop_domain
from perpetuum.timers.systemd import Systemd, live_services

SYSTEMD, LAUNCHD = "systemd", "launchd"


def local_manager() -> str:
    if Systemd().answers():
        return SYSTEMD
    if Launchd().answers():
        return LAUNCHD
    raise Refused(
        "A local job needs systemd's user manager or launchd, and neither answers here. "
        "Without one, nothing would keep the job alive or notice its end."
    )


class SystemdJobs:
    def launch(self, job: JobRecord, script: Path, options: Sequence[str]) -> str:
        # systemd expands $ and % in a command line, so the script's path goes in a variable.
        properties = (
            f"RuntimeMaxSec={ceil(job.timeout)}",
            f"TimeoutStopSec={STOP_SECONDS}",
            "IgnoreSIGPIPE=no",  # Or a loop that writes into `head` would never end.
            "ExecStopPost=/bin/sh ${JOB} ended",
        )
        run_apart(
            job.unit,
            ["/bin/sh", "${JOB}"],
            f"--description=perpetuum: job {job.id} of {job.story}",
            f"--setenv=JOB={script}",
            *(f"--property={each}" for each in properties),
        )
        return ""

    def look(self, jobs: Sequence[JobRecord], folder: Path) -> dict[str, ManagerStatus]:
        live = live_services([f"{job.unit}.service" for job in jobs])
        return {job.id: ManagerStatus() for job in jobs if f"{job.unit}.service" in live}

    def stop(self, job: JobRecord, folder: Path) -> None:
        # Not waited for: the unit's last step takes the project's lock, which our caller may hold.
        if self.look([job], folder.parent):
            call("systemctl", "--user", "stop", "--no-block", f"{job.unit}.service", check=False)


def run_apart(unit: str, command: Sequence[str], *options: str) -> None:
    """In a unit of its own, which is forgotten when it ends, however it does."""
    path = os.pathsep.join(os.get_exec_path())
    usual = ("--quiet", "--collect", "--property=Type=exec", f"--setenv=PATH={path}")
    greedy = "--property=OOMPolicy=continue"  # Or one process that is killed for memory would end them all.
    call("systemd-run", "--user", f"--unit={unit}", *usual, greedy, *options, *command)


class LaunchdJobs:
    def launch(self, job: JobRecord, script: Path, options: Sequence[str]) -> str:
        # Not among the LaunchAgents, or it would run again at each login.
        plist = script.with_name("job.plist")
        write_atomic(plist, render_plist(job, script), mode=0o644)
        call("launchctl", "bootstrap", desktop_domain(), str(plist))
        return ""

    def look(self, jobs: Sequence[JobRecord], folder: Path) -> dict[str, ManagerStatus]:
        if not Launchd().answers():
            raise Failed("There is no desktop login.")
        # A job stays loaded after its script is killed.
        loaded = (job for job in jobs if not call("launchctl", "print", _target(job), check=False).returncode)
        return {job.id: ManagerStatus() for job in loaded if _signal(folder / job.id, 0)}

    def stop(self, job: JobRecord, folder: Path) -> None:
        if self.look([job], folder.parent):
            _signal(folder, signal.SIGTERM)  # launchd would signal the script alone.
        call("launchctl", "bootout", _target(job), check=False)


def render_plist(job: JobRecord, script: Path) -> str:
    values = {"job": job, "script": script, "path": os.pathsep.join(os.get_exec_path()), "stop": STOP_SECONDS}
    return render(UNITS / "job/plist.j2", values)


def _target(job: JobRecord) -> str:
    return f"{desktop_domain()}/{job.unit}"


def _signal(folder: Path, number: int) -> bool:
    """False if the script has started, and is gone."""
    try:
        with suppress(FileNotFoundError, ValueError):
            os.killpg(int(read_text(folder / "started")), number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
