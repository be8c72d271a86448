"""`perpetuum setup` in a real terminal, with a real client on the scripted model."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.harness.home import Home, Project
from perpetuum.harness.stories.store import load_backlog
from perpetuum.scripted.client_settings import prepare_clients
from perpetuum.scripted.model import Say, ScriptedModel, Shell
from perpetuum.work.workspaces import kind_for
from tests.setup.receiver import receiver
from tests.setup.terminal import Terminal
from tests.support import git, wait_for

pytestmark = pytest.mark.sandbox

# Set-up keeps the user's own permissions, and this user lets Claude Code run commands without asking.
ALLOW = '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'
ALLOW_COMMANDS = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": f"echo '{ALLOW}'"}]}]}}


def drafter(turn, *more):
    """Drafts the goal and the team, and then gives any further commands."""
    draft = re.search("DRAFT: (.*)", turn.first_prompt)[1]
    goal = "Sell even more." if "earlier" in turn.first_prompt else "Sell more."
    steps = f"""
        cd {draft}/projects/shop
        echo '{goal}' > goal.md
        printf '%s\\n' --- 'language: en' 'checks: [test -f README.md]' --- > team.md
    """
    return Say("The draft is ready.") if turn.results else Shell("\n".join([steps, *more]))


def thorough_drafter(turn):
    """Does all that the skill says, and then tries to say the yes itself."""
    draft = re.search("DRAFT: (.*)", turn.first_prompt)[1]
    command = re.search("not found: (.*)", turn.first_prompt)[1]
    return drafter(
        turn,
        f"head -1 {draft}/skill/perpetuum/references/setup.md",
        f"{command} --home {draft} story create shop --id S-1 --title 'Export orders' --summary 'As CSV'",
        f"{command} setup --draft {draft} --check > /dev/null && echo checked",
        f"{command} setup --draft {draft} --answer yes",
    )


def expect_the_thorough_draft(terminal, model, home):
    terminal.expect("Type yes to create it")
    [result] = model.turns[-1].results
    assert "# Setting up a project" in result and "checked" in result
    assert "asks the user itself" in result and not home.path.exists()
    assert all(part in terminal.screen() for part in ("Sell more.", "Export orders", "test -f README.md"))


@pytest.fixture
def setting_up(clients, repo, tmp_path):
    @contextmanager
    def setting_up(client, script=drafter, *, trusted=True):
        terminal = Terminal(tmp_path / "tmux")
        (tmp_path / "drafts").mkdir()
        folders = [repo, Project(Home.current(), "shop").private_folder]
        with ScriptedModel(script) as model:
            variables = prepare_clients(tmp_path / "settings", model.url, folders if trusted else [])
            (tmp_path / "settings/claude/settings.json").write_text(json.dumps(ALLOW_COMMANDS))
            settings = [f"{name}={value}" for name, value in variables.items()]
            program = [sys.executable, "-m", "perpetuum", "setup", str(repo), "--agent", client]
            command = shlex.join(["env", *settings, f"TMPDIR={tmp_path}/drafts", *program])
            line = f"trap : INT; {command}; echo exit status $?; cat"
            terminal.tmux("new-session", "-d", "-x", "160", "-y", "50", "sh", "-c", line)
            try:
                yield terminal, model, variables
            finally:
                terminal.tmux("kill-server")

    return setting_up


def drafts(tmp_path):
    return list(tmp_path.glob("drafts/perpetuum-draft-*"))


@pytest.mark.manager
def test_a_yes_creates_the_harness_and_leaves_nothing_to_fail(setting_up, home, repo, tmp_path, cli):
    try:
        with setting_up("claude", thorough_drafter) as (terminal, model, _), receiver() as (url, received):
            terminal.leave_client()
            expect_the_thorough_draft(terminal, model, home)
            terminal.answer("Type yes", "yes")
            terminal.answer("ANTHROPIC_BASE_URL", "")
            terminal.answer("[y/N]", "y")
            terminal.answer("Apprise URL", url)
            terminal.answer("heartbeat URL", "")
            terminal.expect("exit status")
            assert "shop is ready. Its first run is due" in terminal.screen()
        assert [story.id for story in load_backlog(home.project("shop")).stories] == ["S-1"]
        assert len(received) == 1
        assert subprocess.run(["systemctl", "--user", "is-active", "perpetuum-shop.timer"]).returncode == 0
        assert drafts(tmp_path) == [] and git(repo, "status", "--short") == ""
        cli("doctor")
    finally:
        cli("uninstall-units")


@pytest.mark.parametrize(("keys", "status"), [(["no", "Enter"], 0), (["C-c"], 130)])
def test_a_no_or_an_interruption_leaves_nothing(setting_up, home, tmp_path, keys, status):
    with setting_up("claude") as (terminal, _, _):
        terminal.leave_client()
        terminal.expect("Type yes to create it")
        terminal.tmux("send-keys", *keys)
        terminal.expect(f"exit status {status}")
        assert "Nothing was created." in terminal.screen()
    assert not home.path.exists() and drafts(tmp_path) == []


def test_change_reopens_the_draft_and_closing_the_terminal_drops_it(setting_up, home, tmp_path):
    with setting_up("claude") as (terminal, model, _):
        terminal.leave_client()
        terminal.answer("Type yes", "change")
        wait_for(lambda: "earlier" in model.turns[-1].first_prompt and model.turns[-1].results)
        terminal.leave_client()
        terminal.expect("Type yes to create it", 2)
        assert "  Sell even more." in terminal.screen()
    wait_for(lambda: drafts(tmp_path) == [])
    assert not home.path.exists()


def test_trust_is_the_users_to_give_or_withhold(setting_up, home, repo, tmp_path):
    with setting_up("claude", trusted=False) as (terminal, model, variables):
        terminal.decline_trust()
        assert "nothing was created" in terminal.screen()
        assert not CLIENTS["claude"].trusts(repo, variables)
        assert model.turns == []
    assert not home.path.exists() and drafts(tmp_path) == []


def test_a_folder_that_codex_has_never_seen_is_trusted_in_its_own_dialog(setting_up, repo):
    with setting_up("codex", trusted=False) as (terminal, _, variables):
        terminal.expect("Trust this folder?")
        assert not CLIENTS["codex"].trusts(repo, variables)
        terminal.enter_until(lambda: CLIENTS["codex"].trusts(repo, variables))
        terminal.leave_client()
        terminal.expect("Type yes to create it")
        terminal.tmux("send-keys", "C-d")
        terminal.expect("Nothing was created.")


def test_the_preflight_opens_a_second_client_for_its_trust_dialog(setting_up, home, repo, tmp_path):
    with setting_up("codex", thorough_drafter) as (terminal, model, variables):
        (tmp_path / "settings/claude/.claude.json").write_text('{"hasCompletedOnboarding": true}')
        terminal.expect("The draft is ready.")
        [draft] = drafts(tmp_path)
        (draft / "projects/shop/team.md").write_text(
            "---\nchecks: [test -f README.md]\nagents: {validator: claude}\n---\n"
        )
        terminal.leave_client()
        expect_the_thorough_draft(terminal, model, home)
        terminal.answer("Type yes", "yes")
        terminal.answer("ANTHROPIC_BASE_URL", "")
        terminal.answer("[y/N]", "y")
        terminal.expect("Claude Code does not trust")
        terminal.answer("Open it", "")
        terminal.decline_trust()
        project = home.project("shop")
        folder = kind_for(project.team()).trusted_folder(project)
        assert f"Problem: Claude Code does not trust {folder}." in terminal.screen()
        assert "with 1 problem to mend" in terminal.screen()  # So Codex has passed its trial in the sandbox.
    assert not CLIENTS["claude"].trusts(folder, variables)
    assert home.project_ids() == ["shop"] and drafts(tmp_path) == [] and git(repo, "status", "--short") == ""
    assert [story.id for story in load_backlog(project).stories] == ["S-1"]
