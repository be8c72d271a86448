import os
import subprocess
import sys

import psutil
import pytest

from perpetuum.agents import strays
from perpetuum.agents.environment import RUN_MARKER
from perpetuum.agents.processes import command_line, end_marked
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
