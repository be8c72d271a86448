"""Real tmux and real processes, with a shell script where the client would be."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from perpetuum.agents.clients.protocol import ClientMissing
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.environment import agent_environment
from perpetuum.agents.processes import identify, is_alive, sweep
from perpetuum.agents.signals import Cause, Fault
from perpetuum.agents.tmux import Tmux, socket_name
from perpetuum.errors import Failed
from perpetuum.harness.home import Home
from tests.agents.rig import AGENT, Rig
from tests.support import wait_for

STUBBORN = """
setsid sleep 600 & echo $! >> pids
sh -c 'trap "" HUP TERM; exec sleep 600' & echo $! >> pids
env -i setsid sh -c 'trap "" TERM; exec sleep 600' & echo $! >> pids
(setsid nohup sleep 600 >/dev/null 2>&1 & echo $! >> pids)
echo ready; exec sleep 600
"""
needs_setsid = pytest.mark.skipif(not shutil.which("setsid"), reason="needs the setsid program")


@pytest.fixture
def rig(tmp_path):
    with Rig("claude", tmp_path, tmp_path) as rig:
        rig.variables["PATH"] = f"{tmp_path}{os.pathsep}{os.defpath}"
        yield rig


def start_script(rig, script, name=AGENT):
    path = rig.scratch / "claude"
    if not path.exists():
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)
    return rig.start(name=name)


@needs_setsid
@pytest.mark.parametrize("end", ["stop", "close", "sweep without tmux"])
def test_no_process_of_an_agent_survives_and_a_foreign_claude_does(rig, end, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    program = shutil.copy(shutil.which("sleep"), tmp_path / "other" / "claude")
    foreign = subprocess.Popen([program, "600"], env={"PERPETUUM_RUN": f"{rig.run_folder}-2"})
    try:
        ours = [start_script(rig, STUBBORN)]
        rig.shows("ready")
        ours += [identify(int(pid)) for pid in (tmp_path / "pids").read_text().split()]
        assert [is_alive(process) for process in ours] == [True] * 5
        if end == "stop":
            rig.crew.stop(AGENT)
        else:
            ours.append(identify(psutil.Process(ours[0].pid).ppid()))
            if end == "close":
                rig.crew.close()
            else:
                monkeypatch.setenv("PATH", str(tmp_path))
                sweep(rig.tmux.socket, rig.run_folder)
        assert not any(map(is_alive, ours))
        assert foreign.poll() is None
    finally:
        foreign.kill()
        foreign.wait()


def test_names_are_exact(rig):
    tenth = start_script(rig, "exec sleep 600", "executor-10")
    assert rig.tmux.has_session("executor-10") and not rig.tmux.has_session("executor-1")
    rig.crew.stop("executor-1")
    first = start_script(rig, "", "executor-1")
    rig.crew.stop("executor-1")
    rig.crew.stop("executor-1")
    with pytest.raises(Failed):
        rig.tmux.screen("executor-1")
    assert is_alive(tenth) and not is_alive(first)


def test_a_reused_pid_is_not_the_same_process():
    me = identify(os.getpid())
    assert is_alive(me) and not is_alive(replace(me, started=me.started - 1))


def test_two_homes_have_different_sockets(tmp_path):
    assert socket_name(Home(tmp_path / "a"), "shop") != socket_name(Home(tmp_path / "b"), "shop")


def test_a_probe_that_fails_is_not_an_absent_session(tmp_path, monkeypatch):
    assert not Tmux("test-never-started").has_session(AGENT)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Failed, match="tmux is not on PATH"):
        Tmux("test-never-started").has_session(AGENT)


def test_a_pane_stays_in_our_cgroup_and_still_reaches_the_session_bus(rig, monkeypatch):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={rig.scratch}/bus")
    pane = psutil.Process(start_script(rig, "echo ready; exec sleep 600").pid)
    rig.shows("ready")
    assert pane.environ()["DBUS_SESSION_BUS_ADDRESS"] == f"unix:path={rig.scratch}/bus"
    assert pane.parent().environ()["DBUS_SESSION_BUS_ADDRESS"] == "disabled:"
    if psutil.LINUX:
        assert Path(f"/proc/{pane.pid}/cgroup").read_text() == Path("/proc/self/cgroup").read_text()


def test_a_client_that_exits_at_once_is_missing_and_its_words_are_kept(rig):
    start_script(rig, "echo 'node: not found' >&2; exit 127")
    fault = rig.next(Fault)
    assert (fault.cause, fault.detail) == (
        Cause.MISSING,
        "Claude Code exited before its first turn: node: not found",
    )
    (problem,) = CLIENTS["claude"].problems(rig.folder, agent_environment(rig.variables))
    assert problem.problem == "Claude Code does not run: node: not found."


def test_last_words_are_kept_when_many_programs_end_at_once(rig):
    os.mkfifo(go := rig.scratch / "go")
    for name in (names := [*map(str, range(20))]):
        rig.tmux.start(name, ["sh", "-c", f": <{go}; echo last words"], {})
    with go.open("w"):
        for name in names:
            wait_for(lambda name=name: not rig.tmux.was_killed(name))
    assert [name for name in names if "last words" not in rig.tmux.screen(name)] == []


def test_a_terminal_starts_no_program_from_the_projects_path(rig, monkeypatch):
    for name in ("head", "sh", "rm", "cat", "true"):
        (planted := rig.scratch / name).write_text(f"#!/bin/sh\n: >{rig.scratch}/ran\n")
        planted.chmod(0o755)
    monkeypatch.setenv("PATH", str(rig.scratch), prepend=os.pathsep)
    start_script(rig, "echo ready; exec sleep 600")
    rig.shows("ready")
    server = psutil.Process(rig.crew.process(AGENT).pid).parent()
    wait_for(lambda: (rig.scratch / "ran").exists() or "head" in [each.name() for each in server.children()])
    assert not (rig.scratch / "ran").exists()


def test_a_screen_that_stays_unknown_at_the_start_is_a_fault_within_a_minute(rig):
    start_script(rig, "echo 'Accept the new terms? [y/n]'; exec sleep 600")
    rig.shows("new terms")
    fault = rig.next(Fault, skipping=2)
    assert fault.cause is Cause.SCREEN and "new terms" in fault.screen
    assert rig.skipped < 60


def test_a_client_that_is_killed_while_it_starts_is_not_missing(rig):
    pane = psutil.Process(start_script(rig, "echo 'a warning'; exec sleep 600").pid)
    rig.shows("a warning")
    pane.kill()
    assert rig.next(Fault).cause is Cause.DIED


def test_a_killed_tmux_server_is_a_death(rig):
    pane = psutil.Process(start_script(rig, "echo ready; exec sleep 600").pid)
    rig.shows("ready")
    pane.parent().kill()
    assert rig.next(Fault).cause is Cause.DIED


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_that_is_not_installed_is_named_and_nothing_starts(rig, client, tmp_path):
    rig.client, rig.variables["PATH"] = client, str(tmp_path)
    with pytest.raises(ClientMissing, match=f"`{client}`.* is not on PATH") as raised:
        rig.start()
    assert "npm install" in raised.value.fix
    assert not rig.tmux.has_session(AGENT)


def test_full_permissions_as_root_are_refused_for_claude(rig, monkeypatch):
    start_script(rig, "exec sleep 600")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(ClientMissing, match=r"as root\. Set `permissions: guarded`"):
        rig.start(name="executor-2", permissions="full")


def test_an_old_client_is_a_problem(rig):
    start_script(rig, "echo '1.0.9 (Claude Code)'")
    (problem,) = CLIENTS["claude"].problems(rig.folder, agent_environment(rig.variables))
    assert "1.0.9 is older than" in problem.problem
