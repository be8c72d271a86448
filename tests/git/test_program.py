"""How git is waited for."""

import os
import signal

import pytest

from perpetuum.git.program import GitFailed, run_git


def test_git_is_ended_when_its_time_is_up(repo, monkeypatch):
    monkeypatch.setattr("perpetuum.git.program.TIMEOUT", 1)
    with pytest.raises(GitFailed) as raised:
        run_git(repo, ["-c", "alias.hang=!exec sleep 600", "hang"])
    assert raised.value.status == -signal.SIGTERM


def test_a_daemon_that_git_leaves_behind_is_not_waited_for(repo):
    pid = int(run_git(repo, ["-c", "alias.start=!sleep 6000 & echo $!", "start"]))
    os.kill(pid, signal.SIGKILL)  # It raises if that has ended.
