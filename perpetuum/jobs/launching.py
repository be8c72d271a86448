"""Starting a job: its bounds, its record, its scripts, and then its manager."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from math import ceil
from pathlib import Path

from perpetuum.agents.environment import agent_environment
from perpetuum.agents.launcher import LONGEST_TEXT, write_launcher, write_shim
from perpetuum.errors import Refused
from perpetuum.files import locked, write_atomic
from perpetuum.formats.durations import describe_duration, parse_duration
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.formats.values import parse_choice
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import (
    JobRecord,
    JobState,
    change_job,
    job_folder,
    job_ids,
    open_jobs,
    read_jobs,
    write_jobs,
)
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.harness.team.settings import Team
from perpetuum.jobs.hosts import STOP_SECONDS
from perpetuum.jobs.local import LAUNCHD, local_manager
from perpetuum.jobs.logs import PART_BYTES
from perpetuum.jobs.slurm import slurm_variables
from perpetuum.jobs.state import HOSTS
from perpetuum.sandbox.building import confine
from perpetuum.secrecy.known import known_secrets
from perpetuum.secrecy.masking import refuse_masked
from perpetuum.templates import UNITS, render
from perpetuum.timers.awake import awake_commands
from perpetuum.timers.launchd import desktop_domain

KEPT_JOBS = 50
# They name things of this machine, which a node lacks.
_NOT_FOR_NODES = ("TMPDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK")


@dataclass(frozen=True)
class JobOrder:
    """What an agent asks for, and where it works. Empty texts stand for team.md's defaults."""

    story: str
    command: tuple[str, ...]
    folder: Path
    checkout: Path
    variables: Mapping[str, str]
    name: str
    timeout: str
    on: str
    run: str
    agent: str
    confines_itself: bool  # a program of ours, and no agent's command


def launch_job(project: Project, team: Team, order: JobOrder) -> JobRecord:
    """If it cannot start, no trace of it stays."""
    place, timeout = place_for(team, order.on), _timeout(team, order.timeout)
    _require_room(project, team)
    refuse_masked(" ".join(order.command))
    environment = agent_environment({"PYTHONUNBUFFERED": "1", **order.variables})
    command = _command(order, environment["PATH"], place)
    slurm = place is JobPlace.SLURM
    if not slurm and not order.confines_itself:
        command = confine(project, team, order.folder, command, environment)
    draft = JobRecord(
        id="",
        story=order.story,
        name=clipped(one_line(order.name), 80),
        command=order.command,
        manager=place.value if slurm else local_manager(),
        unit="",
        folder=str(order.folder),
        checkout=str(order.checkout),
        timeout=timeout.total_seconds(),
        created_at=datetime.now(UTC),
        run=order.run,
        agent=order.agent,
        slurm_variables=slurm_variables(project.home) if slurm else {},
    )
    job = _record(project, draft)
    try:
        script = write_scripts(project, job, command, environment)
        number = HOSTS[job.manager].launch(job, script, team.jobs.sbatch)
    except Exception:
        _forget(project, [job.id])
        raise
    change_job(project, job.id, launched=True, slurm_id=number)
    return replace(job, launched=True, slurm_id=number, state=JobState.QUEUED if slurm else JobState.RUNNING)


def place_for(team: Team, wanted: str = "") -> JobPlace:
    allowed = team.jobs.on
    if (place := parse_choice(wanted, JobPlace) if wanted else allowed[0]) not in allowed:
        raise Refused(f"`jobs.on` in team.md allows only {', '.join(allowed)}. Leave out --on.")
    if place is JobPlace.SLURM and team.confined and place not in team.jobs.unconfined:
        raise Refused(
            "Slurm would run it outside the sandbox of `permissions: confined`. "
            "Only the human can allow that, with `jobs: {unconfined: slurm}` in team.md."
        )
    return place


def write_scripts(
    project: Project, job: JobRecord, command: Sequence[str], environment: Mapping[str, str]
) -> Path:
    """Returns the one for the manager."""
    folder, variables = job_folder(project, job.id), dict(environment)
    write_shim(folder / "bin")
    variables |= {"PERPETUUM_JOB": job.id, "PATH": f"{folder / 'bin'}{os.pathsep}{variables['PATH']}"}
    if job.on is JobPlace.SLURM:
        variables = {name: value for name, value in variables.items() if name not in _NOT_FOR_NODES}
        variables["SLURM_EXPORT_ENV"] = "ALL"  # Or `srun` would hand none of them on.
    settle = [sys.executable, "-P", "-m", "perpetuum", "--home", str(project.home.path), "job", "settle"]
    masking = [sys.executable, "-P", "-m", "perpetuum.secrecy.log_filter"]
    values = {
        "manager": job.manager,
        "folder": str(folder),
        "launcher": write_launcher(folder / "command.sh", Path(job.folder), command, variables),
        "settle": [*settle, project.id],
        "filter": [*masking, str(project.home.path), project.id] if known_secrets(project) else [],
        "awake": awake_commands(f"the job {job.id} of {project.id}") if job.on is JobPlace.LOCAL else [],
        "target": f"{desktop_domain()}/{job.unit}" if job.manager == LAUNCHD else "",
        "timeout": ceil(job.timeout),
        "stop": STOP_SECONDS,
        "part": PART_BYTES,
    }
    text = render(UNITS / "job/job.sh.j2", values, quote=shlex.quote, words=shlex.join)
    write_atomic(folder / "job.sh", text)
    return folder / "job.sh"


def _timeout(team: Team, wanted: str) -> timedelta:
    most = team.jobs.timeout
    if not (length := parse_duration(wanted) if wanted else most):
        raise Refused("A job's --timeout must be longer than 0, as in 3h.")
    if length > most:
        raise Refused(
            f"`jobs.timeout` in team.md allows a job {describe_duration(most)} at most. "
            "Split the work, or report that the human must raise it."
        )
    return length


def _require_room(project: Project, team: Team) -> None:
    if not team.jobs.max:
        raise Refused("team.md allows no jobs: `jobs.max` is 0. Report it if the work needs one.")
    jobs = open_jobs(project)
    if len(jobs) >= team.jobs.max:
        whose = ", ".join(dict.fromkeys(job.story for job in jobs))
        raise Refused(
            f"`jobs.max` in team.md allows {team.jobs.max} at once, and these are open: {job_ids(jobs)}, "
            f"of {whose}. If any is yours, end your turn: its end wakes you. "
            "Otherwise report with --blocked, so that the Story waits."
        )


def _command(order: JobOrder, path: str, place: JobPlace) -> list[str]:
    """One word that is a whole command line goes to a shell, and leading assignments to `env`."""
    words = list(order.command)
    if not words or not words[0].strip():
        raise Refused("Name the command after `--`, as in `perpetuum job start -- python train.py`.")
    if len(" ".join(words).encode(errors="replace")) > LONGEST_TEXT:
        raise Refused("That command is too long. Put it into a script, and start that.")
    if len(words) == 1 and re.search(r"[\s;|&<>$]", words[0]) and not os.path.isfile(order.folder / words[0]):  # noqa: PTH113 (Path's raises for a long name)
        # Agents write for bash, as in `source .venv/bin/activate && …`.
        return [shutil.which("/bin/bash") or "/bin/sh", "-c", words[0]]
    if re.match(r"\w+=", words[0]):
        return ["env", *words]
    program = str(order.folder / words[0]) if "/" in words[0] else words[0]
    if place is JobPlace.LOCAL and not shutil.which(program, path=path):  # A node may have other programs.
        raise Refused(
            f"{words[0]!r} is no program that can run. A job starts in {order.folder}, with the PATH that "
            "you were started with. Give a path from there, make it executable, or use `sh -c '…'`."
        )
    return words


def _record(project: Project, draft: JobRecord) -> JobRecord:
    """Before the manager hears of it, so that no job exists that we do not know."""
    with locked(project.home.path / "jobs.lock"), project.changing():
        # Counted over all projects, so that an id alone names a job.
        ids = [path.name for path in project.home.projects_folder.glob("*/runtime/jobs/J-*")]
        ids += [job.id for job in read_jobs(project)]
        number = 1 + max((int(id[2:]) for id in ids if id[2:].isdecimal()), default=0)
        unit = f"perpetuum-job-{number}-{os.urandom(3).hex()}"  # Another home counts from 1 too.
        job = replace(draft, id=f"J-{number}", unit=unit)
        job_folder(project, job.id).mkdir(parents=True)
        write_jobs(project, [*read_jobs(project), job])
    _forget(project, [each.id for each in read_jobs(project) if each.heard][:-KEPT_JOBS])
    return job


def _forget(project: Project, ids: Sequence[str]) -> None:
    with project.changing():
        write_jobs(project, (job for job in read_jobs(project) if job.id not in ids))
    for id in ids:
        shutil.rmtree(job_folder(project, id), ignore_errors=True)
