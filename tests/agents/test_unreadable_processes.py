"""Any process may end while we look at it, or be hidden from us, as by `hidepid` or on macOS."""

import os
import signal
import subprocess

import psutil
import pytest

from perpetuum.agents import strays
from perpetuum.agents.environment import RUN_MARKER
from perpetuum.agents.processes import ancestors, command_line, identify, is_alive
from tests.jobs.rig import running
from tests.support import wait_for


@pytest.fixture
def sleeper(tmp_path):
    """A command that an agent has left running."""
    environment = os.environ | {RUN_MARKER: str(tmp_path)}
    with subprocess.Popen(["sleep", "600"], env=environment, start_new_session=True) as process:
        yield process
        process.kill()


@pytest.fixture
def hide(monkeypatch):
    """Makes the system refuse these facts about one process. For real, that takes root."""

    def hide_fact(hidden, fact):
        real = getattr(psutil._psplatform.Process, fact)

        def read(process, *arguments, **options):
            if process.pid == hidden:
                raise psutil.AccessDenied(hidden)
            return real(process, *arguments, **options)

        monkeypatch.setattr(psutil._psplatform.Process, fact, read)

    return lambda pid, *facts: [hide_fact(pid, fact) for fact in facts]


def test_a_search_by_command_line_passes_over_a_zombie(sleeper):
    with subprocess.Popen(["true"]) as ended:
        zombie = psutil.Process(ended.pid)
        wait_for(lambda: zombie.status() == psutil.STATUS_ZOMBIE)
        assert command_line(zombie) == []
        assert sleeper.pid in [process.pid for process in running("sleep", "600")]


def test_a_pid_that_another_user_has_taken_is_not_our_process(sleeper, hide):
    ours = identify(sleeper.pid)
    assert is_alive(ours)
    hide(sleeper.pid, "create_time", "status")
    assert not is_alive(ours) and not is_alive(identify(sleeper.pid))


def test_the_ancestors_end_at_one_that_is_hidden(sleeper, hide):
    assert ancestors(psutil.Process(sleeper.pid))[:2] == [os.getpid(), os.getppid()]
    hide(os.getpid(), "ppid", "create_time")
    assert ancestors(psutil.Process(sleeper.pid)) == [os.getpid()]


def test_a_stray_is_asked_to_end_though_its_parent_and_its_words_are_hidden(
    sleeper, hide, tmp_path, monkeypatch
):
    monkeypatch.setattr(strays, "_PATIENCE_SECONDS", 0.05)
    hide(os.getpid(), "name", "environ")
    hide(sleeper.pid, "cmdline")
    sent, send = [], os.kill
    monkeypatch.setattr(os, "kill", lambda pid, number: (sent.append((pid, number)), send(pid, number))[1])
    assert strays.end_strays(tmp_path, []) == [f"process {sleeper.pid}"]
    assert (sleeper.pid, signal.SIGTERM) in sent
