"""Rules that several commands share give one answer, and have one home."""

import ast
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import perpetuum
from perpetuum.agents.delegation import delegation_problems
from perpetuum.cli.parsing.table import COMMANDS
from perpetuum.delivery.checking import DeliveryChecks
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.state import DeliveryState
from perpetuum.formats.text import clipped
from perpetuum.formats.yes import is_explicit_yes, is_yes_to_change, is_yes_to_rule
from perpetuum.git.repository import Repository
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.team.settings import Team, WorkspaceKind
from perpetuum.health.status import project_status
from perpetuum.rights import RIGHTS
from perpetuum.run.fingerprint import fingerprint
from perpetuum.timers.jobs import board_address
from perpetuum.web.sockets import listen
from perpetuum.work.workspaces import kind_for
from tests.shop import Shop

PACKAGE = Path(perpetuum.__file__).parent
SOURCES = {path.relative_to(PACKAGE): path.read_text() for path in PACKAGE.rglob("*.py")}


def test_an_orchestrator_that_follows_the_executors_client_needs_cc_use_there(repo):
    shop = Shop(repo, delegate="cc-use", permissions="full", agents={"executor": "codex"})
    (skill := Path.home() / ".claude/skills/cc-use").mkdir(parents=True)
    (skill / "SKILL.md").touch()
    [found] = delegation_problems(shop.project.config(), shop.project.team(), {})
    assert "not installed for Codex" in found.problem


def test_status_promises_no_run_while_a_project_rests_or_has_a_budget_of_nothing(repo):
    shop, now = Shop(repo), datetime.now(UTC)
    update_state(shop.project, idle_since=now, idle_fingerprint=fingerprint(shop.project))
    resting = project_status(shop.project, now)
    assert resting.next_run >= now + timedelta(hours=6, seconds=-1) and "nothing to do" in resting.reason
    assert "nothing to do" in shop.tick()
    shop.add_story()
    assert project_status(shop.project, now).next_run <= now + timedelta(minutes=1)
    edit_schedule(shop.project, max_runs_per_day=0)
    assert project_status(shop.project, now).next_run is None


def test_a_delivery_keeps_to_its_projects_check_timeout(repo, cli):
    Shop(repo, check_timeout="1s")
    cli("deliver", "init", "--check", "sleep 1000", cwd=repo, timeout=60)
    assert [issue.command for issue in Delivery.at(repo).state().known_issues] == ["sleep 1000"]


def test_a_check_gets_the_env_file_and_is_nobodys_agent(repo, monkeypatch):
    Shop(repo).home.extend_environment({"COLOUR": "red"})
    monkeypatch.setenv("PERPETUUM_ROLE", "implementer")
    runner = DeliveryChecks(Repository(repo), DeliveryState("main", "", ())).prover.runner
    [check] = runner.run(['echo "$COLOUR,$PERPETUUM_ROLE,$PWD"'], repo)
    assert check.output == f"red,,{repo}\n"


@pytest.mark.parametrize("host", ["[::1]", "::1", "LOCALHOST", "127.0.0.1"])
def test_the_board_listens_on_every_address_that_its_unit_accepts(host):
    with listen(host, 0) as listener:
        assert listener.getsockname()[0] == board_address(host, 8765).host


def test_a_clipped_text_fits_its_size():
    assert [clipped("abc def", size) for size in (7, 6, 5)] == ["abc def", "abc d…", "abc…"]


@pytest.mark.parametrize("is_yes", [is_explicit_yes, is_yes_to_change, is_yes_to_rule])
def test_a_yes_with_a_condition_or_a_doubt_agrees_to_nothing(is_yes):
    plain = ["y", "Yes, please!", "好的。"]
    hedged = [
        "yes, but…",
        "yes if it is fast",
        "yes?",
        "no",
        "好的，但是…",
        "好是好",
        "对不对",
        "",
    ]
    assert list(filter(is_yes, [*plain, *hedged])) == plain


def test_every_right_is_about_a_command():
    assert {*RIGHTS} - {*COMMANDS} == {"setting up"}


def test_chinese_stands_only_with_the_catalogue():
    assert {path.parts[0] for path, text in SOURCES.items() if re.search("[一-鿿]", text)} == {"i18n"}


def test_no_code_outside_a_clients_module_goes_by_its_name():
    def names_one(text):
        nodes = ast.walk(ast.parse(text)) if re.search("claude|codex|opencode", text.lower()) else ()
        constants = (node.value for node in nodes if isinstance(node, ast.Constant))
        return any(
            re.fullmatch(r"claude|codex|opencode|(CLAUDE|CODEX|OPENCODE)_\w+", str(value))
            for value in constants
        )

    found = {str(path) for path, text in SOURCES.items() if path.parts[0] != "scripted" and names_one(text)}
    assert {path for path in found if not path.startswith("agents/clients/")} == {"client_names.py"}


def test_no_room_but_work_goes_by_the_kind_of_workspace():
    def goes_by_it(text):
        nodes = ast.walk(ast.parse(text)) if "workspace" in text else ()
        compared = (ast.unparse(node) for node in nodes if isinstance(node, ast.Compare))
        named = r"WorkspaceKind\.[A-Z]|isinstance\(.*Workspace|has_private_repository|team(\(\))?\.opens_pull"
        return re.search(named, text) or any(
            "workspace" in each and re.search("'(folder|merge|branch|pr)'", each) for each in compared
        )

    outside = {str(path): text for path, text in SOURCES.items() if path.parts[0] != "work"}
    assert {path for path, text in outside.items() if goes_by_it(text)} == {
        "harness/team/settings.py",  # declares the setting
        *("sandbox/dirs.py", "forge/sync.py"),  # lie below work/
        "run/slots.py",  # is asked by each tick that waits for its turn
    }


@pytest.mark.parametrize("kind", WorkspaceKind)
def test_the_team_tells_lower_rooms_what_the_workspace_tells_the_others(kind):
    team = Team(workspace=kind)
    assert team.has_private_repository == kind_for(team).has_worktree
    assert team.opens_pull_requests == kind_for(team).opens_pull_requests
