"""What a run does about faults of the clients and their servers.

tests/agents shows that each client's fault is recognised, so one real client will do here.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from perpetuum.agents.signals import Cause
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.usage import read_limits, read_usage
from perpetuum.harness.schedule import edit_schedule
from perpetuum.roles import Role
from perpetuum.run.rules.commands import Report, Start
from perpetuum.scripted import roles
from perpetuum.scripted.model import Fail, Hang, Say
from tests.clients import CLIENT_NAMES
from tests.run import falling, puppets
from tests.run.lean import lean_shop
from tests.run.puppets import WAIT
from tests.shop import Shop
from tests.weeks.rig import tick


@pytest.mark.parametrize("client", CLIENT_NAMES)
def test_an_untrusted_folder_closes_the_run_with_the_screen_and_the_fix(scripted, repo, client):
    shop = scripted.shop(repo, client, trusted=False)
    id = shop.add_story()
    shop.run(status=1)
    [item] = shop.open_items
    assert "Trust this folder?" in item.ask.evidence and client in item.ask.recommendation
    assert shop.story(id).status == "ready" and not scripted.model.turns


def test_an_expired_login_is_one_escalation_that_says_how_to_sign_in(scripted, repo):
    shop, id = lean_shop(scripted, repo, "codex")
    scripted.script(executor=lambda agent: [Fail(401)])
    shop.run(status=1)
    [item] = shop.open_items
    assert "login" in item.ask.recommendation and shop.runs[0].outcome is Outcome.BLOCKED
    assert shop.story(id).status == "in_progress"


def test_after_an_expired_login_the_story_is_handed_over_and_not_blamed(repo):
    shop = Shop(repo)
    id = shop.add_story()
    record, _ = falling.play(shop, {(Role.EXECUTOR, "claude"): Cause.LOGIN})
    assert record.outcome is Outcome.BLOCKED and len(shop.open_items) == 1
    assert shop.story(id).status == "in_progress" and "Build it." in shop.story(id).body

    tick(shop)
    assert (shop.story(id).status, shop.story(id).rounds) == ("done", 1) and not shop.open_items


def test_a_usage_limit_holds_that_client_in_every_project_until_the_reset(scripted, repo):
    shop, id = lean_shop(scripted, repo, subscription=True)
    other = scripted.shop(repo, subscription=True, id="other")
    scripted.script(executor=lambda agent: [Fail(429, resets_in=3 * 86400)])
    shop.run()
    now = datetime.now(UTC)
    assert abs(read_limits(shop.home, now)["claude"] - now - timedelta(days=3)) < timedelta(minutes=5)
    assert read_limits(shop.home, now + timedelta(days=3, minutes=5)) == {}
    assert shop.runs[0].outcome is Outcome.LIMITED and shop.story(id).status == "in_progress"

    requests = len(scripted.model.turns)
    for each in (shop, other):
        assert "a usage limit holds claude" in each.tick() + each.run()
    assert len(scripted.model.turns) == requests


def test_a_child_that_fails_hangs_or_dies_is_replaced_and_its_parent_told_once(repo):
    troubles = {"executor-1": Cause.SERVER, "executor-2": Cause.STALLED, "executor-3": Cause.DIED}
    shop = Shop(repo)
    id = shop.add_story()

    def executor(me):
        if me.launch.name in troubles:
            yield troubles[me.launch.name]
        yield from puppets.executor(me)

    def story_supervisor(me):
        for role in [*["executor"] * 4, "validator", "explorer"]:
            yield Start(role, "Go.")
            yield WAIT
        yield Report("It is settled.")

    _, crew = falling.play(shop, {}, executor=executor, story_supervisor=story_supervisor)
    notices = [(to, text) for to, text in crew.messages if "has been closed" in text]
    for name, (to, text) in zip(troubles, notices, strict=True):
        assert to == "story-supervisor-1" and name in text
    assert shop.story(id).status == "done"


def test_a_client_that_is_killed_is_replaced(scripted, repo):
    shop, _ = lean_shop(scripted, repo)
    scripted.script(executor=lambda agent: [Hang()])
    keeper = shop.spawn()
    shop.wait_for(lambda: scripted.turns("executor-1"))
    psutil.Process(shop.agent("executor-1").process.pid).kill()
    shop.wait_for(lambda: scripted.turns("executor-2"))
    keeper.terminate()
    shop.finish(keeper)
    [prompt] = scripted.prompts("story-supervisor")
    assert "executor-1 has been closed" in prompt


def test_a_project_supervisor_that_meets_a_question_starts_again_and_both_sessions_count(scripted, repo):
    shop = scripted.shop(repo, permissions="full", stall_after="12s")
    settings = Path(shop.home.environment()["CLAUDE_CONFIG_DIR"], "settings.json")
    settings.write_text('{"permissions": {"ask": ["Bash(git push*)"]}}')

    def first_asks(agent):
        return ["git push" if len(scripted.turns("project-supervisor")) == 1 else roles.report("No work.")]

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
    for step, stall_after, words in (
        (Say("I will just stop here."), None, "stopped without a report"),
        (Fail(500), None, "cannot go on"),
        (Hang(), "2s", "has waited for its model"),
    ):
        assert not shop.open_items
        shop.set_team(stall_after=stall_after)
        scripted.script(project_supervisor=lambda agent, step=step: [step])
        assert "run ended, failed" in shop.tick(status=1) and words in shop.runs[0].summary
    assert [item.key for item in shop.open_items] == ["failures"]
    assert "backing off" in shop.tick()

    assert tick(shop).outcome is Outcome.IDLE and not shop.open_items


def test_an_empty_board_costs_one_run_and_text_about_limits_pauses_nothing(scripted, repo):
    words = "You've hit your usage limit · resets 7:17pm (UTC). API Error: 401. Trust this folder?"
    shop = scripted.shop(repo)
    scripted.script(project_supervisor=lambda agent: [f'echo "{words}"', roles.report(words), Say(words)])
    shop.tick()
    for _ in range(2):
        assert "nothing has changed" in shop.tick()
    assert [run.outcome for run in shop.runs] == [Outcome.IDLE]
    assert not read_limits(shop.home, datetime.now(UTC))


def test_the_token_budget_holds_in_the_middle_of_a_turn(scripted, repo):
    shop, id = lean_shop(scripted, repo, "codex")
    edit_schedule(shop.project, max_tokens_per_day=360)
    scripted.script(executor=lambda agent: ["sleep 0.3"] * 500)
    shop.tick()
    assert shop.runs[0].outcome is Outcome.OVER_BUDGET and shop.story(id).status == "in_progress"
    assert read_usage(shop.project).on(datetime.now(UTC).date()).tokens.count >= 360
    assert len(scripted.turns("executor")) < 50
    assert "budget is spent" in shop.tick()
