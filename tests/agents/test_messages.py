import os
import subprocess

import pytest

from perpetuum.agents.signals import Cause, Delivered, Fault, Idle
from perpetuum.agents.tmux import Tmux
from perpetuum.errors import Failed
from perpetuum.scripted.model import Shell
from tests.agents.rig import AGENT, attached, core, in_order, only

pytestmark = pytest.mark.sandbox

CHINESE = "\n".join(
    f"第{n}行：“订单”导出为 CSV，别动 $HOME、`pwd` 和 'x'；请逐字保留这一行的全部内容。" for n in range(200)
)


@core
def test_awkward_texts_arrive_whole_and_once(rig):
    assert len(CHINESE.encode()) > 20_000
    rig.run(prompt=f"!touch ran\n{CHINESE}")
    assert rig.model.turns[0].prompt == f"Your task:\n!touch ran\n{CHINESE}"
    texts = [
        CHINESE,
        "!touch ran",
        "/exit",
        "ask @README",
        "pay $skill",
        "ends in \\",
        "a;",
        "1. Yes\n› 2. No",
    ]
    for number, text in enumerate(texts, 1):
        rig.crew.send(AGENT, f"m-{number}", text)
        assert rig.next(Delivered).message == f"m-{number}"
        rig.next(Idle)
        prompts = rig.model.turns[-1].prompts
        assert len(prompts) == number + 1 and prompts[-1].count(text) == 1
        assert prompts[-1].startswith("Act on this message")

    rig.crew.send(AGENT, "m-keys", "\x1b[31mred\x1b[0m\r\n\x1b[201~\r/exit\r\x03end")
    rig.next(Idle)
    assert "red\n\n/exit\nend" in rig.model.turns[-1].prompt
    assert not (rig.folder / "ran").exists()


def test_texts_too_long_for_a_command_line_are_handed_over_in_a_file(rig):
    prompt = CHINESE * 10
    rig.run(prompt=prompt)
    path = rig.run_folder / "agents" / AGENT / "prompt.md"
    assert path.read_text() == prompt
    assert str(path) in rig.model.turns[0].prompt


def test_a_message_is_not_torn_by_a_tmux_that_stops_answering(rig, monkeypatch):
    rig.run()
    run, pasted = subprocess.run, []

    def hang_after_a_paste(command, **options):
        if pasted:
            raise subprocess.TimeoutExpired(command, options["timeout"])
        if "paste-buffer" in command:
            pasted.append(command)
        return run(command, **options)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", hang_after_a_paste)
        rig.crew.send(AGENT, "m-1", "Hello.")
    rig.next(Delivered)
    rig.next(Idle)
    assert rig.model.turns[-1].prompt.strip() == "Act on this message from perpetuum (m-1):\nHello."


@only("claude")
def test_a_message_arrives_when_the_user_has_screen_reader_mode_on(rig):
    rig.add_settings('{"axScreenReader": true}')
    rig.run()
    rig.crew.send(AGENT, "m-1", "Hello.")
    assert rig.next(Delivered, skipping=0.2).message == "m-1"


def test_a_message_waits_for_the_end_of_the_turn(rig):
    rig.start(in_order(Shell("until test -e go; do sleep 0.1; done")))
    rig.crew.send(AGENT, "m-1", "First.")
    rig.crew.send(AGENT, "m-2", "Second.")
    rig.until(lambda: rig.model.turns)
    (rig.folder / "go").touch()
    rig.until(lambda: len(rig.signals) == 6)
    assert [type(signal) for signal in rig.signals[1:]] == [Idle, Delivered, Idle, Delivered, Idle]
    assert [prompt.split()[-1] for prompt in rig.model.turns[-1].prompts] == ["work.", "First.", "Second."]


@pytest.mark.usefixtures("each_tmux")
@core
def test_a_persons_draft_and_the_message_both_survive_also_in_copy_mode(rig):
    rig.run()
    rig.as_person("set-buffer", "my 草稿\nsecond line", ";", "paste-buffer", "-p", "-t", AGENT)
    rig.shows("second line")
    rig.as_person("copy-mode", "-t", AGENT)
    rig.crew.send(AGENT, "m-1", "One\nmessage.")
    rig.next(Idle)
    assert rig.model.turns[-1].prompt.strip() == "Act on this message from perpetuum (m-1):\nOne\nmessage."

    rig.shows("second line")
    rig.as_person("send-keys", "-t", AGENT, "Enter")
    rig.next(Idle)
    assert rig.model.turns[-1].prompt == "my 草稿\nsecond line"
    assert len(rig.model.turns) == 3


def test_a_draft_typed_during_a_long_tool_call_is_no_dialog(rig):
    rig.start(in_order(Shell("sleep 600")))
    rig.until_in_tool()
    rig.as_person("set-buffer", "1. first thought", ";", "paste-buffer", "-p", "-t", AGENT)
    rig.shows("first thought")
    for _ in range(5):
        rig.skipped += 20
        assert rig.poll() == []


@pytest.mark.usefixtures("each_tmux")
def test_a_message_gets_past_a_stray_escape_and_a_person_who_only_watches(rig):
    rig.run()
    rig.as_person("send-keys", "-t", AGENT, "Escape")
    with attached(rig.tmux, AGENT, writable=False):
        rig.crew.send(AGENT, "m-1", "Hello.")
        assert rig.next(Delivered).message == "m-1"


@only("claude")
def test_a_message_that_tmux_keeps_refusing_is_a_fault_in_its_words(rig, monkeypatch):
    def refuse(*_):
        raise Failed("tmux: client is read-only")

    rig.run()
    monkeypatch.setattr(Tmux, "press", refuse)
    rig.crew.send(AGENT, "m-1", "Hello.")
    rig.shows("Hello.")
    fault = rig.next(Fault, skipping=10)
    assert fault.cause is Cause.SCREEN and "client is read-only" in fault.detail and rig.skipped < 120


def test_a_message_waits_while_a_person_types(rig):
    rig.run()
    with attached(rig.tmux, AGENT, writable=True) as keyboard:
        os.write(keyboard, b"half a thought")
        rig.shows("half a thought")
        rig.crew.send(AGENT, "m-1", "Hello.")
        os.write(keyboard, b", now whole")
        rig.shows("half a thought, now whole")
        os.write(keyboard, b"\r")
        rig.next(Delivered)
    rig.next(Idle)
    assert [prompt.split()[-1] for prompt in rig.model.turns[-1].prompts] == ["work.", "whole", "Hello."]


@core
def test_a_menu_left_open_gets_no_key(rig):
    rig.run()
    rig.as_person("set-buffer", "/model", ";", "paste-buffer", "-p", "-t", AGENT)
    rig.shows("/model")
    rig.as_person("send-keys", "-t", AGENT, "Enter")
    rig.shows("Select ")
    rig.crew.send(AGENT, "m-1", "Hello.")
    fault = rig.next(Fault, skipping=2)
    assert fault.cause is Cause.SCREEN and "does not know" in fault.detail
    assert "Select " in fault.screen and "Hello" not in fault.screen
