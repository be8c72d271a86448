"""`project remove` while a real client is at work, or is about to be."""

import subprocess

import pytest

from perpetuum.files import locked
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import read_state
from perpetuum.run.liveness import live_run
from tests.desk.rig import ASK, Receiver, notify

NEVER = "0 0 29 2 *"


@pytest.fixture
def busy(scripted, repo):
    shop = scripted.shop(repo, cron=NEVER)
    shop.add_story(id="S-1")
    scripted.script(story_supervisor=lambda agent: ["sleep 600"])
    return shop


@pytest.mark.manager
def test_the_run_ends_with_its_story_kept_and_its_units_go(busy, scripted, cli, unit_folder, request):
    request.addfinalizer(lambda: cli("uninstall-units"))
    cli("install-units")
    cli("project", "run", "shop")
    busy.wait_for(lambda: scripted.turns("story-supervisor"))
    assert "ended its run" in cli("project", "remove", "shop").stdout
    assert [run.outcome for run in busy.runs] == [Outcome.STOPPED] and not busy.processes()
    assert "Last brief to story-supervisor-1" in busy.story("S-1").body
    listed = subprocess.check_output(["systemctl", "--user", "list-units", "--all"], text=True)
    assert "perpetuum-shop" not in listed and not list(unit_folder.rglob("perpetuum-shop*"))


@pytest.mark.sandbox
def test_an_activation_that_was_still_deciding_leaves_no_run_behind(busy):
    with Receiver() as receiver:
        receiver.status = None  # A silent notifier holds the activation just before its run.
        notify(busy.home, receiver.url)
        desk.ask(busy.project, ASK)
        activation = busy.spawn()
        busy.wait_for(lambda: read_state(busy.project).handled_until)
        removal = busy.spawn("project", "remove", "shop")
        busy.wait_for(busy.project.removed_path.exists)
    removal.communicate(timeout=90)
    assert removal.returncode == 0 and not live_run(busy.project)
    with locked(busy.project.runtime / "run.lock", wait=False):
        busy.finish(activation)
