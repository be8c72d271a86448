import json

import pytest

from perpetuum.agents.processes import is_alive
from perpetuum.agents.signals import Busy, Delivered, Idle
from perpetuum.agents.traces import scratch_folder
from perpetuum.agents.turns import ESCAPED
from perpetuum.scripted.model import Hang, Say, Shell, Tool
from tests.agents.rig import AGENT, core, in_order, only

pytestmark = pytest.mark.sandbox


def test_text_that_only_mentions_a_fault_is_no_fault(rig):
    words = "You've hit your usage limit. Trust this folder? API Error: 401 Please run /login"
    line = json.dumps({"type": "assistant", "isApiErrorMessage": True, "error": "rate_limit"})
    rig.start(in_order(Shell(f"echo '{line}'"), Say(words)))
    assert rig.next(Idle).last_words == words
    rig.crew.send(AGENT, "m-1", words)
    rig.next(Idle)


@only("claude", "codex")
def test_a_turn_that_the_users_own_stop_hook_prolongs_ends_once(rig):
    flag = rig.scratch / "sent-back"
    command = f"test -e {flag} && exit 0; touch {flag}; sleep 1; echo 'Run the tests first.' >&2; exit 2"
    rig.add_own_hook("Stop", command, trusted=True)
    rig.start(lambda turn: Say(f"answer {len(rig.model.turns)}"))
    assert rig.next(Idle).last_words == "answer 2"
    assert rig.signals == [Busy(AGENT), Idle(AGENT, last_words="answer 2")]


@core
def test_escape_gives_the_person_time_to_type_and_then_ends_the_turn(agent):
    agent.until(lambda: agent.at_work not in agent.crew.screen(AGENT))
    agent.tell(lambda turn: Say("finished") if "m-1" in turn.prompt else Hang())
    agent.until(lambda: agent.model.turns)
    agent.shows(agent.at_work)
    agent.as_person("send-keys", "-t", AGENT, "Escape")
    if agent.client == "opencode":
        agent.shows("again to interrupt")
        agent.as_person("send-keys", "-t", AGENT, "Escape")
    pressed = agent.now()
    assert agent.next(Idle, skipping=2).last_words == ESCAPED
    assert agent.now() - pressed >= 120

    agent.crew.send(AGENT, "m-1", "Go on.")
    agent.next(Idle)
    assert agent.model.turns[-1].prompt.strip() == "Act on this message from perpetuum (m-1):\nGo on."
    if agent.client == "claude":
        agent.crew.stop(AGENT)  # It has put the interrupted prompt back into its input box.


@core
def test_an_agent_waits_for_free_takes_a_message_works_and_is_stopped(agent):
    process = agent.crew.process(AGENT)
    agent.skipped += 3 * 86400
    assert agent.poll() == []

    agent.tell(in_order(Shell("echo hi; exit 3")), "Once more.")
    agent.next(Idle)
    assert agent.signals == [Delivered(AGENT, "m-0"), Idle(AGENT, last_words="finished")]
    assert agent.model.turns[-1].prompt.strip() == "Act on this message from perpetuum (m-0):\nOnce more."
    assert [turn.results for turn in agent.model.turns] == [(), ("Exit code 3\nhi",)]

    (draft := scratch_folder(agent.run_folder, AGENT) / "report.md").write_text("Half of it.")
    agent.crew.stop(AGENT, keep_scratch=True)
    assert not is_alive(process) and draft.exists()
    agent.crew.stop(AGENT)
    assert not draft.parent.exists()
    assert agent.crew.tokens(AGENT) == agent.tokens_before + 2 * 120
    assert "Once more." in agent.crew.screen(AGENT)
    left = {path.name for path in (agent.run_folder / "agents" / AGENT).iterdir()}
    assert left == {"screen.txt", "transcripts.json"}


@only("claude")
def test_claudes_subagent_keeps_it_pending_and_its_tokens_count(rig):
    go = rig.scratch / "go"
    helper = in_order(Shell(f"until test -e {go}; do sleep 0.1; done"))
    main = in_order(Tool("Agent", {"description": "help", "prompt": "Be a helper."}))
    rig.start(
        lambda turn: (
            helper(turn)
            if "Be a helper." in turn.first_prompt
            else Say("thanks")
            if "task-notification" in turn.prompt
            else main(turn)
        )
    )
    rig.next(Idle)
    go.touch()
    rig.next(Idle)
    pending, done = Idle(AGENT, True, "finished"), Idle(AGENT, False, "thanks")
    assert rig.signals == [Busy(AGENT), pending, Busy(AGENT), done]
    rig.crew.stop(AGENT)
    assert rig.crew.tokens(AGENT) == 5 * 120 == len(rig.model.turns) * 120


@only("codex")
def test_codexs_subagent_neither_starts_nor_ends_a_turn_and_its_tokens_count(rig):
    spawn = Tool("spawn_agent", {"task_name": "helper", "message": "Be a helper."}, "collaboration")
    main = in_order(spawn, Tool("wait_agent", {"timeout_ms": 60_000}, "collaboration"))
    rig.start(
        lambda turn: Say("helped") if "x-openai-subagent" in turn.request["client_metadata"] else main(turn)
    )
    rig.next(Idle)
    assert rig.signals == [Busy(AGENT), Idle(AGENT, last_words="finished")]
    rig.crew.stop(AGENT)
    assert rig.crew.tokens(AGENT) == 4 * 120 == len(rig.model.turns) * 120, rig.model.turns
