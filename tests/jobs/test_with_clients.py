"""An experiment as it goes at night: real clients, the real timers, and a real manager or Slurm."""

from contextlib import suppress

import psutil
import pytest

from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.schedule import edit_schedule
from perpetuum.scripted import roles
from perpetuum.scripted.model import Say
from tests.jobs.rig import NEVER, kill_manager, states, systemctl, until
from tests.support import git

pytestmark = pytest.mark.manager
CRITERIA = "# Acceptance criteria\n\n- The loss is known."


def experimenter(agent):
    """It starts the training again until it is shown one that has succeeded."""
    shown = agent.turn.prompt.partition("The Story's jobs")[2]
    if "succeeded after" in shown:
        return [f"git add loss && git commit -qm Loss && {roles.report('The loss is in the file.')}"]
    flag = "--small" if "out of memory" in shown or "lost after" in shown else ""
    stray = "nohup setsid sleep 4242 >/dev/null 2>&1 & sleep 0.2"
    start = f"perpetuum job start --name train -- sh train.sh {flag}"
    first_try = [stray, f"{start} && perpetuum job list shop && perpetuum job logs"]
    return [*([start] if flag else first_try), Say("Then commit the loss.")]


@pytest.fixture
def night(scripted, repo, tmp_path, cli):
    def begin(client, jobs=None, *, needs_small=True, **team):
        work = '[ "$1" = --small ] || { echo out of memory; exit 1; }; ' * needs_small + "echo 0.3 | tee loss"
        (repo / "train.sh").write_text(until(tmp_path / "go", f"rm {tmp_path}/go; {work}\n"))
        git(repo, "add", ".")
        git(repo, "commit", "-qm", "Training")
        jobs = {"grace": "1s", **(jobs or {})}
        shop = scripted.shop(
            repo, client, cron=NEVER, jobs=jobs, checks=["test -s loss"], supervision="lean", **team
        )
        edit_schedule(shop.project, wake_on_job=True)
        shop.add_story(id="S-train", body=CRITERIA)
        scripted.script(executor=experimenter)
        cli("install-units")
        cli("project", "run", "shop")
        await_runs(shop, "waiting")
        return shop

    yield begin
    cli("uninstall-units")


def ours(shop):
    found = shop.processes()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (
                "perpetuum" in (words := process.cmdline()) and str(shop.home.path) in words
            )
    return found


def await_runs(shop, *outcomes):
    """Until so many have ended, and no process of ours exists."""
    shop.wait_for(
        lambda: len([run for run in shop.runs if run.outcome]) >= len(outcomes) and not ours(shop), 150
    )
    assert tuple(run.outcome for run in reversed(shop.runs)) == outcomes, shop.explain()
    log = (shop.project.runtime / "run.log").read_text()
    assert all("sleep 4242" in line for line in log.splitlines() if "left it running" in line), log


def test_a_job_outlives_its_run_fails_dies_with_its_manager_and_at_last_its_story_is_done(
    night, scripted, tmp_path
):
    shop = night("claude", workspace="merge")
    assert states(shop) == ["running"] and "sh train.sh" in systemctl(
        "status", read_jobs(shop.project)[0].unit
    )
    log, body = (shop.project.runtime / "run.log").read_text(), shop.story("S-train").body
    assert (
        "had left it running: sleep 4242" in log and "job start" in log and log.count("left it running") == 1
    )
    assert "$ sleep 4242" in body and "Then commit the loss." in body
    assert "J-1" in scripted.turns("executor")[-1].results[-1] and not scripted.turns("explorer")
    (tmp_path / "go").touch()
    await_runs(shop, "waiting", "waiting")
    assert states(shop) == ["failed", "running"] and shop.runs[0].trigger == "a job has ended"
    kill_manager()
    await_runs(shop, "waiting", "waiting", "waiting")
    assert states(shop) == ["failed", "lost", "running"]
    assert '"train": lost after' in scripted.prompts("executor")[-1]
    shop.spare_the_explorer()
    (tmp_path / "go").touch()
    await_runs(shop, "waiting", "waiting", "waiting", "done")
    assert shop.story("S-train").verdict_text == "checked" and (shop.folder / "loss").read_text() == "0.3\n"


def test_a_job_on_slurm_wakes_its_story_by_a_timer_that_exists_only_meanwhile(
    cluster, night, scripted, tmp_path, cli
):
    def polls():
        return "perpetuum--poll.timer" in systemctl("list-timers")

    cli("init")
    with (tmp_path / "home/env").open("a") as file:
        file.write(f"SLURM_CONF={cluster.settings}\n")
    shop = night("codex", {"on": "slurm", "sbatch": "-p main"}, needs_small=False)
    assert 'J-1 "train"' in scripted.turns("executor")[-1].results[-1]
    assert "perpetuum-job-1-" in cluster.ask("squeue", "-o", "%j")
    shop.spare_the_explorer()
    shop.wait_for(polls)
    (tmp_path / "go").touch()
    shop.wait_for((shop.project.runtime / "jobs/J-1/exit").exists)
    systemctl("start", "perpetuum--poll.service")  # as its timer does within two minutes
    await_runs(shop, "waiting", "done")
    assert states(shop) == ["succeeded"] and shop.story("S-train").verdict_text == "checked"
    shop.wait_for(lambda: not polls())
