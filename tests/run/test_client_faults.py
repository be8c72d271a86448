"""Faults of the clients and their servers, each with the real client."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.usage import read_limits, read_usage
from perpetuum.harness.schedule import edit_schedule
from perpetuum.scripted import roles
from perpetuum.scripted.model import Fail, Hang, Say
from tests.clients import CLIENT_NAMES

pytestmark = pytest.mark.sandbox
both_clients = pytest.mark.parametrize("client", CLIENT_NAMES)


@both_clients
def test_an_untrusted_folder_closes_the_run_with_the_screen_and_the_fix(scripted, repo, client):
    shop = scripted.shop(repo, client, trusted=False)
    id = shop.add_story()
    shop.run(status=1)
    [item] = shop.open_items
    assert "Trust this folder?" in item.ask.evidence and client in item.ask.recommendation
    assert shop.story(id).status == "ready" and not scripted.model.turns


@both_clients
def test_an_expired_login_is_one_escalation_and_the_story_is_not_blamed(scripted, repo, client):
    shop = scripted.shop(repo, agents={"executor": client})
    id = shop.add_story()
    scripted.script(executor=lambda agent: [Fail(401)])
    shop.run(status=1)
    [item] = shop.open_items
    assert "login" in item.ask.recommendation and shop.runs[0].outcome is Outcome.BLOCKED
    assert shop.story(id).status == "in_progress" and "Build what the Story asks for." in shop.story(id).body

    scripted.script()
    shop.run()
    assert (shop.story(id).status, shop.story(id).rounds) == ("done", 1) and not shop.open_items


@both_clients
def test_a_usage_limit_holds_that_client_in_every_project_until_the_reset(scripted, repo, client):
    shop = scripted.shop(repo, client, subscription=True)
    other = scripted.shop(repo, client, subscription=True, id="other")
    id = shop.add_story()
    scripted.script(story_supervisor=lambda agent: [Fail(429, resets_in=3 * 86400)])
    shop.run()
    now = datetime.now(UTC)
    assert abs(read_limits(shop.home, now)[client] - now - timedelta(days=3)) < timedelta(minutes=5)
    assert read_limits(shop.home, now + timedelta(days=3, minutes=5)) == {}
    assert shop.runs[0].outcome is Outcome.LIMITED and shop.story(id).status == "in_progress"

    requests = len(scripted.model.turns)
    for each in (shop, other):
        assert f"a usage limit holds {client}" in each.tick() + each.run()
    assert len(scripted.model.turns) == requests


@both_clients
def test_a_child_that_fails_hangs_or_dies_is_replaced_and_its_parent_told_once(scripted, repo, client):
    troubles = {"executor-1": [Fail(500)], "executor-2": [Hang()], "executor-3": ["sleep 600"]}
    shop = scripted.shop(repo, agents={"executor": client}, stall_after="12s")
    id = shop.add_story()
    scripted.script(executor=lambda agent: troubles.get(agent.name) or roles.executor(agent))
    keeper = shop.spawn()
    shop.wait_for(lambda: scripted.turns("executor-3"))
    psutil.Process(shop.agent("executor-3").process.pid).kill()
    shop.finish(keeper)
    notices = [prompt for prompt in scripted.prompts("story-supervisor")[1:] if "has been closed" in prompt]
    assert [name in notice for name, notice in zip(troubles, notices, strict=True)] == [True] * 3
    assert shop.story(id).status == "done"


def test_a_project_supervisor_that_meets_a_question_starts_again_and_both_sessions_count(scripted, repo):
    shop = scripted.shop(repo, permissions="full", stall_after="12s")
    settings = Path(shop.home.environment()["CLAUDE_CONFIG_DIR"], "settings.json")
    settings.write_text('{"permissions": {"ask": ["Bash(git push*)"]}}')

    def first_asks(agent):
        return (
            ["git push"]
            if len(scripted.turns("project-supervisor")) == 1
            else roles.project_supervisor(agent)
        )

    scripted.script(project_supervisor=first_asks)
    assert "starts again: Claude Code asks for a permission" in shop.run()
    [run] = shop.runs
    assert run.outcome is Outcome.IDLE and not shop.open_items
    # The run may close before its last reply.
    assert len(scripted.turns("project-supervisor")) - run.agents[0].tokens // 120 in {0, 1}


def test_no_credit_is_one_escalation_and_holds_no_other_project(scripted, repo):
    shop = scripted.shop(repo)
    scripted.script(project_supervisor=lambda agent: [Fail(400, message="Your credit balance is too low.")])
    for _ in range(2):
        shop.run(status=1)
    [item] = shop.open_items
    assert "Credit balance is too low" in item.ask.background and "Add credit" in item.ask.recommendation
    assert not read_limits(shop.home, datetime.now(UTC))


def test_three_failed_runs_escalate_and_back_off_until_one_succeeds(scripted, repo):
    shop = scripted.shop(repo)
    for step in (Say("I will just stop here."), Fail(500), Say("And here.")):
        assert not shop.open_items
        scripted.script(project_supervisor=lambda agent, step=step: [step])
        assert "run ended, failed" in shop.tick(status=1)
    assert [item.key for item in shop.open_items] == ["failures"]
    assert "backing off" in shop.tick()

    scripted.script()
    shop.run()
    assert not shop.open_items


def test_an_empty_board_costs_one_run_and_text_about_limits_pauses_nothing(scripted, repo):
    words = "You've hit your usage limit · resets 7:17pm (UTC). API Error: 401. Trust this folder?"
    shop = scripted.shop(repo)
    scripted.script(explorer=lambda agent: [f'echo "{words}"', roles.report(words), Say(words)])
    shop.tick()
    for _ in range(3):
        assert "nothing has changed" in shop.tick()
    assert [run.outcome for run in shop.runs] == [Outcome.IDLE]
    assert not read_limits(shop.home, datetime.now(UTC))


@both_clients
def test_the_token_budget_holds_in_the_middle_of_a_turn(scripted, repo, client):
    shop = scripted.shop(repo, agents={"executor": client})
    id = shop.add_story()
    edit_schedule(shop.project, max_tokens_per_day=1200)
    scripted.script(executor=lambda agent: ["sleep 0.3"] * 500)
    shop.tick()
    assert shop.runs[0].outcome is Outcome.OVER_BUDGET and shop.story(id).status == "in_progress"
    assert read_usage(shop.project).on(datetime.now(UTC).date()).tokens.count >= 1200
    assert len(scripted.turns("executor")) < 50
    assert "budget is spent" in shop.tick()
