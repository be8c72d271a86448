"""It fails closed, and `doctor` and `setup` say why."""

import os
import re
import shutil
from pathlib import Path

import pytest

from perpetuum.agents.clients.claude import sandbox as claude_sandbox
from perpetuum.commands.setup import draft as setup_draft
from perpetuum.commands.setup.sandbox import propose_hosts
from perpetuum.commands.setup.summary import facts
from perpetuum.harness.home import Home
from perpetuum.sandbox.dirs import project_dirs
from perpetuum.scripted.sandbox_trial import try_client
from tests.programs import program
from tests.sandbox.world import ALLOWED, REFUSED
from tests.shop import Shop

pytestmark = pytest.mark.sandbox


def without(lacking, tmp_path, monkeypatch):
    """PATH becomes one folder with links to all else that was on it."""
    (folder := tmp_path / "links").mkdir()
    for name in (
        "git",
        "tmux",
        "claude",
        "codex",
        "srt",
        "bwrap",
        "socat",
        "rg",
        "which",
        "sh",
        "bash",
        "env",
        "cat",
    ):
        if name != lacking:
            (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    return folder


def missing_part(scripted, tmp_path, monkeypatch):
    without("srt", tmp_path, monkeypatch)
    return "needs .*sandbox-runtime", "perpetuum install-sandbox"


def no_namespaces(scripted, tmp_path, monkeypatch):
    """The real bubblewrap, below one that forbids further user namespaces."""
    real = shutil.which("bwrap")
    script = without("bwrap", tmp_path, monkeypatch) / "bwrap"
    script.write_text(f'#!/bin/sh\nexec {real} --unshare-user --disable-userns --dev-bind / / {real} "$@"\n')
    script.chmod(0o755)
    return "does not start on this machine: bwrap", "AppArmor"


def allow_rule(scripted, tmp_path, monkeypatch):
    (rules := scripted.folder / "codex/rules").mkdir()
    (rules / "default.rules").write_text('prefix_rule(pattern=["npm", "test"], decision="allow")\n')
    return "default.rules has an `allow` rule", "Remove those rules"


def damaged_repository(scripted, tmp_path, monkeypatch):
    (scripted.shops[0].folder / ".git/HEAD").unlink()
    return "is damaged, or no longer the repository. Restore it", "Mend the repository"


@pytest.mark.parametrize("fault", [missing_part, no_namespaces, allow_rule, damaged_repository])
def test_no_agent_starts_without_a_sound_sandbox(scripted, repo, cli, fault, tmp_path, monkeypatch):
    shop = scripted.shop(repo, "codex", permissions="confined", workspace="merge")
    shop.add_story()
    project_dirs(shop.project)  # as after an earlier run
    cause, fix = fault(scripted, tmp_path, monkeypatch)
    for _ in range(2):
        shop.tick(status=1)
    [escalation] = shop.open_items
    assert re.search(cause, escalation.ask.background) and fix in escalation.ask.recommendation
    assert not scripted.model.turns and not shop.runs
    assert any(re.search(cause, each["problem"]) for each in cli.json("doctor", status=1)["problems"])
    cli("status")


def test_doctor_tries_both_clients_and_names_the_hosts_that_the_checks_ask_for(scripted, world, cli):
    team = {"permissions": "confined", "allow": {"hosts": [ALLOWED]}, "agents": {"validator": "codex"}}
    scripted.shop(world.repo, **team, prepare=[f"curl -fs {world.url(world.refused)}"], checks=["true"])
    said = cli("doctor", "--checks", status=1).stdout
    assert f"`allow: {{hosts: [{ALLOWED}, {REFUSED}]}}`" in said and "the sandbox" not in said
    assert not world.refused.asked and not [*Path.home().glob(".perpetuum-probe-*")]


def test_doctor_notices_a_client_that_no_longer_uses_our_wrapper(clients, monkeypatch):
    monkeypatch.setattr(claude_sandbox, "_PREFIX", "CLAUDE_CODE_RENAMED_PREFIX")
    assert "it read a dummy file in your home" in try_client("claude", os.environ["PATH"]).problem


def test_setup_says_where_confined_does_not_work(clients, repo, tmp_path, monkeypatch):
    draft = setup_draft.prepare(Home.current(), repo)
    assert draft.project.team().confined and not draft.why_not_confined
    assert {path.name for path in repo.iterdir()} == {
        ".git",
        "README.md",
    } and not Home.current().path.exists()
    draft.discard()
    without("socat", tmp_path, monkeypatch)
    draft = setup_draft.prepare(Home.current(), repo)
    assert draft.project.team().confined and "needs socat" in facts(draft)
    draft.discard()


def test_setup_proposes_the_hosts_that_prepare_and_the_checks_ask_for(clients, world):
    checks = [f"curl -s {world.url(world.refused)}; {world.board_by_proxy}"]
    prepare = [f"curl -s {world.url(world.allowed)}"]
    shop, said = Shop(world.repo, permissions="confined", prepare=prepare, checks=checks), []
    propose_hosts(shop.project, said.append, lambda question: False)
    assert f"`allow: {{hosts: [{ALLOWED}, {REFUSED}]}}`" in said[-1] and not shop.project.team().allow.hosts
    propose_hosts(shop.project, said.append, lambda question: True)
    assert shop.project.team().allow.hosts == (ALLOWED, REFUSED) and not world.board.asked


def test_nothing_is_installed_before_a_yes(clients, cli, tmp_path, monkeypatch):
    node = program("node-22")
    (without("srt", tmp_path, monkeypatch) / "node").symlink_to(node)
    said = cli("doctor", "--install", input="\n", status=1).stderr
    assert "npm install --global" in said and "is not installed" in said
    assert not (Path.home() / ".local").exists()
