"""Runs that are ended from outside, and runs side by side."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from perpetuum.agents.processes import command_line, identify, is_alive
from perpetuum.commands.desk import tell
from perpetuum.commands.stories import update_story
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules.commands import Start
from perpetuum.scripted import roles
from perpetuum.scripted.model import Hang, Say
from tests.chaos.world import SMALL_DISK, fill
from tests.run import falling, puppets
from tests.run.lean import lean_shop
from tests.shop import Shop
from tests.support import git

HELPERS = "setsid nohup sleep 771 >/dev/null 2>&1 & (trap '' HUP TERM; exec sleep 772) >/dev/null 2>&1 & echo"


def unfinished(agent):
    return [f"echo half > half.txt; {HELPERS}", Hang()]


def at_work(scripted, shop):
    keeper = shop.spawn()
    shop.wait_for(lambda: len(scripted.turns("executor")) == 2)
    return keeper


def test_stopping_one_project_keeps_its_work_and_the_other_finishes(scripted, repo, tmp_path, cli):
    shutil.copytree(repo, tmp_path / "other")
    shop, id = lean_shop(scripted, repo)
    other, other_id = lean_shop(scripted, tmp_path / "other", id="other", agents={"executor": "codex"})

    def executor(agent):
        if agent.turn.client == "claude":
            return unfinished(agent)
        return ["until test -f ../go; do sleep 0.1; done", *roles.executor(agent)]

    scripted.script(executor=executor)
    keeper, other_keeper = shop.spawn(), other.spawn()
    shop.wait_for(lambda: len(scripted.turns("executor")) == 3)
    assert "Its work is kept" in cli("project", "stop", "shop").stdout
    shop.finish(keeper)
    assert shop.runs[0].outcome is Outcome.STOPPED and (repo / "half.txt").exists()
    assert shop.story(id).status == "in_progress" and "?? half.txt" in shop.story(id).body

    (other.folder.parent / "go").touch()
    other.finish(other_keeper)
    assert other.story(other_id).status == "done"


def test_after_a_killed_keeper_no_process_of_ours_survives_and_the_story_resumes(scripted, repo, tmp_path):
    shop, id = lean_shop(scripted, repo)
    scripted.script(executor=unfinished)
    keeper = at_work(scripted, shop)
    # As in a power cut, the watchdog goes too, so that all is left for the next activation.
    for child in psutil.Process(keeper.pid).children():
        with suppress(psutil.NoSuchProcess):
            child.kill()
    keeper.kill()
    keeper.communicate()
    left = shop.processes()
    left_ids = [identify(process.pid) for process in left]
    assert {"771", "772"} <= {word for process in left for word in command_line(process)[-1:]}

    shutil.copy(shutil.which("sleep"), tmp_path / "claude")
    with subprocess.Popen([tmp_path / "claude", "600"]) as foreign:
        [record] = shop.project.runtime.glob("runs/*/run.json")
        record.write_text(record.read_text().replace(f'"pid": {keeper.pid},', f'"pid": {foreign.pid},'))
        scripted.script(executor=lambda agent: ["git add half.txt", *roles.executor(agent)])
        shop.run()
        assert foreign.poll() is None
        foreign.kill()

    assert not list(filter(is_alive, left_ids))
    assert [run.outcome for run in shop.runs] == [Outcome.DONE, Outcome.INTERRUPTED]
    prompt = scripted.prompts("executor")[-1]
    assert shop.story(id).status == "done"
    assert "?? half.txt" in prompt and "These files hold the user's" not in prompt, prompt


def test_the_human_is_heard_and_can_cancel_the_running_story(scripted, repo, cli):
    shop, id = lean_shop(scripted, repo)
    scripted.script(executor=unfinished)
    keeper = at_work(scripted, shop)
    cli("tell", "shop", "Prices are in euros.")
    shop.wait_for(lambda: "Noted." in (shop.project.folder / "inbox.md").read_text())
    assert "Prices are in euros." in scripted.prompts("project-supervisor")[0]

    cli("story", "update", "shop", id, "--status", "cancelled")
    shop.finish(keeper)
    assert (shop.story(id).status, shop.runs[0].outcome) == ("cancelled", Outcome.STOPPED)
    assert git(repo, "show", f"refs/perpetuum/aside/shop/{id}:half.txt") == "half"
    assert not git(repo, "status", "--short")


@pytest.mark.slow
def test_the_human_wakes_a_waiting_supervisor_and_can_complete_the_running_story(repo):
    shop = Shop(repo)
    id, heard = shop.add_story(), []

    def executor(me):
        me.sh("echo half > half.txt")
        tell(shop.project, "Prices are in euros.")
        yield falling.BUSY

    def project_supervisor(me):
        yield Start("story-supervisor", "Go.", id)
        heard.append((yield puppets.WAIT))
        update_story(shop.project, id, status="done")  # as the human, whose variables this process has

    record, _ = falling.play(shop, {}, executor=executor, project_supervisor=project_supervisor)
    assert "Prices are in euros." in heard[0]
    assert (shop.story(id).status, record.outcome) == ("done", Outcome.DONE)
    assert git(repo, "status", "--short") == "?? half.txt"


def test_a_parent_sees_its_childs_screen_and_a_person_attaches_read_only(scripted, repo, tmp_path, cli):
    def project_supervisor(agent):
        look = ["perpetuum agent screen story-supervisor --json", "perpetuum agent stop story-supervisor"]
        return roles.project_supervisor(agent) if agent.opening else [*look, Hang()]

    def person(*words):
        command = ["tmux", "-S", tmp_path / "person", "-f", os.devnull, *words]
        return subprocess.run(command, capture_output=True, text=True).stdout

    shop = scripted.shop(repo)
    shop.add_story()
    scripted.script(
        project_supervisor=project_supervisor, story_supervisor=lambda agent: ["echo plum", Say("Plum.")]
    )
    keeper = shop.spawn()
    [turn] = shop.wait_for(
        lambda: [turn for turn in scripted.turns("project-supervisor") if len(turn.results) == 2]
    )
    assert "Plum." in json.loads(turn.results[0])["screen"]
    assert turn.results[1] == "story-supervisor-1 has ended."

    person("new-session", "-d", "-x", "120", "-y", "42", sys.executable, "-m", "perpetuum", "attach", "shop")
    shop.wait_for(lambda: "Ctrl-b d: leave" in person("capture-pane", "-p"))
    ours = ["tmux", "-L", shop.runs[0].socket, "list-clients", "-F", "#{client_readonly} #{session_name}"]
    assert subprocess.check_output(ours, text=True) == "1 project-supervisor-1\n"
    assert "Alive: project-supervisor-1" in cli.refused("attach", "shop", "executor")
    keeper.terminate()
    shop.finish(keeper)


@pytest.mark.manager  # which keeps it from the storm, the small disk's other user
def test_a_full_disk_closes_the_run_with_one_escalation_and_truncates_nothing(scripted, repo):
    with TemporaryDirectory(dir=SMALL_DISK) as disk:
        shop = scripted.shop(repo, home=Home(Path(disk, "home")), supervision="lean")
        id = shop.add_story(body="My own words.")
        scripted.script(executor=unfinished)
        keeper = at_work(scripted, shop)
        fill(Path(disk, "filler"))
        assert "is full" in shop.finish(keeper, status=1)
        assert "is full" in shop.tick(status=1)
        assert [item.key for item in shop.open_items] == ["disk"] and "My own words." in shop.story(id).body


@pytest.mark.timeout(1200)
def test_a_tick_and_a_run_request_together_make_one_run_and_one_claim(scripted, repo, cli):
    """RACES=50 repeats it at length."""
    shop, _ = lean_shop(scripted, repo)
    scripted.script(executor=lambda agent: [Hang()])
    for race in range(1, int(os.environ.get("RACES", "2")) + 1):
        shop.make_tick_due()
        words = [("activate", "shop"), ("project", "run", "shop", *(["--foreground"] if race % 2 else []))]
        racers = [shop.spawn(*each) for each in words[:: 1 if race % 4 < 2 else -1]]
        shop.wait_for(lambda race=race: len(scripted.turns("executor")) >= race)
        # A racer that was still on its way would rightly start a run of its own after the stop.
        shop.wait_for(lambda racers=racers: any(racer.poll() is not None for racer in racers))
        cli("project", "stop", "shop")
        for racer in racers:
            shop.finish(racer)
        assert len(shop.runs) == len(scripted.turns("executor")) == race
