"""Jobs on a Slurm cluster, whose nodes see the home and the working folder at the same paths."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from math import ceil
from pathlib import Path

from perpetuum.errors import Failed, Refused
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.jobs import JobRecord, JobState
from perpetuum.jobs.hosts import ManagerStatus
from perpetuum.timers.backend import call

_ENDS = {
    "COMPLETED": ManagerStatus(JobState.SUCCEEDED),
    "FAILED": ManagerStatus(JobState.FAILED, "slurm"),
    "OUT_OF_MEMORY": ManagerStatus(JobState.FAILED, "memory"),
    "TIMEOUT": ManagerStatus(JobState.FAILED, "slurm"),
    "DEADLINE": ManagerStatus(JobState.FAILED, "slurm"),
    "CANCELLED": ManagerStatus(JobState.CANCELLED, "outside"),
    **dict.fromkeys(("NODE_FAIL", "BOOT_FAIL", "PREEMPTED"), ManagerStatus(JobState.LOST, "slurm")),
}
_WAITING = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "RESV_DEL_HOLD")


def slurm_variables(home: Home, path: str = "") -> dict[str, str]:
    """What finds the cluster. It is kept with each job, since a timer and a shell may differ in it."""
    given = {**os.environ, **({"PATH": path} if path else {}), **home.environment()}
    found: dict[str, str] = {
        name: given[name] for name in ("PATH", "SLURM_CONF", "SLURM_CONF_SERVER") if name in given
    }
    if not shutil.which("sbatch", path=found.get("PATH")):
        raise Refused("A Slurm job needs `sbatch`, which is not on PATH here.")
    return found


def sbatch_options(timeout: timedelta, options: Sequence[str]) -> list[str]:
    """The last of two equal options wins, so the user's `--time` replaces ours."""
    return [f"--time={ceil(timeout.total_seconds() / 60)}", *options]


class SlurmJobs:
    def launch(self, job: JobRecord, script: Path, options: Sequence[str]) -> str:
        ours = (f"--job-name={job.unit}", f"--chdir={script.parent}", "--output=stderr", "--error=stderr")
        try:
            said = ask_slurm(
                job.slurm_variables,
                "sbatch",
                *sbatch_options(timedelta(seconds=job.timeout), options),
                *ours,
                *("--parsable", "--export=NONE", "--no-requeue"),
                f"--wrap=exec /bin/sh {shlex.quote(str(script))}",
            )
        except Failed as error:
            if "timed out" in str(error) or "did not answer" in str(error):  # It may have been taken.
                with suppress(Failed):
                    self.stop(job, script.parent)
            raise
        found = re.findall(r"(?m)^\d+(?:;\S+)?$", said)
        return found[-1] if found else ""

    def look(self, jobs: Sequence[JobRecord], folder: Path) -> dict[str, ManagerStatus]:
        """One question for each cluster. By name: `squeue -j` fails alike for forgotten and for down."""
        rows, names = [], ",".join(job.unit for job in jobs)
        asked = ("--all", "--noheader", "--states=all", "--format=%j|%T|%r", f"--name={names}")
        for job in {(*job.slurm_variables.items(), *_cluster(job)): job for job in jobs}.values():
            said = ask_slurm(job.slurm_variables, "squeue", *_mine(job), *asked)
            rows += [line.strip().split("|", 2) for line in said.splitlines() if line.count("|") >= 2]
        known = {name: _manager_status(state, reason) for name, state, reason in rows}
        found = {job.id: known.get(job.unit) or _accounted(job) for job in jobs}
        return {id: status for id, status in found.items() if status}

    def stop(self, job: JobRecord, folder: Path) -> None:
        ask_slurm(job.slurm_variables, "scancel", *_mine(job), f"--name={job.unit}")


def ask_slurm(variables: Mapping[str, str], program: str, *arguments: str) -> str:
    """Only with these variables: a shell's SQUEUE_PARTITION or the like would hide a job."""
    kept = {name: os.environ[name] for name in ("HOME", "USER", "LOGNAME") if name in os.environ}
    done = call(program, *arguments, check=False, environment=kept | dict(variables))
    if done.returncode:
        said = " ".join(done.stderr.split() or done.stdout.split())[:300] or f"exit {done.returncode}"
        raise Failed(said if said.startswith(program) else f"{program}: {said}")
    return done.stdout


def _accounted(job: JobRecord) -> ManagerStatus | None:
    """Return how a job ended that the controller has forgotten, if the cluster keeps accounts."""
    if not (number := job.slurm_id.partition(";")[0]):
        return None
    asked = ("--allocations", "--noheader", "--parsable2", "--format=JobName,State", f"--jobs={number}")
    with suppress(Failed):
        said = ask_slurm(job.slurm_variables, "sacct", *_mine(job), *asked)
        for state in re.findall(rf"(?m)^{re.escape(job.unit)}\|(\w+)", said):  # Numbers are used again.
            if state in _ENDS:
                return _manager_status(state, "None")
    return None


def _cluster(job: JobRecord) -> list[str]:
    name = job.slurm_id.partition(";")[2]
    return [f"--clusters={name}"] if name else []


def _mine(job: JobRecord) -> list[str]:
    return [f"--user={os.getuid()}", *_cluster(job)]


def _manager_status(state: str, reason: str) -> ManagerStatus:
    if state in _WAITING:
        return ManagerStatus(JobState.QUEUED, *(("pending", reason) if reason != "None" else ()))
    if end := _ENDS.get(state):
        return ManagerStatus(end.state, end.cause, state if reason == "None" else f"{state}, {reason}")
    return ManagerStatus()
