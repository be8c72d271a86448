"""A child started as cc-use starts one: a new session, into whose shell a client's name is typed."""

import pytest

from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.processes import is_alive
from perpetuum.agents.signals import Cause, Fault, Idle
from perpetuum.harness.team.settings import Permissions
from perpetuum.scripted.model import Shell
from tests.agents.rig import AGENT, in_order, only

pytestmark = pytest.mark.sandbox


def expect_child(rig):
    parent_sees = rig.run(Shell("echo $CC_USE_TMUX_SOCKET_NAME"), name="parent", permissions="full")
    assert parent_sees == (rig.tmux.socket,)
    variables = rig.variables | {"PERPETUUM_ROLE": "executor"}
    return rig.crew.expect(
        Launch(AGENT, rig.client, rig.folder, "Two\nlines.", Permissions.FULL, (), variables, rig.usual_model)
    )


def test_an_adopted_child_is_like_any_other(rig):
    line = expect_child(rig)
    prompt = rig.run_folder / "agents" / AGENT / "prompt.md"
    assert str(prompt) in line and "\n" not in line and prompt.read_text() == "Two\nlines."
    rig.model.script = in_order(Shell("echo $PERPETUUM_ROLE"))
    rig.as_person("new-session", "-d", "-s", AGENT)
    rig.as_person("send-keys", "-t", AGENT, "claude --dangerously-skip-permissions", "Enter")
    rig.shows({"claude": "bypass permissions on", "codex": " · /", "opencode": "model scripted"}[rig.client])
    rig.as_person("set-buffer", line, ";", "paste-buffer", "-p", "-t", AGENT)
    rig.tmux.press(AGENT, "Enter")
    assert rig.next(Idle).agent == AGENT
    assert rig.model.turns[-1].results == ("executor",)

    rig.crew.send(AGENT, "m-1", "Again.")
    rig.next(Idle)
    process = rig.crew.process(AGENT)
    rig.crew.stop(AGENT)
    assert not is_alive(process) and not rig.tmux.has_session(AGENT)
    assert rig.crew.tokens(AGENT) == 4 * 120


@only("claude")
def test_a_wrong_session_name_is_refused_and_the_child_that_never_came_is_a_fault(rig):
    expect_child(rig)
    rig.as_person("new-session", "-d", "-s", "ccu-claude")
    rig.until(lambda: "expects no session ccu-claude" in rig.tmux.screen("ccu-claude"))
    fault = rig.next(Fault, skipping=60)
    assert (fault.agent, fault.cause) == (AGENT, Cause.DIED)
    rig.crew.stop(AGENT)
    assert not (rig.run_folder / "agents" / AGENT / "launch.sh").exists()
