"""Jobs as units of the real user manager, started by the real keeper for agents without terminals."""

import pytest

from perpetuum.files import MIB, write_atomic
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.jobs import job_folder, read_jobs
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.run.rules.commands import CancelJob, Report, StartJob
from perpetuum.timers.systemd import Systemd
from tests.done.rig import COMMIT, Outcome, pending, sh
from tests.jobs.rig import kill_manager, leave_jobs, shop_for_jobs, states, systemctl, until
from tests.programs import program
from tests.run.puppets import WAIT, WORK, play
from tests.shop import Shop
from tests.support import git, new_repository, snapshot

pytestmark = pytest.mark.manager


def files(repo):
    return {name: data for name, data in snapshot(repo).items() if name.parts[0] != ".git"}


def test_every_way_to_end_and_the_story_is_ready_after_the_last(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PERPETUUM_HOME", str(tmp_path / "a $HOME 100% 'odd'"))
    shop = shop_for_jobs(new_repository(tmp_path / "b $x %h"), {"max": 7})
    shop.home.extend_environment({"COLOUR": "red"})
    systemctl("set-environment", "STRAY=1")
    id, go = shop.add_story(), tmp_path / "go"
    scripts = [
        until(go, 'echo "$COLOUR,$STRAY,$PERPETUUM_RUN,$PERPETUUM_JOB,$PWD,$$" | tr -d 0-9; printf half'),
        until(go, "yes 0123456789 | head -c 30000000; echo; echo the end >&2; exit 3"),
        "trap 'echo saved; exit 0' TERM; echo begun; sleep 1000 & wait",
        "trap 'exit 0' TERM; sleep 1000 & wait",
        until(go, "nohup sleep 1000 &"),
        ("FOO=1", "sleep", "1000"),
        (until(go, "source /dev/null && while :; do echo piped; done | head -1 && exit 4"),),
    ]
    run, replies = leave_jobs(shop, ("./missing.sh",), *scripts, "sleep 1")
    systemctl("unset-environment", "STRAY")
    assert "no program that can run" in replies[0].text and "allows 7 at once" in replies[-1].text
    assert [reply.text for reply in replies[1:-1]] == [f"J-{n}" for n in range(1, 8)]
    story, jobs = shop.story(id), read_jobs(shop.project)
    assert (run.outcome, story.status, story.waiting_on, story.recheck_at) == (
        "waiting",
        "waiting",
        "external",
        None,
    )
    assert [agent.role for agent in run.agents] == ["project-supervisor", "story-supervisor", "executor"]
    assert "story" not in pending(shop) and "active (running)" in systemctl("status", jobs[0].unit)
    assert "waits for its jobs" in (shop.make_tick_due(crons=["* * * * *"]) or cli("activate", "shop").stdout)
    assert "Its jobs go on: J-1" in cli("project", "stop", "shop").stdout
    assert "has open jobs" in cli.refused("project", "remove", "shop")
    assert "> begun" in cli("status").stdout

    assert "cancelled" in cli("job", "cancel", "J-3").stdout
    assert cli("job", "logs", "shop", "J-3").stdout == "begun\nsaved\n"
    systemctl("stop", jobs[3].unit)
    follower = shop.spawn("job", "logs", "1", "-f")
    go.touch()
    assert (
        f"red,,,J-,{shop.folder},".translate(dict.fromkeys(b"0123456789"))
        in follower.communicate(timeout=60)[0]
    )
    shop.wait_for(lambda: states(shop).count("running") == 1)
    assert shop.story(id).status == "waiting"
    systemctl("kill", "--signal=KILL", jobs[5].unit)
    shop.wait_for(lambda: shop.story(id).status == "ready")
    listed = cli.json("job", "list", "shop")
    assert [job["state"][:4] for job in listed] == ["succ", "fail", "canc", "canc", "succ", "fail", "fail"]
    assert {job["story"] for job in listed} == {id} and listed[1]["last_line"] == "the end"
    assert (listed[6]["exit_code"], listed[6]["last_line"]) == (4, "piped")
    assert "a person ended it" in listed[2]["reason"]
    assert "stay in the foreground" in listed[4]["last_line"]
    assert (
        4 * MIB
        < sum(path.stat().st_size for path in job_folder(shop.project, "J-2").glob("log*"))
        <= 10 * MIB
    )
    assert not list(shop.project.runtime.glob("jobs/*/command.sh"))

    prompt = play(shop)[1].launches["executor-1"].prompt
    assert "(exit code 3)" in prompt and "the end" in prompt and "half" in prompt and len(prompt) < 16_000
    assert shop.story(id).status == "done"
    cli("report", "shop")
    assert "Last output: the end" in (shop.project.reports_folder / "latest.md").read_text()


@pytest.mark.parametrize("supervision", ["full", "lean"])
def test_a_job_that_ends_during_its_run_wakes_its_agent(repo, supervision):
    shop, heard = shop_for_jobs(repo, {"grace": "1h", "timeout": "2h"}, supervision=supervision), []
    id = shop.add_story()

    def executor(me):
        heard.append((yield StartJob(("sleep", "1000"), timeout="3h")).text)
        yield StartJob(("sleep", "1000"), "First try")
        heard.append((yield CancelJob("first try")).text)
        yield StartJob(("sh", "-c", "echo step 1; sleep 1000"), "train", "1s")
        heard.append((yield WAIT))
        me.sh(WORK)
        yield Report("Built.")

    run, _ = play(shop, executor=executor)
    assert "2 h at most" in heard[0] and "cancelled" in heard[1] and "person" not in heard[1]
    assert '"train": failed after 1 s (it reached its timeout of 1 s)' in heard[2] and "step 1" in heard[2]
    assert (run.outcome, shop.story(id).status, read_state(shop.project).wakes) == ("done", "done", {})


def test_nothing_changes_your_folder_under_a_job(repo, tmp_path, cli):
    shop = shop_for_jobs(repo, workspace="branch")
    on_branch = Outcome(shop, WORK).id
    shop.set_team(jobs={"grace": "0"})
    landed = Outcome(shop, WORK).id
    id = shop.add_story()
    leave_jobs(shop, until(tmp_path / "go", "sh train.sh"), first="echo 'echo 0.3 >loss' >train.sh")
    before, urgent = files(repo), shop.add_story(priority="P0")
    assert "train.sh" in map(str, before)

    assert "under the jobs that work there: J-1" in cli.refused("story", "merge", "shop", on_branch)
    assert "under the jobs that work there: J-1" in cli.refused("story", "revert", "shop", landed)
    cli("story", "update", "shop", id, "--status", "ready")
    second = Shop(repo, id="second", workspace="merge")
    second.add_story()
    for each in (shop, second):
        assert "jobs work in the project's folder" in cli("status", each.project.id).stdout
        assert play(each)[0].story is None
    assert files(repo) == before

    (repo / "notes.txt").write_text("mine\n")
    (tmp_path / "go").touch()
    shop.wait_for(lambda: states(shop) == ["succeeded"])
    assert Outcome(shop, f"test ! -e train.sh; {WORK}", id=urgent).verdict_text == "judged, no checks"
    resumed = Outcome(shop, "git add train.sh loss; git commit -qm Result", id=id)
    assert resumed.verdict_text == "judged, no checks" and "took in files" not in resumed.story.body
    assert "by that job or by the user" in resumed.crew.launches["executor-1"].prompt
    assert git(repo, "status", "--short") == "?? notes.txt"


@pytest.mark.parametrize(("workspace", "status"), [("merge", "cancelled"), ("branch", "done")])
def test_other_stories_run_beside_a_jobs_worktree_and_closing_its_story_cancels_it(
    repo, cli, workspace, status
):
    shop = shop_for_jobs(repo, workspace=workspace)
    id = shop.add_story()
    run, _ = leave_jobs(shop, "sleep 1000", first=f"echo 1 >train.sh; {COMMIT}")
    worktree = Home.current().path / run.folder
    before = snapshot(worktree)
    assert Outcome(shop, WORK).verdict_text == "judged, no checks"
    assert snapshot(worktree) == before and states(shop) == ["running"]
    if workspace == "merge":
        cli("story", "cancel", "shop", id)
    else:  # In its file, which the next tick finds.
        sh(shop.project.stories_folder, f"sed -i 's/^status: waiting/status: {status}/' {id}.md")
        cli("activate", "shop")
        shop.wait_for(lambda: states(shop) != ["running"])
    assert states(shop) == ["cancelled"] and shop.story(id).status == status
    assert snapshot(worktree) == before


def test_a_stopped_run_leaves_its_story_waiting_and_a_wake_keeps_to_pauses_and_budgets(repo, tmp_path, cli):
    shop = shop_for_jobs(repo, {"grace": "1h"})
    id = shop.add_story()

    def executor(me):
        yield StartJob(("sleep", "1000"))
        raise OSError("The keeper cannot go on.")

    for settings, reason in (
        ({"paused": True}, "paused"),
        ({"paused": False, "max_runs_per_day": 0}, "max_runs"),
    ):
        assert play(shop, executor=executor)[0].outcome == "failed"
        assert shop.story(id).status == "waiting"
        runs = len(shop.runs)
        edit_schedule(shop.project, wake_on_job=True, **settings)
        systemctl("stop", read_jobs(shop.project)[-1].unit)
        shop.wait_for(
            lambda reason=reason: (skip := read_state(shop.project).last_skip) and reason in skip.reason
        )
        assert (shop.story(id).status, len(shop.runs)) == ("ready", runs)


def test_a_job_of_a_confined_project_is_confined(repo, tmp_path):
    program("srt")
    shop = shop_for_jobs(repo, permissions="confined")
    id, secret = shop.add_story(), shop.home.path / "dummy-secret"
    secret.write_text("dummy")
    leave_jobs(shop, f"sleep 3; echo made >result; cat {secret}; echo x >{shop.home.path}/planted; exit 7")
    shop.wait_for(lambda: shop.story(id).status == "ready")
    [job] = read_jobs(shop.project)
    log = (job_folder(shop.project, job.id) / "log").read_text()
    assert job.exit_code == 7 and (repo / "result").exists(), log
    assert "dummy-secret: No such file" in log and not (shop.home.path / "planted").exists()


def test_a_job_that_takes_a_shutdown_well_is_lost_all_the_same(repo, cli, request):
    shop = shop_for_jobs(repo)
    id = shop.add_story()
    # A manager that exits starts this, which stops every service. The sandbox has none of systemd's units.
    write_atomic(target := Systemd().folder / "shutdown.target", "[Unit]\nDefaultDependencies=no\n")
    request.addfinalizer(kill_manager)
    request.addfinalizer(target.unlink)
    systemctl("daemon-reload")
    leave_jobs(shop, "trap 'exit 0' TERM; echo begun; sleep 1000 & wait")
    shop.wait_for(lambda: "begun" in cli("job", "logs", "shop").stdout)
    systemctl("start", "--no-block", "shutdown.target")
    shop.wait_for(lambda: shop.story(id).status == "ready")
    assert states(shop) == ["lost"]
    assert (job_folder(shop.project, "J-1") / "exit").read_text().startswith("stopped")
