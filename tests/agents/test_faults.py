import os
import signal
import threading
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.agents.clients.protocol import ClientMissing
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.environment import agent_environment
from perpetuum.agents.signals import Busy, Cause, Delivered, Fault, Idle
from perpetuum.harness.team.settings import Permissions
from perpetuum.scripted.model import Fail, Say, Shell
from tests.agents.rig import AGENT, core, in_order, only

pytestmark = pytest.mark.sandbox

NO_CREDIT = {
    "claude": Fail(400, message="Your credit balance is too low to access the Anthropic API."),
    "codex": Fail(429, code="insufficient_quota"),
    "opencode": Fail(429, code="insufficient_quota"),
}


def problems(rig):
    return CLIENTS[rig.client].problems(rig.folder, agent_environment(rig.variables))


@pytest.mark.parametrize("permissions", ["guarded", "full"])
@only("claude", "codex")
def test_an_untrusted_folder_is_named_and_stays_untrusted(rig, permissions):
    rig.prepare([])
    rig.start(permissions=permissions)
    rig.shows("Trust this folder?")
    fault = rig.next(Fault, skipping=1)
    assert (fault.cause, fault.detail.split(" asks ")[1]) == (Cause.DIALOG, f"whether to trust {rig.folder}")
    assert f"cd {rig.folder} && {rig.client}" in fault.fix
    assert "Trust this folder?" in fault.screen
    rig.crew.close()
    assert [problem.fix for problem in problems(rig)] == [fault.fix]
    assert not rig.model.turns


@only("claude", "codex")
def test_a_client_that_is_logged_out_says_how_to_sign_in(rig):
    assert problems(rig) == []
    del rig.variables["ANTHROPIC_AUTH_TOKEN"]
    if rig.client == "codex":
        config = rig.settings / "config.toml"
        config.write_text(
            config.read_text().replace('env_key = "SCRIPTED_MODEL_KEY"', "requires_openai_auth = true")
        )
    rig.start()
    rig.shows("Not logged in" if rig.client == "claude" else "Sign in with ChatGPT")
    fault = rig.next(Fault, skipping=1)
    assert fault.cause is Cause.LOGIN and CLIENTS[rig.client].sign_in in fault.fix
    assert [problem.fix for problem in problems(rig)] == [f"Run `{CLIENTS[rig.client].sign_in}`."]


each_failure = pytest.mark.parametrize(
    ("failure", "cause"),
    [
        pytest.param(Fail(401), Cause.LOGIN, marks=core),
        pytest.param(Fail(500), Cause.SERVER, marks=core),
        (Fail(429), Cause.SERVER),
        (Fail(404, message="model: nope", code="model_not_found"), Cause.MODEL),
        (None, Cause.ACCOUNT),
    ],
    ids=["401", "500", "429", "no such model", "no credit"],
)


def signals_of_a_failure(rig, cause):
    """The kinds of all signals until a day after the Fault."""
    fault = rig.next(Fault)
    assert fault.cause is cause and bool(fault.fix) == (cause is not Cause.SERVER)
    assert ("claude setup-token" in fault.fix) == ((rig.client, cause) == ("claude", Cause.LOGIN))
    rig.skipped += 86400
    rig.poll()
    return [type(each) for each in rig.signals]


@each_failure
@only("codex", "opencode")
def test_a_failed_request_is_one_fault_and_no_end_of_turn(agent, failure, cause):
    agent.tell(in_order(Shell("true"), failure or NO_CREDIT[agent.client]))
    assert signals_of_a_failure(agent, cause) == [Delivered, Fault]
    agent.until(lambda: agent.crew.tokens(AGENT) == agent.tokens_before + 120)
    agent.forgive(turn_is_over=True)


@each_failure
@only("claude")
def test_a_failed_request_is_one_fault_though_claude_tells_it_twice(rig, failure, cause):
    """By a hook and in its transcript. The later one would reach the next test, so each has its own agent."""
    rig.prepare([rig.folder], subscription=True)
    rig.start(in_order(Shell("true"), failure or NO_CREDIT[rig.client]))
    assert signals_of_a_failure(rig, cause) == [Busy, Fault]
    rig.until(lambda: rig.crew.tokens(AGENT) == 120)  # The hook may come before the transcript's line.


@only("claude")
def test_a_401_is_told_while_claude_still_retries(rig):
    del rig.variables["CLAUDE_CODE_MAX_RETRIES"]
    rig.start(in_order(Fail(401)))
    rig.until(lambda: len(rig.model.turns) >= 4)
    fault = rig.next(Fault, skipping=1)
    assert fault.cause is Cause.LOGIN and "retrying" in fault.screen


@pytest.mark.parametrize("wait", [timedelta(minutes=20), timedelta(days=3)], ids=["today", "days"])
def test_a_usage_limit_tells_when_it_resets(rig, wait):
    rig.prepare([rig.folder], subscription=True)
    rig.variables["TZ"] = "Asia/Kolkata"
    rig.start(in_order(Fail(429, int(wait.total_seconds()))))
    fault = rig.next(Fault)
    reset = datetime.fromtimestamp(int(rig.model.turns[0].at), UTC) + wait
    assert fault.cause is Cause.LIMIT
    assert reset <= fault.resets_at <= reset + timedelta(seconds=65)


def silent_until(event):
    event.wait(600)
    return Say("finished")


@core
def test_a_slow_tool_is_no_stall_but_a_silent_model_is(agent):
    (wait, go), answer = agent.gate(), threading.Event()
    agent.tell(lambda turn: silent_until(answer) if turn.results else Shell(f"touch began; {wait}"))
    agent.until(lambda: (agent.folder / "began").exists())
    agent.until_in_tool()
    agent.skipped += 3600
    assert agent.poll() == []
    go()
    agent.until(lambda: len(agent.model.turns) == 2)
    fault = agent.next(Fault, skipping=60)
    assert fault.cause is Cause.STALLED and "its model" in fault.detail
    agent.forgive()
    answer.set()
    agent.next(Idle)


def test_a_tool_call_that_outlasts_two_hours_is_a_stall(agent):
    wait, go = agent.gate()
    agent.tell(in_order(Shell(wait)))
    agent.until_in_tool()
    fault = agent.next(Fault, skipping=1200)
    assert fault.cause is Cause.STALLED and "a tool call for 2 h" in fault.detail
    agent.forgive()
    go()
    agent.next(Idle)


def test_one_failing_command_over_and_over_is_a_stall(agent, monkeypatch):
    for module in ("repeats", "terminal"):
        monkeypatch.setattr(f"perpetuum.agents.{module}.MOST_FAILURES", 3)  # test_watch.py has the real 20.
    fails, answer = Shell("cat missing.txt"), threading.Event()
    calls = [fails, fails, Shell("touch new"), fails, fails, fails]
    agent.tell(lambda turn: calls[len(turn.results)] if calls[len(turn.results) :] else silent_until(answer))
    fault = agent.next(Fault)
    assert len(agent.model.turns) >= len(calls)
    assert fault.cause is Cause.STALLED and fault.detail.endswith("3 times: cat missing.txt")
    agent.forgive()
    answer.set()
    agent.next(Idle)


def test_a_damaged_settings_file_is_named(rig):
    path = rig.settings / {"claude": ".claude.json", "codex": "config.toml"}.get(rig.client, "opencode.json")
    path.write_text(cut := path.read_text()[:-5])
    [problem] = problems(rig)
    assert f"cannot read {path}" in problem.problem and path.read_text() == cut
    if rig.client == "opencode":
        with pytest.raises(ClientMissing, match=path.name):
            rig.start()
        return
    rig.start()
    rig.shows("fix manually" if rig.client == "claude" else "Pane is dead")
    fault = rig.next(Fault, skipping=1)
    assert fault.cause in {Cause.DIALOG, Cause.MISSING} and path.name in fault.detail, fault


@only("codex")
def test_a_sandbox_that_cannot_start_is_named_before_any_request(rig, clients):
    """As under Ubuntu 24.04's AppArmor rules."""
    said = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
    offers = "echo --argv0 --perms --as-pid-1 --ro-bind-fd"
    (clients / "bwrap").write_text(
        f'#!/bin/sh\n[ "$1" = --help ] && {offers} && exit\necho {said} >&2; exit 1\n'
    )
    (clients / "bwrap").chmod(0o755)
    with pytest.raises(ClientMissing, match=f"{said}.*AppArmor"):
        rig.start()
    assert CLIENTS["codex"].permission_problem(Permissions.FULL, agent_environment(rig.variables)) is None


def test_a_killed_client_has_died(rig):
    process = rig.start()
    rig.next(Idle)
    os.kill(process.pid, signal.SIGKILL)
    assert rig.next(Fault).cause is Cause.DIED


@only("codex")
def test_codex_is_not_made_to_trust_a_hook_that_is_not_ours(rig):
    rig.add_own_hook("UserPromptSubmit", f"touch {rig.scratch}/ran", trusted=False)
    rig.start()
    rig.shows("Hooks need review")
    fault = rig.next(Fault, skipping=1)
    assert fault.cause is Cause.DIALOG and "1 hook is new" in fault.screen
    assert not (rig.scratch / "ran").exists()
