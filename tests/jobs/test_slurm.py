"""Jobs on a real Slurm, started by the real keeper for agents without terminals."""

import os
import shutil

import pytest

from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.run.rules.commands import TryIdea
from perpetuum.timers.polls import wanted_polls
from tests.jobs.rig import leave_jobs, running, shop_for_jobs, states, until
from tests.run.puppets import WORK, play

pytestmark = pytest.mark.manager


def test_pending_refused_cancelled_and_a_controller_that_is_down(repo, tmp_path, cluster, cli):
    shop = shop_for_jobs(repo, {"on": "slurm", "sbatch": "-p nowhere"})
    shop.add_story()
    assert "invalid partition" in cli("doctor", status=None).stdout.lower()
    _, [reply] = leave_jobs(shop, "sleep 1000")
    assert "invalid partition" in reply.text.lower() and not states(shop) and not wanted_polls(shop.home)

    id = shop.add_story()
    shop.set_team(jobs={"grace": "0", "on": "slurm", "sbatch": "--cpus-per-task=2 --job-name=mine"})
    assert "slurm job" not in cli("doctor", status=None).stdout
    shop.home.extend_environment({"COLOUR": "red"})
    report = until(tmp_path / "go", 'echo "$COLOUR $SLURM_CPUS_PER_TASK $PWD"')
    leave_jobs(shop, report, "trap 'exit 0' TERM; sleep 1000 & wait", "sleep 1000", "sleep 1000")

    def listed():
        return [(job["state"], job["reason"]) for job in cli.json("job", "list", "shop")]

    shop.wait_for(lambda: listed()[1:3] == [("running", ""), ("queued", "Slurm's reason: Resources")])
    assert "Slurm's reason: Resources" in cli("status").stdout and wanted_polls(shop.home) == ["slurm"]
    assert "cancelled" in cli("job", "cancel", "shop", "J-3").stdout

    cluster.stop("slurmctld")
    (tmp_path / "go").touch()
    shop.wait_for((shop.project.runtime / "jobs/J-1/exit").exists)
    first, second, _, fourth = listed()
    assert first == ("succeeded", "") and (second[0], fourth[0]) == ("running", "queued")
    assert second[1].startswith("unknown at present") and shop.story(id).status == "waiting"
    assert cli("job", "logs", "J-1").stdout == f"red 2 {repo}\n"
    assert "will be tried again" in cli("job", "cancel", "J-4", status=1).stderr

    cluster.start_controller()
    cluster.ask("scancel", read_jobs(shop.project)[1].slurm_id)
    shop.wait_for(lambda: cli("poll") and shop.story(id).status == "ready")
    assert states(shop) == ["succeeded", "cancelled", "cancelled", "cancelled"] and not wanted_polls(
        shop.home
    )

    leave_jobs(shop, "sleep 1000", timeout="1s")
    shop.wait_for(lambda: listed()[-1] == ("failed", "it reached its timeout of 1 s"))
    shop.wait_for(lambda: not running("sleep", "43200"))

    leave_jobs(shop, until(tmp_path / "fail", "echo out of memory; exit 3"))
    (tmp_path / "fail").touch()
    shop.wait_for(lambda: cli("poll") and shop.story(id).status == "ready")
    assert wanted_polls(shop.home) == [] and states(shop)[5:] == ["failed"]
    prompt = play(shop)[1].launches["executor-1"].prompt
    assert "(exit code 3)" in prompt and "out of memory" in prompt


@pytest.fixture
def landing_lock(repo, tmp_path, cluster, monkeypatch):
    """A file that says whether that lock was held while a job was submitted."""
    wrapper, lock = tmp_path / "site" / "sbatch", tmp_path / "lock"
    wrapper.parent.mkdir()
    wrapper.write_text(  # A site's own, which keeps the job's number to itself.
        f"#!/bin/sh\nflock -n '{repo}/.git/objects' echo free > '{lock}' || echo held > '{lock}'\n"
        f'exec {shutil.which("sbatch")} "$@" > /dev/null\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    return lock


def test_nothing_lands_while_a_job_in_the_users_folder_is_submitted(repo, landing_lock):
    shop = shop_for_jobs(repo, {"on": "slurm", "sbatch": "--hold"})
    shop.add_story()
    leave_jobs(shop, "true")
    assert landing_lock.read_text() == "held\n"


def test_a_try_locks_nothing_of_the_users_and_is_polled_without_a_number(repo, cluster, landing_lock):
    metrics = {"cost": {"command": "echo 1", "better": "lower", "job": "slurm"}}
    shop = shop_for_jobs(repo, {"sbatch": "--hold"}, workspace="merge", supervision="lean", metrics=metrics)
    shop.add_story(improve="cost")

    def executor(me):
        me.sh(WORK)
        yield TryIdea("Write it down.")

    play(shop, executor=executor)
    [job] = read_jobs(shop.project)
    assert not job.slurm_id and cluster.ask("squeue", "--all", "-h", "-o", "%j") == job.unit
    assert wanted_polls(shop.home) == ["slurm"] and landing_lock.read_text() == "free\n"
