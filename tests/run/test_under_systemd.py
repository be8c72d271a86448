"""The main job, as a user sets it up: a real timer takes a Story to done."""

import subprocess

import pytest

from perpetuum.commands.configure import save_team
from perpetuum.commands.edits import Edit
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import read_runs
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.store import add_story
from perpetuum.harness.stories.story import Priority
from perpetuum.scripted import roles
from perpetuum.scripted.client_settings import prepare_clients
from tests.support import IN_FOLDER_FLAGS, wait_for

pytestmark = pytest.mark.manager


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def status():
    return output("systemctl", "--user", "--full", "status", "perpetuum-shop")


def journal():
    return output("journalctl", "--user", "-u", "perpetuum-shop")


@pytest.mark.sleeps
def test_a_timer_takes_a_story_to_done_and_a_stop_keeps_the_work(scripted, repo, cli, request):
    options = ("--cron", "* * * * *", "--goal", "Sell well.", "--check", "test -f done.txt")
    cli("project", "add", repo, *options, *IN_FOLDER_FLAGS)
    cli("story", "create", "shop", "--id", "S-csv", "--title", "Export orders", "--summary", "As CSV.")
    project = Home.current().project("shop")
    save_team(project, Edit({"supervision": "lean"}))
    add_story(project, title="Some day", summary="It spares the Explorer.", priority=Priority.P3)
    project.home.extend_environment(prepare_clients(scripted.folder, scripted.model.url, [repo]))
    scripted.script(
        executor=lambda agent: ["env; until test -f go; do sleep 0.1; done", *roles.executor(agent)]
    )
    output("systemctl", "--user", "set-environment", "ANTHROPIC_API_KEY=dummy-stray")
    request.addfinalizer(lambda: output("systemctl", "--user", "unset-environment", "ANTHROPIC_API_KEY"))
    request.addfinalizer(lambda: [cli("stop", "--force"), cli("uninstall-units")])
    cli("install-units")

    wait_for(lambda: scripted.turns("executor"), 120, journal)
    wait_for(lambda: 'Status: "S-csv "Export orders": executing' in status(), explain=status)
    assert "/claude " in status() and "tmux" in status()

    cli("project", "schedule", "shop", "0 3 29 2 *")
    output("systemctl", "--user", "stop", "perpetuum-shop")
    assert [run.outcome for run in read_runs(project)] == [Outcome.STOPPED]

    (repo / "go").touch()
    cli("project", "run", "shop")
    wait_for(lambda: read_runs(project)[0].outcome is Outcome.DONE, 120, journal)
    wait_for(lambda: "run ended, done" in journal(), explain=journal)
    wait_for(lambda: "inactive (dead)" in status(), explain=status)
    assert "CGroup" not in status()
    assert "tick " in journal() and "S-csv: done after 1 round" in journal()
    assert cli.json("story", "show", "shop", "S-csv")["metadata"]["verdict"] == "checked"
    assert "S-csv: done" in cli("logs", "shop").stdout
    variables = scripted.turns("executor")[-1].results[0]
    assert "PERPETUUM_ROLE=executor" in variables and "dummy-stray" not in variables
