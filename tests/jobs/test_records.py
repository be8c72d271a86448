"""team.md's bounds, what a job's files and its manager's word amount to, and the launchd job."""

import plistlib
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from perpetuum.errors import Refused, Unreadable
from perpetuum.harness.runtime.jobs import JobRecord, JobState, job_folder
from perpetuum.harness.team.settings import edited_team_text, read_team
from perpetuum.jobs.hosts import ManagerStatus
from perpetuum.jobs.launching import place_for, write_scripts
from perpetuum.jobs.local import render_plist
from perpetuum.jobs.logs import last_output
from perpetuum.jobs.state import judge_job
from tests.jobs.rig import leave_jobs, shop_for_jobs, states

NOW = datetime.now(UTC)
JOB = JobRecord(
    "J-1", "S-1", "", ("train",), "systemd", "perpetuum-job-1-ab", "/", "/", 3600, NOW, launched=True
)


def team(text):
    return read_team(Path("team.md"), f"---\n{text}\n---\n")


@pytest.mark.parametrize(
    "text",
    [
        "jobs: {on: slurm, sbatch: -p gpu --gres=gpu:1}",
        "jobs:\n  On: Slurm\n  sbatch: [-p gpu, '--gres=gpu:1']",
        "jobs:\n  'on': [slurm]\n  sbatch:\n    - -p\n    - gpu\n    - --gres=gpu:1",
    ],
)
def test_jobs_are_bounded_as_people_type_it_and_stay_so_after_an_edit(text):
    text += "\npermissions: guarded"
    edited = edited_team_text(Path("team.md"), f"---\n{text}\n---\n", {"max_rounds": 3})
    for found in (team(text), read_team(Path("team.md"), edited)):
        assert (place_for(found), found.jobs.sbatch) == ("slurm", ("-p", "gpu", "--gres=gpu:1"))
        assert not found.warnings
    with pytest.raises(Refused, match="allows only slurm"):
        place_for(found, "local")


def test_sbatch_options_may_be_a_mapping():
    found = team("jobs: {sbatch: {partition: gpu, cpus_per_task: 4, time: 1:30:00, exclusive: true}}").jobs
    assert found.sbatch == ("--partition=gpu", "--cpus-per-task=4", "--time=1:30:00", "--exclusive")
    assert team("jobs: {sbatch: {nodes: 1, nice: 0}}").jobs.sbatch == ("--nodes=1", "--nice=0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("on: cloud", "jobs.on"),
        ("timeout: 12", "with a unit"),
        ("max: -1", "jobs.max"),
        ("sbatch: --array=1-9", "leave out --array"),
        ("sbatch: sbatch -p gpu", "'sbatch' is no option"),
        ("unconfined: local", "only slurm"),
    ],
)
def test_a_bad_bound_is_named(text, cause):
    with pytest.raises(Unreadable, match=cause):
        team(f"jobs: {{{text}}}")


def test_slurm_is_refused_under_confined_unless_it_is_named():
    for jobs, wanted in (("{}", "slurm"), ("{on: slurm}", "")):
        with pytest.raises(Refused, match="unconfined: slurm"):
            place_for(team(f"permissions: confined\njobs: {jobs}"), wanted)
    assert place_for(team("permissions: confined\njobs: {on: slurm, unconfined: slurm}")) == "slurm"


NOT_ASKED, FORGOTTEN, DOWN = {}, {"J-1": None}, {"J-1": ManagerStatus(JobState.QUEUED, "unknown", "down")}


@pytest.mark.parametrize(
    ("manager", "exit", "seen", "state", "cause"),
    [
        ("systemd", "exited 0 success running", FORGOTTEN, "succeeded", ""),
        ("systemd", "exited 0 success stopping", NOT_ASKED, "succeeded", ""),
        ("systemd", "exited 137 oom-kill running", NOT_ASKED, "failed", "memory"),
        ("systemd", "stopped success running", NOT_ASKED, "cancelled", "outside"),
        ("systemd", "stopped success stopping", NOT_ASKED, "lost", "lost"),
        ("systemd", "killed signal", NOT_ASKED, "lost", "lost"),
        ("systemd", "killed signal degraded", NOT_ASKED, "failed", "killed"),
        ("systemd", None, FORGOTTEN, "lost", "lost"),
        ("systemd", "", FORGOTTEN, "lost", "lost"),
        ("systemd", None, DOWN, "queued", "unknown"),
        ("launchd", "stopped", NOT_ASKED, "lost", "lost"),
        ("slurm", "exited 0", DOWN, "succeeded", ""),
        ("slurm", "timeout", NOT_ASKED, "failed", "timeout"),
        ("slurm", "stopped", NOT_ASKED, "queued", ""),
        ("slurm", "stopped", DOWN, "queued", "unknown"),
        ("slurm", "stopped", FORGOTTEN, "lost", "lost"),
        ("slurm", "stopped", {"J-1": ManagerStatus(JobState.SUCCEEDED)}, "cancelled", "outside"),
        ("slurm", None, {"J-1": ManagerStatus(JobState.SUCCEEDED)}, "succeeded", ""),
    ],
)
def test_what_a_job_has_come_to(tmp_path, manager, exit, seen, state, cause):
    if exit is not None:
        (tmp_path / "exit").write_text(exit)
    judged = judge_job(replace(JOB, manager=manager), tmp_path, seen, NOW)
    assert (judged.state, judged.cause, judged.is_open) == (state, cause, judged.ended_at is None)


def test_a_job_that_is_just_being_launched_is_not_lost(tmp_path):
    job = replace(JOB, launched=False)
    assert judge_job(job, tmp_path, FORGOTTEN, NOW).is_open
    assert judge_job(job, tmp_path, FORGOTTEN, NOW + timedelta(minutes=5)).state == "lost"


def test_output_is_shown_as_a_terminal_would_leave_it(tmp_path):
    (tmp_path / "log.1").write_bytes(b"one\ntw")
    (tmp_path / "log").write_bytes(
        b"o\r\n\x1b[31m10%\r\x1b]0;title\x07\x1b[38:5:1m100%\x1b(B\x1b[m \xff\r\n\n"
    )
    assert last_output(tmp_path) == "one\ntwo\n100% \ufffd"


def test_with_no_manager_a_job_is_refused_and_leaves_nothing(repo):
    shop = shop_for_jobs(repo)
    shop.add_story()
    _, [reply] = leave_jobs(shop, "sleep 1000")
    assert reply.status == 2 and "neither answers here" in reply.text and not states(shop)


def test_the_launchd_job_runs_once_and_its_script_keeps_the_timeout_itself(repo):
    """The script runs here with a process group of its own, as launchd would give it."""
    project = shop_for_jobs(repo).project
    job = replace(JOB, manager="launchd", folder=str(repo), timeout=1)
    script = write_scripts(project, job, ["sh", "-c", "echo begun; sleep 1000"], {"PATH": "/usr/bin:/bin"})
    plist = plistlib.loads(render_plist(job, script).encode())
    assert (plist["Label"], plist["RunAtLoad"], "KeepAlive" in plist) == (job.unit, True, False)
    subprocess.run(plist["ProgramArguments"], start_new_session=True, capture_output=True, timeout=60)
    folder = job_folder(project, job.id)
    assert judge_job(job, folder, {}, NOW).cause == "timeout" and last_output(folder).startswith("begun")
