import json
import os
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from perpetuum.agents.processes import identify
from perpetuum.cli import run
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.runtime.records import AgentRecord, ProcessId, RunRecord, Verdict, write_run
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import Skip, update_state
from perpetuum.harness.runtime.usage import Tokens, hold_client, spend
from perpetuum.harness.schedule import edit_schedule
from perpetuum.health.status import project_status

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


def record(**changes):
    agents = (
        AgentRecord("project-supervisor", "project-supervisor", "claude", state="waiting", tokens=12_000),
        AgentRecord("story-supervisor-1", "story-supervisor", "claude", "project-supervisor", tokens=30_000),
        AgentRecord("validator-1", "validator", "codex", "story-supervisor-1", tokens=None),
    )
    started = datetime.now(UTC) - HOUR
    base = RunRecord("R-20270104-020000-000", started, "tick", identify(os.getpid()), "socket", agents=agents)
    return replace(base, story="S-1", story_title="Export orders", phase="validating", **changes)


def shown(capsys, *words):
    assert run(["status", *words]) == 0
    return capsys.readouterr().out


def test_an_empty_home_gets_a_first_step_and_is_not_created(home, capsys):
    assert "perpetuum setup PATH" in shown(capsys)
    assert json.loads(shown(capsys, "--json"))["projects"] == []
    assert not home.path.exists()


def test_the_next_run_is_in_the_projects_zone(add):
    status = project_status(add(), NOW)
    assert (status.state, status.next_run.isoformat()) == ("idle", "2027-01-05T02:00:00+01:00")


@pytest.mark.parametrize(
    ("change", "state"), [({"paused": True}, "paused"), ({"enabled": False}, "disabled")]
)
def test_a_project_that_is_switched_off_has_no_next_run(add, change, state):
    edit_schedule(project := add(), **change)
    status = project_status(project, NOW)
    assert (status.state, status.next_run) == (state, None)


def test_the_next_run_comes_after_whatever_holds_the_project_longest(add, home):
    project = add(crons=["0 * * * *"])

    def state_and_next_run():
        status = project_status(project, NOW)
        return status.state, f"{status.next_run:%d %H:%M}"

    hold_client(home, "codex", NOW + 99 * HOUR, NOW)
    assert state_and_next_run() == ("idle", "04 14:00")
    update_state(project, failures=3, backoff_until=NOW + 2.5 * HOUR)
    assert state_and_next_run() == ("backing off", "04 16:00")
    edit_schedule(project, max_tokens_per_day=1000)
    spend(project, date(2027, 1, 4), tokens=Tokens(1000))
    assert state_and_next_run() == ("over budget", "05 00:00")
    hold_client(home, "claude", NOW + 47.5 * HOUR, NOW)
    assert state_and_next_run() == ("limited", "06 13:00")


def test_a_live_run_shows_its_story_phase_and_agent_tree(add, capsys):
    project = add(timezone="UTC")
    write_run(project, live := record(verdicts=(Verdict(1, False, "no header row", NOW),)))
    update_state(project, run=live.id)
    edit_schedule(project, max_tokens_per_day=2_000_000, max_runs_per_day=3)
    spend(project, datetime.now(UTC).date(), runs=1, tokens=Tokens(42_000))
    lines = shown(capsys).splitlines()
    assert lines[:5] == [
        "shop: running for 1 h",
        '  now       S-1 "Export orders": validating, after 1 rejection',
        "            project-supervisor           claude  waiting       12k tokens",
        "              story-supervisor-1         claude  working       30k tokens",
        "                validator-1              codex   working   unknown tokens",
    ]
    assert "  today     1 of 3 runs, 42k of 2.0M tokens" in lines
    assert json.loads(shown(capsys, "shop", "--json"))["projects"][0]["run"]["agents"][1]["tokens"] == 30_000


def test_a_run_whose_keeper_died_is_not_shown_as_running(add):
    write_run(project := add(), dead := record(keeper=ProcessId(os.getpid(), 1.0)))
    update_state(project, run=dead.id)
    assert project_status(project, NOW).state == "idle"


def test_what_waits_comes_first_then_the_skip_and_the_last_run(add, capsys):
    project = add()
    item = desk.ask(project, Ask("b", "i", "e", "r", "Order date or ship date?"))
    write_run(project, record(outcome=Outcome.WAITING, summary="Asked \x1b[2Jabout\ndates", tokens=310_000))
    update_state(project, last_skip=Skip(datetime.now(UTC), "nothing to do last time"))
    text = shown(capsys)
    assert text.startswith("Waiting for you: 1")
    assert f"shop: question {item.id}: Order date or ship date?" in text
    assert "ago: nothing to do last time" in text
    assert 'S-1 "Export orders": waiting, 310k tokens\n            Asked about dates' in text
    assert "perpetuum install-units" in text
    assert "\x1b" not in text
    assert project_status(project, NOW).questions == 1


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("schedule.yaml", b"cron: [61 * * * *]"),
        ("project.yaml", b"path: ["),
        ("team.md", b"---\nchecks: x"),
        ("goal.md", b"\xff\xfe"),
        ("goal.md", b""),
    ],
)
def test_a_broken_project_is_named_and_hides_no_other(add, capsys, file, content):
    (add("broken").folder / file).write_bytes(content)
    add()
    broken, shop = json.loads(shown(capsys, "--json"))["projects"]
    assert (broken["state"], broken["next_run"], shop["state"]) == ("broken", None, "idle")
    assert file in broken["problems"][0]
    assert f"broken: broken\n  cause     {broken['problems'][0]}" in shown(capsys)


def test_a_project_whose_folder_is_gone_is_broken(add, repo):
    project = add()
    shutil.rmtree(repo)
    assert project_status(project, NOW).state == "broken"
