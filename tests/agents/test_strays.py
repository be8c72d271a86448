import os
import subprocess
import sys

import psutil
import pytest

from perpetuum.agents import strays
from perpetuum.agents.environment import RUN_MARKER, TERMINAL_MARKER
from perpetuum.agents.processes import command_line, end_marked
from perpetuum.agents.traces import agent_folder
from tests.support import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def command(tmp_path):
    """Starts one as a client would."""
    environment = os.environ | {RUN_MARKER: str(tmp_path)}
    yield lambda *words: subprocess.Popen(words, env=environment, cwd=tmp_path, start_new_session=True)
    end_marked(RUN_MARKER, str(tmp_path))


def test_a_slow_command_of_our_own_may_finish(command, tmp_path, monkeypatch):
    monkeypatch.setattr(strays, "_PATIENCE_SECONDS", 0.05)
    (tmp_path / "perpetuum.py").write_text("import time; time.sleep(1); open('finished', 'w').close()")
    with command(sys.executable, "-m", "perpetuum"), command("sleep", "60"):
        assert strays.end_strays(tmp_path, []) == ["sleep 60"]
    assert (tmp_path / "finished").exists()


def test_a_child_that_starts_while_we_wait_is_ended_too(command, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "go")
    wait = psutil.wait_procs
    with command("sh", "-c", "read word < go; sleep 60; true") as starter:

        def start_child(processes, seconds):
            if processes:
                monkeypatch.setattr(psutil, "wait_procs", wait)
                (tmp_path / "go").write_text("now\n")
                wait_for(lambda: list(map(command_line, processes[0].children())) == [["sleep", "60"]])
                assert processes[0].pid == starter.pid
            return [], processes

        monkeypatch.setattr(psutil, "wait_procs", start_child)
        assert "sleep 60" in strays.end_strays(tmp_path, [])


def test_the_sandbox_around_a_command_that_has_just_ended_is_not_blamed_on_the_agent(tmp_path):
    own = "socat TCP-LISTEN:8000,fork TCP:localhost:9000"
    names = (
        "/usr/bin/bwrap --new-session --die-with-parent --unshare-net",
        "/usr/bin/socat TCP6-LISTEN:3128,ipv6only=0,fork UNIX-CONNECT:/tmp/net/http.sock",
        "/usr/bin/socat TCP-LISTEN:1080,fork,reuseaddr UNIX-CONNECT:/tmp/net/socks.sock",
        own,
    )
    marks = {RUN_MARKER: str(tmp_path), TERMINAL_MARKER: str(agent_folder(tmp_path, "executor-1"))}
    started = [
        subprocess.Popen(
            [name, "-c", "read word"],
            executable="/bin/bash",
            stdin=subprocess.PIPE,
            env=marks,
            start_new_session=True,
        )
        for name in names
    ]
    try:
        wait_for(lambda: all(psutil.Process(each.pid).environ() for each in started))
        assert strays.left_behind(tmp_path, {"executor-1": (os.getpid(), True)}) == [f"{own} -c read word"]
    finally:
        for each in started:
            each.communicate()
