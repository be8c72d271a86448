"""Several runs of one project, with real keepers and a real client."""

import json
import os

import psutil

from perpetuum.agents.processes import is_alive
from perpetuum.commands.desk import tell
from perpetuum.commands.runs import attach_command
from perpetuum.run.liveness import live_run, live_runs
from perpetuum.scripted.model import Hang
from perpetuum.scripted.roles import STORY, report
from tests.run.lean import CLEAR
from tests.support import git


def test_runs_work_side_by_side_and_one_that_ends_disturbs_no_other(scripted, repo, cli, tmp_path):
    shop = scripted.shop(repo, workspace="merge", supervision="lean", parallel=3, cron="0 3 29 2 *")
    killed, stopped, lucky, _ = ids = [shop.add_story(body=CLEAR) for _ in range(4)]
    work = (
        f"echo $PERPETUUM_SLOT $TMPDIR > {tmp_path}/{STORY}.new; "
        f"mv {tmp_path}/{STORY}.new {tmp_path}/{STORY}; "
        f"until test -f {tmp_path}/go; do sleep 0.2; done; "
        f"touch {STORY}.txt && git add -A && git commit -qm {STORY} && {report('Done.')}"
    )
    scripted.script(executor=lambda agent: [work])
    activation = shop.spawn()
    shop.wait_for(lambda: all((tmp_path / id).exists() for id in ids[:3]), 200)
    slots, temps = zip(*((tmp_path / id).read_text().split() for id in ids[:3]), strict=True)
    assert slots == ("1", "2", "3") and len({*temps}) == 3
    [status] = json.loads(cli("status", "--json").stdout)["projects"]
    assert [run["story"] for run in status["runs"]] == ids[:3] and status["run"] == status["runs"][0]
    assert len({run["socket"] for run in status["runs"]}) == 3
    assert all(id in cli("status").stdout for id in ids[:3])

    assert "--story" in cli("attach", "shop", status=2).stderr
    assert status["runs"][1]["socket"] in attach_command(shop.project, "executor", False, stopped)

    tell(shop.project, "Use euros.")
    shop.wait_for(lambda: "Noted." in (shop.project.folder / "inbox.md").read_text())
    survivor = live_run(shop.project, lucky)
    psutil.Process(live_run(shop.project, killed).keeper.pid).kill()
    assert f"Stopped the run of {stopped}" in cli("project", "stop", "shop", stopped).stdout
    shop.wait_for(lambda: sum(bool(run.outcome) for run in shop.runs) == 2)
    assert [run.id for run in live_runs(shop.project)] == [survivor.id] and is_alive(survivor.keeper)
    (tmp_path / "go").touch()
    output = shop.finish(activation, status=1)

    assert {run.story: run.outcome for run in shop.runs} == {
        killed: "interrupted",
        stopped: "stopped",
        lucky: "done",
    }
    assert [shop.story(id).status for id in ids] == ["in_progress", "in_progress", "done", "ready"]
    assert output.count("the human wrote") == 1 and f"[3] {lucky}: done" in output
    assert git(repo, "ls-files", "S-*") == f"{lucky}.txt" and not any(map(os.path.exists, temps))


def test_each_run_counts_for_the_cap_and_none_outlives_a_dispatcher_that_is_killed(scripted, repo):
    shop = scripted.shop(repo, workspace="branch", supervision="lean", parallel=3)
    shop.home.settings_path.write_text("max_concurrent_runs: 2\n")
    ids = [shop.add_story() for _ in range(3)]
    scripted.script(executor=lambda agent: [Hang()])
    shop.make_tick_due()
    activation = shop.spawn("activate", "shop")
    shop.wait_for(lambda: "deferred: max_concurrent_runs" in shop.explain(), 200)
    assert [run.story for run in live_runs(shop.project)] == ids[:2]
    activation.kill()
    shop.finish(activation, status=-9)  # Its keepers hold the pipe until they end.
    assert [run.outcome for run in shop.runs] == ["stopped"] * 2
