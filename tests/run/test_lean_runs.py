"""Whole runs under `supervision: lean`, with puppets."""

import pytest

from perpetuum.agents.signals import Cause, Fault
from perpetuum.commands.runs import attach_command
from perpetuum.commands.stories import update_story
from perpetuum.harness.desk.actions import absorb, instruct
from perpetuum.harness.noticed import add_noticed, read_noticed
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.keeper.loop import Keeper
from perpetuum.run.rules.commands import Accept, Reject, Report, Send, Start, Wait
from perpetuum.scripted.roles import accept
from tests.run.puppets import WAIT, WORK, PuppetCrew, doing, play
from tests.shop import Shop

pytestmark = pytest.mark.slow

CLEAR = "# Acceptance criteria\n\n- The file is there."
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


def test_what_was_noticed_waits_for_the_explorer_and_then_nothing_to_do_costs_nothing(shop):
    for _ in range(4):
        shop.add_story(body=CLEAR)
    add_noticed(shop.project, "The footer is stale.")
    assert "explorer-1" not in play(shop)[1].launches and read_noticed(shop.project)
    assert "The footer is stale." in play(shop)[1].launches["explorer-1"].prompt
    assert not read_noticed(shop.project)
    assert [play(shop)[0].outcome for _ in range(2)] == [Outcome.DONE] * 2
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


@pytest.mark.parametrize("body", [None, "# Acceptance criteria\n\n- [ ] TBD <!-- later -->"])
def test_a_story_without_criteria_gets_them_first_once_its_worktree_is_prepared(shop, body):
    shop.set_team(**LEAN, workspace="merge", prepare=["true"])
    story = shop.add_story(body=body)

    def story_supervisor(me):
        update_story(shop.project, story, section="acceptance", body="- It sings.")
        yield Report("Mind the key.")

    record, crew = play(shop, story_supervisor=story_supervisor)
    assert record.outcome is Outcome.DONE and not told(crew, "story-supervisor-1")
    assert all(words in crew.launches["executor-1"].prompt for words in ("- It sings.", "Mind the key."))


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


def test_with_real_clients_a_title_becomes_a_done_story_and_the_next_run_is_free(scripted, repo):
    shop, go = scripted.shop(repo, supervision="lean"), repo.parent / "go"
    story = shop.add_story()
    scripted.script(
        validator=lambda agent: [f"until test -e {go}; do sleep 0.2; done", accept("It is there.")]
    )
    keeper = shop.spawn()
    shop.agent("validator-1")
    assert "validator-1" in " ".join(attach_command(shop.project, None, writable=False))
    status = shop.spawn("status").communicate()[0]
    assert "story-supervisor-1" in status and "executor-1" in status and "project-supervisor" not in status
    go.touch()
    shop.finish(keeper)
    assert shop.story(story).status == "done" and "- As the title says." in scripted.prompts("executor")[0]
    requests = len(scripted.model.turns)
    assert "nothing has changed" in shop.run() and len(scripted.model.turns) == requests
    assert "nothing has changed" in shop.spawn("status").communicate()[0]
