"""The safe defaults: a new project, and one whose team.md was written when they were others."""

import re
import shlex
import sys

import pytest

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.cli import run
from perpetuum.harness.team.settings import read_team
from perpetuum.run import opening
from perpetuum.run.requirements import unmet_requirement
from perpetuum.scripted.model import Hang
from perpetuum.work.workspaces import kind_for
from tests.run.puppets import PuppetCrew
from tests.sandbox.world import ALLOWED
from tests.setup.terminal import Terminal
from tests.shop import Shop
from tests.support import DEFAULTS, IN_FOLDER_FLAGS, git

ADD = ("project", "add", "--cron", "@daily", "--goal", "Sell well.")


@pytest.fixture
def bare(programs):
    """A machine with a client and git, and nothing of the sandbox."""
    (programs / "claude").symlink_to("/usr/bin/false")


@pytest.fixture
def tick_with_puppets(monkeypatch):
    """The timer's command in this process, up to the run's end. Only the clients are not started."""

    def tick(shop):
        monkeypatch.setattr(opening, "Crew", lambda socket, folder, **_: PuppetCrew(shop, folder, {}))
        shop.make_tick_due()
        assert run(["activate", shop.project.id]) == 0

    return tick


@pytest.mark.parametrize("text", ["", "Be kind.", "---\nworkspace:\nchecks: [make]\n---\n"])
def test_a_team_that_names_nothing_is_confined_and_merges(tmp_path, text):
    team = read_team(tmp_path / "team.md", text)
    assert (team.workspace, team.permissions) == ("merge", "confined")


def test_add_names_each_choice_that_a_folder_outside_git_and_a_bare_machine_need(bare, home, tmp_path, cli):
    (folder := tmp_path / "notes").mkdir()
    said = cli.refused(*ADD, folder)
    assert "--workspace folder" in said and "--permissions guarded" in said and not home.path.exists()
    assert "--workspace" not in cli.refused(*ADD, folder, "--workspace", "folder")
    assert f"does not trust {folder}" in cli(*ADD, folder, *IN_FOLDER_FLAGS).stdout
    team = home.project("notes").team()
    assert (team.workspace, team.permissions, team.target) == ("folder", "guarded", None)


def test_the_target_must_be_a_branch_that_exists(bare, home, repo, cli):
    add = (*ADD, repo, "--permissions", "guarded")
    assert "has no branch mian" in cli.refused(*add, "--target", "mian")
    git(repo, "switch", "-q", "--detach")
    assert "--target" in cli.refused(*add) and not home.path.exists()
    cli(*add, "--target", "main")
    assert home.project("shop").team().target == "main"


def test_a_failed_first_try_is_made_again_when_the_target_moves(repo):
    shop = Shop(
        repo, **DEFAULTS | {"permissions": "guarded"}, target="main", checks=["test -e a || exit 127"]
    )
    git(repo, "switch", "-qc", "idea")
    (repo / "a").touch()
    git(repo, "add", "a")
    git(repo, "commit", "-qm", "Add what the check needs")
    asked = shop.project, shop.project.team(), {"PATH": "/usr/bin:/bin"}
    assert "127" in unmet_requirement(*asked).problem
    git(repo, "branch", "-f", "main")
    assert unmet_requirement(*asked) is None


def test_a_project_that_lacks_the_sandbox_starts_no_run_and_can_keep_its_old_settings(bare, repo, cli):
    shop = Shop(repo, checks=["exit 0"], **DEFAULTS)
    assert "bubblewrap" in cli("project", "run", status=2).stderr
    shop.tick(status=1)
    shop.tick(status=1)
    [item] = shop.open_items
    assert "perpetuum project upgrade shop" in item.ask.recommendation and not shop.runs
    assert "now means `confined`" in item.ask.background
    assert "perpetuum project upgrade shop" in cli("doctor", status=1).stdout

    before = shop.project.team_path.read_text()
    [found] = cli.json("project", "upgrade", status=1)
    assert not found["runs"] and "bubblewrap" in found["problems"][0]["problem"]
    assert shop.project.team_path.read_text() == before and shop.open_items

    [found] = cli.json("project", "upgrade", "shop", "--old-settings")
    assert found == {
        "project": "shop",
        "workspace": "folder",
        "permissions": "guarded",
        "runs": True,
        "problems": [],
    }
    assert shop.project.team().checks == ("exit 0",) and not shop.open_items


def test_the_old_settings_replace_none_that_is_named(bare, repo, cli):
    shop = Shop(repo, workspace="branch", permissions=None)
    cli("project", "upgrade", "shop", "--old-settings", status=None)
    assert (shop.project.team().workspace, shop.project.team().permissions) == ("branch", "guarded")


def test_a_folder_outside_git_starts_no_run_until_it_is_named(bare, tmp_path):
    shop = Shop(tmp_path / "user", workspace=None)
    assert "needs a git repository" in shop.tick(status=1) and not shop.runs
    assert ["project upgrade" in item.ask.recommendation for item in shop.open_items] == [True]


def test_an_agent_cannot_lift_its_own_confinement(bare, repo, monkeypatch):
    shop = Shop(repo, **DEFAULTS)
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    assert run(["project", "upgrade", "shop", "--old-settings"]) == 2 and shop.project.team().confined


def test_a_project_that_lacks_nothing_just_runs_although_its_check_is_red_as_yet(
    scripted, repo, tick_with_puppets
):
    shop = scripted.shop(repo, checks=["test -f S-1.txt"], supervision="lean", **DEFAULTS)
    id = shop.add_story(id="S-1")
    shop.spare_the_explorer()
    tick_with_puppets(shop)
    assert shop.story(id).verdict == "checked" and not shop.open_items
    assert git(repo, "ls-tree", "main", "S-1.txt")


def test_checks_that_need_a_host_start_no_run_until_upgrade_has_allowed_it(
    scripted, world, cli, tick_with_puppets
):
    shop = scripted.shop(world.repo, checks=[f"curl -sf {world.url(world.allowed)}"], **DEFAULTS)
    shop.tick(status=1)
    [item] = shop.open_items
    assert f"refused {ALLOWED}" in item.ask.background and not shop.runs and not scripted.model.turns
    said = cli("project", "upgrade", "shop", status=1).stdout
    assert f"refused {ALLOWED}" in said and "--old-settings" in said and not world.allowed.asked
    cli("project", "upgrade", "shop", "--yes")
    assert shop.project.team().allow.hosts == (ALLOWED,) and not shop.open_items
    tick_with_puppets(shop)
    assert shop.runs


def test_add_allows_the_hosts_that_its_commands_ask_for_but_no_bare_address(clients, world, home, cli):
    """No machine has a name under .invalid, so that request gets no further than the sandbox's proxy."""
    fetch = f"curl -s http://packages.invalid/ {world.url(world.allowed)}"
    (world.repo / "Makefile").write_text(f"test:\n\t{fetch}\n")
    git(world.repo, "add", "Makefile")
    git(world.repo, "commit", "-qm", "Test")
    said = cli(*ADD, world.repo, "--id", "one").stdout
    assert "Allowed hosts: packages.invalid" in said and f"bare address: {ALLOWED}" in said
    cli(*ADD, world.repo, "--id", "two", "--workspace", "merge", "--prepare", fetch, "--check", "true")
    for id, check in (("one", "make test"), ("two", "true")):
        team = home.project(id).team()
        assert (team.confined, team.checks, team.allow.hosts) == (True, (check,), ("packages.invalid",))


@pytest.mark.parametrize(("client", "permissions"), [("claude", None), ("codex", "guarded")])
def test_the_user_gives_trust_in_the_clients_own_dialog(scripted, repo, tmp_path, cli, client, permissions):
    team = DEFAULTS | {"permissions": permissions}
    shop = scripted.shop(repo, client, trusted=False, checks=["true"], supervision="lean", **team)
    project, id = shop.project, shop.add_story()
    folder, variables = kind_for(project.team()).trusted_folder(project), shop.home.environment()
    assert f"does not trust {folder}" in cli("project", "run", status=2).stderr
    assert f"does not trust {folder}" in shop.tick(status=1) and not shop.runs
    cli("project", "upgrade", "shop", "--yes", status=1)
    assert not CLIENTS[client].trusts(folder, variables)

    terminal = Terminal(tmp_path / "tmux")
    command = shlex.join([sys.executable, "-m", "perpetuum", "project", "upgrade", "shop"])
    terminal.tmux(
        "new-session", "-d", "-x", "160", "-y", "50", "sh", "-c", f"{command}; echo exit status $?; sleep 600"
    )
    try:
        terminal.answer("Open it", "")
        terminal.expect("Trust this ")
        wording = re.search(r"Trust this \w+\?", terminal.screen())[0]
        assert any(dialog.phrase == wording for dialog in CLIENTS[client].dialogs)
        terminal.accept_trust(lambda: CLIENTS[client].trusts(folder, variables))
        terminal.quit_client(lambda: "Trying the checks" in terminal.screen())
        terminal.expect("exit status 0")
    finally:
        terminal.tmux("kill-server")
    assert not shop.open_items
    scripted.script(executor=lambda agent: [Hang()])
    shop.make_tick_due()
    keeper = shop.spawn("activate", "shop")
    shop.wait_for(lambda: scripted.turns("executor"))  # It has met no dialog in its worktree.
    keeper.terminate()
    shop.finish(keeper)
    assert shop.story(id).status == "in_progress" and not shop.open_items
