from types import SimpleNamespace

import pytest

from perpetuum.errors import Unreadable
from perpetuum.harness.team.models import Model
from perpetuum.harness.team.settings import check_efforts, model_for, read_team
from perpetuum.roles import Role

CLAUDE_PROJECT = SimpleNamespace(client="claude")


def team_of(path, settings):
    team = read_team(path / "team.md", f"---\n{settings}\n---\n")
    check_efforts(path / "team.md", CLAUDE_PROJECT, team)
    return team


def test_a_role_has_its_own_choice_and_a_model_stays_with_its_client(tmp_path):
    team = team_of(
        tmp_path,
        """model: sonnet
effort: Low
agents:
  executor: {client: claude, model: opus, effort: X-High}
  validator: codex
  reviewer: {client: codex, model: gpt-6-sol, effort: ultra}
  reporter: {model: haiku, modle: x}""",
    )
    assert {role: own.client for role, own in team.agents.items() if own.client} == {
        "executor": "claude",
        "validator": "codex",
        "reviewer": "codex",
    }
    expected = {
        Role.EXECUTOR: Model("opus", "xhigh"),
        Role.ORCHESTRATOR: Model("opus", "xhigh"),
        Role.VALIDATOR: Model(None, "low"),
        Role.REVIEWER: Model("gpt-6-sol", "ultra"),
        Role.REPORTER: Model("haiku", "low"),
        Role.EXPLORER: Model("sonnet", "low"),
    }
    assert {role: model_for(role, CLAUDE_PROJECT, team) for role in expected} == expected
    [warning] = team.warnings
    assert "`agents.reporter.modle`" in warning and "`model`" in warning


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("effort: hihg", "`effort`: `hihg` is not one of low, medium, high"),
        ("effort: ultra", "the efforts that claude knows"),
        ("agents: {executor: {effort: minimal}}", "the `effort` of executor"),
        ("agents: {executor: {client: claude, effort: none}}", "`agents.executor.effort`"),
        ("agents: {executor: opus}", "is not one of claude, codex"),
        ("model: Opus 5", "`model`: give one word"),
    ],
)
def test_a_slip_is_refused_by_name(tmp_path, settings, words):
    with pytest.raises(Unreadable, match=words):
        team_of(tmp_path, settings)
