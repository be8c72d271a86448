import os
import subprocess

import pytest

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.signals import Busy, Cause, Delivered, Fault, Idle
from perpetuum.agents.tmux import Tmux
from perpetuum.errors import Failed
from perpetuum.scripted.model import Shell
from tests.agents.rig import AGENT, attached, core, in_order, only
from tests.agents.shared import AWKWARD_PROMPT, CHINESE

pytestmark = pytest.mark.sandbox


def last_words(agent, count):
    """The last word of each of the latest prompts."""
    return [prompt.split()[-1] for prompt in agent.model.turns[-1].prompts[-count:]]


@core
def test_an_awkward_start_prompt_arrives_whole(agent):
    assert len(CHINESE.encode()) > 20_000
    assert [turn.prompts for turn in agent.first_turns] == [(f"Your task:\n{AWKWARD_PROMPT}",)]
    assert agent.first_signals == [Busy(AGENT), Idle(AGENT, last_words="finished")]
    assert not (agent.folder / "ran").exists()


@core
def test_awkward_texts_arrive_whole_and_once(agent):
    agent.crew.send(AGENT, "m-keys", "\x1b[31mred\x1b[0m\r\n\x1b[201~\r/exit\r\x03end")
    agent.next(Idle)
    earlier = agent.model.turns[-1].prompts
    assert "red\n\n/exit\nend" in earlier[-1]

    texts = [
        "1. Yes\n› 2. No",
        CHINESE,
        "!touch ran",
        "/exit",
        "ask @README",
        "pay $skill",
        "ends in \\",
        "a;",
    ]
    for number, text in enumerate(texts, 1):
        agent.crew.send(AGENT, f"m-{number}", text)
        assert agent.next(Delivered).message == f"m-{number}"
        agent.next(Idle)
        prompts = agent.model.turns[-1].prompts
        assert len(prompts) == len(earlier) + number and prompts[-1].count(text) == 1
        assert prompts[-1].startswith("Act on this message")
    assert not (agent.folder / "ran").exists()


def test_texts_too_long_for_a_command_line_are_handed_over_in_a_file(rig):
    prompt = CHINESE * 10
    rig.run(prompt=prompt)
    path = rig.run_folder / "agents" / AGENT / "prompt.md"
    assert path.read_text() == prompt
    assert str(path) in rig.model.turns[0].prompt


def test_a_message_is_not_torn_by_a_tmux_that_stops_answering(agent, monkeypatch):
    run, pasted = subprocess.run, []

    def hang_after_a_paste(command, **options):
        if pasted:
            raise subprocess.TimeoutExpired(command, options["timeout"])
        if "paste-buffer" in command:
            pasted.append(command)
        return run(command, **options)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", hang_after_a_paste)
        agent.crew.send(AGENT, "m-1", "Hello.")
        agent.until(lambda: pasted)
    agent.next(Delivered)
    agent.next(Idle)
    assert agent.model.turns[-1].prompt.strip() == "Act on this message from perpetuum (m-1):\nHello."


@only("claude")
def test_a_message_arrives_when_the_user_has_screen_reader_mode_on(rig):
    rig.add_settings('{"axScreenReader": true}')
    rig.run()
    rig.crew.send(AGENT, "m-1", "Hello.")
    assert rig.next(Delivered, skipping=0.2).message == "m-1"


def test_a_message_waits_for_the_end_of_the_turn(agent):
    wait, go = agent.gate()
    agent.tell(lambda turn: (in_order(Shell(wait)) if "Work." in turn.prompt else in_order())(turn), "Work.")
    agent.until_in_tool()
    agent.crew.send(AGENT, "m-1", "First.")
    agent.crew.send(AGENT, "m-2", "Second.")
    go()
    agent.until(lambda: len(agent.signals) == 6)
    assert [type(signal) for signal in agent.signals] == [Delivered, Idle] * 3
    assert last_words(agent, 3) == ["Work.", "First.", "Second."]


@pytest.mark.usefixtures("each_tmux")
@core
def test_a_persons_draft_and_the_message_both_survive_also_in_copy_mode(agent):
    agent.as_person("set-buffer", "my 草稿\nsecond line", ";", "paste-buffer", "-p", "-t", AGENT)
    agent.shows("second line")
    agent.as_person("copy-mode", "-t", AGENT)
    agent.crew.send(AGENT, "m-1", "One\nmessage.")
    agent.next(Idle)
    assert agent.model.turns[-1].prompt.strip() == "Act on this message from perpetuum (m-1):\nOne\nmessage."

    agent.shows("second line")
    agent.as_person("send-keys", "-t", AGENT, "Enter")
    agent.next(Idle)
    assert agent.model.turns[-1].prompt == "my 草稿\nsecond line"
    assert len(agent.model.turns) == 2


def test_a_draft_typed_during_a_long_tool_call_is_no_dialog(agent):
    (wait, go), draft = agent.gate(), "1. first thought"
    agent.tell(in_order(Shell(wait)))
    agent.until_in_tool()
    agent.as_person("set-buffer", draft, ";", "paste-buffer", "-p", "-t", AGENT)
    agent.shows("first thought")
    for _ in range(5):
        agent.skipped += 20
        assert agent.poll() == []
    agent.as_person("send-keys", "-N", str(len(draft)), "-t", AGENT, "BSpace")
    agent.until(lambda: CLIENTS[agent.client].draft(agent.tmux.styled_screen(AGENT)) == "")
    go()
    agent.next(Idle)


@pytest.mark.usefixtures("each_tmux")
def test_a_message_gets_past_a_stray_escape_and_a_person_who_only_watches(agent):
    agent.as_person("send-keys", "-t", AGENT, "Escape")
    with attached(agent.tmux, AGENT, writable=False):
        agent.crew.send(AGENT, "m-1", "Hello.")
        assert agent.next(Delivered).message == "m-1"
    agent.next(Idle)


@only("claude")
def test_a_message_that_tmux_keeps_refusing_is_a_fault_in_its_words(agent, monkeypatch):
    def refuse(*_):
        raise Failed("tmux: client is read-only")

    before = agent.skipped
    with monkeypatch.context() as patch:
        patch.setattr(Tmux, "press", refuse)
        agent.crew.send(AGENT, "m-1", "Never entered.")
        agent.shows("Never entered.")
        fault = agent.next(Fault, skipping=10)
    assert fault.cause is Cause.SCREEN and "client is read-only" in fault.detail
    assert agent.skipped - before < 120
    agent.forgive()
    agent.next(Idle)


def test_a_message_waits_while_a_person_types(agent):
    with attached(agent.tmux, AGENT, writable=True) as keyboard:
        os.write(keyboard, b"half a thought")
        agent.shows("half a thought")
        agent.crew.send(AGENT, "m-1", "Hello.")
        os.write(keyboard, b", now whole")
        agent.shows("half a thought, now whole")
        os.write(keyboard, b"\r")
        agent.next(Delivered)
    agent.next(Idle)
    assert last_words(agent, 2) == ["whole", "Hello."] and len(agent.model.turns) == 2


@core
def test_a_menu_left_open_gets_no_key(agent):
    agent.as_person("set-buffer", "/model", ";", "paste-buffer", "-p", "-t", AGENT)
    agent.until(lambda: CLIENTS[agent.client].draft(agent.tmux.styled_screen(AGENT)) != "")
    agent.shows("/model")
    agent.as_person("send-keys", "-t", AGENT, "Enter")
    agent.shows("Select ")
    agent.crew.send(AGENT, "m-1", "Held back.")
    fault = agent.next(Fault, skipping=2)
    assert fault.cause is Cause.SCREEN and "does not know" in fault.detail
    assert "Select " in fault.screen and "Held" not in fault.screen

    agent.as_person("send-keys", "-t", AGENT, "Escape")
    agent.until(lambda: "Select " not in agent.crew.screen(AGENT))
    agent.forgive()
    agent.next(Idle)
