"""Whole runs under `supervision: lean`, with puppets."""

import os
from unittest.mock import patch

import pytest

from perpetuum.agents.signals import Cause, Fault
from perpetuum.commands.runs import attach_command
from perpetuum.commands.stories import update_story
from perpetuum.errors import Refused
from perpetuum.harness.desk.actions import absorb, instruct
from perpetuum.harness.noticed import add_noticed, noticed_for_explorer, read_noticed
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.keeper.loop import Keeper
from perpetuum.run.rules.commands import Accept, Reject, Report, Send, Start, Wait
from perpetuum.scripted import roles
from perpetuum.scripted.roles import accept
from tests.done.rig import sh
from tests.run.lean import CLEAR
from tests.run.puppets import WAIT, WORK, PuppetCrew, doing, play
from tests.shop import Shop
from tests.support import git

pytestmark = pytest.mark.slow

LEAN = {"supervision": "lean", "checks": ["test -e $(ls S-*.txt | head -1)"]}


@pytest.fixture
def shop(repo):
    return Shop(repo, **LEAN)


def reporting(*texts):
    def part(me):
        for text in texts:
            yield Report(text)
            yield WAIT

    return part


def rejecting(times):
    def part(me):
        for number in range(times):
            yield Reject(me.story, f"Fault `{number}`.")
            yield WAIT
        yield Accept(me.story, "It works.")

    return part


def told(crew, name):
    return "\n".join(text for agent, text in crew.messages if agent == name)


def test_a_clear_story_needs_no_supervisor_and_a_rejection_travels_word_for_word(shop):
    first, *_ = (shop.add_story(body=CLEAR) for _ in range(4))
    record, crew = play(shop, validator=rejecting(1))
    assert (record.outcome, record.story, shop.story(first).rounds) == (Outcome.DONE, first, 2)
    assert [(each.name, each.parent) for each in record.agents] == [
        ("executor-1", None),
        ("validator-1", None),
    ]
    assert "Built." in crew.launches["validator-1"].prompt and "Fault `0`." in told(crew, "executor-1")
    assert record.summary == f"{first} is done: It works."
    assert not any("It works." in launch.prompt for launch in play(shop)[1].launches.values())


def test_what_was_noticed_waits_for_the_explorer_and_then_nothing_to_do_costs_nothing(shop):
    for _ in range(2):
        shop.add_story(body=CLEAR)
    add_noticed(shop.project, "The footer is stale.")
    assert "explorer-1" not in play(shop)[1].launches and read_noticed(shop.project)
    assert "The footer is stale." in play(shop)[1].launches["explorer-1"].prompt
    assert read_noticed(shop.project) and not noticed_for_explorer(shop.project)
    record, crew = play(shop)
    assert (record.outcome, record.agents, crew.launches) == (Outcome.IDLE, (), {})
    shop.project.goal_path.write_text("Sell more.")
    idle = reporting("The goal is met.")
    assert list(play(shop, project_supervisor=idle)[1].launches) == ["project-supervisor-1"]
    assert not play(shop)[1].launches


def test_the_keeper_takes_up_what_the_first_exploration_readies(shop):
    def project_supervisor(me):
        yield Start("explorer", "Look.")

    def explorer(me):
        if not me.story:
            shop.add_story(body=CLEAR)
        yield Report("Added one.")

    record, _ = play(shop, project_supervisor=project_supervisor, explorer=explorer)
    assert record.outcome is Outcome.DONE
    assert {agent.parent for agent in record.agents[1:]} == {"project-supervisor-1"}


def set_criteria(me, role, id, body):
    with patch.dict(os.environ, PERPETUUM_ROLE=role, PERPETUUM_STORY=me.story):
        update_story(me.shop.project, id, section="acceptance", body=body)


@pytest.mark.parametrize("body", [None, "# Acceptance criteria\n\n- [ ] TBD <!-- later -->"])
def test_a_title_alone_starts_two_agents_and_the_executor_states_the_criteria(shop, body):
    shop.set_team(**LEAN, workspace="merge", prepare=["true"])
    story, other = shop.add_story(body=body), shop.add_story(priority="P3")

    def state(me):
        for criteria in ("- It sings and dances.", "- It sings."):
            set_criteria(me, "executor", story, criteria)
        for role, id in (("executor", other), ("validator", story)):
            with pytest.raises(Refused, match="do not change its criteria"):
                set_criteria(me, role, id, "- It hums.")
        me.sh(WORK)

    record, crew = play(shop, executor=doing(state))
    assert record.outcome is Outcome.DONE and list(crew.launches) == ["executor-1", "validator-1"]
    assert "state the fewest" in crew.launches["executor-1"].prompt
    assert all(words in crew.launches["validator-1"].prompt for words in ("- It sings.", "Story's own words"))
    assert "The Executor stated the acceptance criteria." in shop.story(story).body


def test_criteria_that_the_human_has_edited_are_no_longer_the_executors(shop):
    story = shop.add_story()

    def state(me):
        set_criteria(me, "executor", story, "- It sings.")
        update_story(shop.project, story, section="acceptance", body="- It sings in tune.")
        with pytest.raises(Refused, match="do not change its criteria"):
            set_criteria(me, "executor", story, "- It sings.")
        me.sh(WORK)

    assert "Story's own words" not in play(shop, executor=doing(state))[1].launches["validator-1"].prompt


@pytest.mark.parametrize("workspace", ["folder", "merge", "branch"])
def test_the_validator_gets_only_a_green_commit_which_is_checked_once(shop, tmp_path, workspace):
    log = tmp_path / "checked"
    check = f"git rev-parse HEAD >> {log}; echo 7 tests ran; test ! -e bad"
    shop.set_team(supervision="lean", checks=[check], workspace=workspace, prepare=["true"])
    story, refs = shop.add_story(body=CLEAR), git(shop.folder, "for-each-ref", "refs/heads")
    mend = "git rm -q bad; echo mended > good; git add good; git commit -qm good"

    def validator(me):
        assert workspace == "folder" or git(shop.folder, "for-each-ref", "refs/heads") == refs
        yield Accept(story, "It works.")

    executor = doing("touch bad; git add bad; git commit -qm bad", mend)
    record, crew = play(shop, executor=executor, validator=validator)
    assert (record.outcome, shop.story(story).rounds) == (Outcome.DONE, 2) and not told(crew, "validator-1")
    prompt = crew.launches["validator-1"].prompt
    assert "` passed\n    7 tests ran" in prompt and "=== good (added)\n@@ -0,0 +1 @@\n+mended" in prompt
    assert log.read_text().split().count(shop.story(story).commit) == 1
    assert len(log.read_text().split()) == 4  # The red commit twice, its base, and the green one.


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_target_that_moves_during_the_verdict_is_checked_again(shop, workspace):
    shop.set_team(supervision="lean", checks=["test ! -e theirs"], workspace=workspace, max_rounds=1)
    story = shop.add_story(body=CLEAR)

    def validator(me):
        sh(shop.folder, "touch theirs; git add theirs; git commit -qm Theirs")
        yield Accept(story, "It works.")

    record, _ = play(shop, validator=validator)
    assert record.outcome is Outcome.WAITING and "test ! -e theirs" in record.verdicts[-1].text


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_after_a_rejection_the_validator_sees_what_the_executor_has_changed_since(shop, workspace):
    shop.set_team(supervision="lean", checks=["true"], workspace=workspace)
    shop.add_story(body=CLEAR)

    def mend(me):
        sh(shop.folder, "echo users > theirs; git add theirs; git commit -qm Theirs")
        me.sh("echo second > two; git add two; git commit -qm two")

    executor = doing("echo first > one; seq 500 > long; git add one long; git commit -qm one", mend)
    _, crew = play(shop, executor=executor, validator=rejecting(2), story_supervisor=reporting("Go on."))
    prompt = crew.launches["validator-1"].prompt
    assert "+first" in prompt and "long (+500 -0)" in prompt and "+499" not in prompt
    again, unchanged = (text for name, text in crew.messages if name == "validator-1")
    assert "+second" in again and "+first" not in again and "+users" not in again
    assert "No file has changed" in unchanged


def test_a_file_that_the_executor_leaves_twice_in_your_folder_is_for_the_validator_to_judge(shop):
    story = shop.add_story(body=CLEAR)

    def validator(me):
        assert "user's own work: notes" in me.launch.prompt
        yield Accept(story, "It works.", ("notes",))

    record, crew = play(shop, executor=doing(f"{WORK}; echo mine > notes"), validator=validator)
    assert record.outcome is Outcome.DONE and "uncommitted changes: notes" in told(crew, "executor-1")


def test_a_second_red_round_calls_the_story_supervisor(shop):
    shop.set_team(supervision="lean", checks=["test ! -e bad"], workspace="merge", prepare=["true"])
    shop.add_story(body=CLEAR)
    executor = doing("touch bad; git add bad; git commit -qm bad", WORK, "git rm -q bad; git commit -qm good")
    record, crew = play(shop, executor=executor, story_supervisor=reporting("Remove the file."))
    assert record.outcome is Outcome.DONE and "round 2" in crew.launches["story-supervisor-1"].prompt
    last = [text for name, text in crew.messages if name == "executor-1"][-1]
    assert "test ! -e bad" in last and "Remove the file." in last


def test_a_red_base_makes_the_story_wait_with_a_question(shop):
    shop.set_team(supervision="lean", checks=["false"])
    shop.add_story(body=CLEAR)
    record, _ = play(shop, story_supervisor=reporting(*["Try again."] * 5))
    assert record.outcome is Outcome.WAITING and "red on" in shop.open_items[0].ask.decision


def test_a_blocked_story_waits_and_its_next_executor_is_told_how_to_resume(shop):
    story = shop.add_story(body=CLEAR)

    def executor(me):
        yield Report("The API is down.", blocked=True)

    def story_supervisor(me):
        yield Wait(story, "external", "The API is down.", "Call it again.")

    record, crew = play(shop, executor=executor, story_supervisor=story_supervisor)
    assert record.outcome is Outcome.WAITING and "validator-1" not in crew.launches
    update_story(shop.project, story, status="ready")
    record, crew = play(shop)
    assert record.outcome is Outcome.DONE and "story-supervisor-1" not in crew.launches
    prompt = crew.launches["executor-1"].prompt
    assert "Call it again." in prompt and f"{story} waits: The API is down." in prompt


@pytest.mark.parametrize("cause", [Cause.DIED, Cause.SCREEN])
def test_lost_agents_are_replaced_supervisors_included(shop, cause):
    shop.add_story(body=CLEAR)

    class Unlucky(PuppetCrew):
        def start(self, launch):
            super().start(launch)
            if launch.name.endswith("-1"):
                self.stop(launch.name)
                self._signals.append(Fault(launch.name, cause, "it broke"))

    context = shop.context()
    crew = Unlucky(shop, context.folder, {"story_supervisor": reporting("Start anew.", "Judge anew.")})
    record = Keeper(context, crew).keep()
    assert record.outcome is Outcome.DONE
    assert "executor-1 has been closed" in crew.launches["story-supervisor-2"].prompt
    assert all(words in crew.launches["validator-2"].prompt for words in ("Built.", "Judge anew."))


def test_the_humans_word_in_mid_run_reaches_the_executor_and_the_validator(shop):
    story, wishes = shop.add_story(body=CLEAR), []

    def project_supervisor(me):
        assert "Make it blue." in me.launch.prompt
        update_story(shop.project, story, section="acceptance", body="- It is blue.", reason="As asked.")
        absorb(shop.project, wishes[0].id, "Done.")
        yield Send("story-supervisor", "It must be blue.")

    def validator(me):
        wishes.append(instruct(shop.project, "Make it blue."))
        while "It is blue." not in shop.story(story).body:
            yield Send("nobody", "Still judging.")
        yield Report("Ask me again.")
        yield WAIT
        yield Accept(story, "It is blue.")

    parts = {"project_supervisor": project_supervisor, "story_supervisor": reporting("Go on.")}
    record, crew = play(shop, validator=validator, **parts)
    assert record.outcome is Outcome.DONE and "It must be blue." in told(crew, "executor-1")
    assert "- It is blue." in told(crew, "validator-1")


def test_input_is_absorbed_before_a_story_is_chosen(shop):
    _, second = shop.add_story(body=CLEAR), shop.add_story(body=CLEAR)
    item = instruct(shop.project, "The second goes first.")

    def project_supervisor(me):
        update_story(shop.project, second, priority="P0")
        absorb(shop.project, item.id, "Done.")
        yield Report("Reordered.")

    record, _ = play(shop, project_supervisor=project_supervisor)
    assert (record.outcome, record.story) == (Outcome.DONE, second)


def test_with_cc_use_the_keeper_still_starts_its_own_agents(shop):
    shop.set_team(**LEAN, delegate="cc-use", permissions="full")
    shop.add_story(body=CLEAR)
    assert play(shop)[0].outcome is Outcome.DONE


def test_with_real_clients_a_title_becomes_a_done_story_and_the_next_run_is_free(scripted, repo, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-stray")
    checks = ["! env | grep dummy-stray", "perpetuum --version"]
    shop, go = scripted.shop(repo, supervision="lean", checks=checks), repo.parent / "go"
    story = shop.add_story()
    scripted.script(
        executor=lambda agent: ["env", *roles.executor(agent)],
        validator=lambda agent: [f"until test -e {go}; do sleep 0.2; done", accept("It is there.")],
    )
    keeper = shop.spawn()
    shop.agent("validator-1")
    assert "validator-1" in " ".join(attach_command(shop.project, None, writable=False))
    status = shop.spawn("status").communicate()[0]
    assert "executor-1" in status and "supervisor-1" not in status
    go.touch()
    shop.finish(keeper)
    assert shop.story(story).status == "done" and "- As the title says." in scripted.prompts("validator")[0]

    variables = scripted.turns("executor")[1].results[0]
    assert "dummy-stray" not in variables and shop.story(story).verdict == "checked"
    for line in (
        f"HOME={shop.home.path}",
        "PROJECT=shop",
        "ROLE=executor",
        "AGENT=executor-1",
        f"STORY={story}",
    ):
        assert f"PERPETUUM_{line}" in variables.splitlines()

    requests = len(scripted.model.turns)
    assert "nothing has changed" in shop.run() and len(scripted.model.turns) == requests
    assert "nothing has changed" in shop.spawn("status").communicate()[0]
