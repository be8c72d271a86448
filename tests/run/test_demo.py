"""The demo with Codex, to its first commit. tests/installed/acceptance.py runs it whole, with Claude Code."""

import shlex
import shutil
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from perpetuum.harness.home import Home
from tests.support import git


def bubblewrap_without_argv0(folder):
    """As before 0.9. Codex then needs a helper, which it does not make in settings under TMPDIR."""
    real = shlex.quote(shutil.which("bwrap"))
    older = f'[ "$1" != --help ] || {{ {real} --help | grep -v -e --argv0; exit; }}\nexec {real} "$@"\n'
    folder.mkdir()
    (folder / "bwrap").write_text(f"#!/bin/sh\n{older}")
    (folder / "bwrap").chmod(0o755)
    return folder


@pytest.mark.sandbox
@pytest.mark.timeout(600)
def test_codex_works_confined_in_the_demo_and_touches_no_home(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(bubblewrap_without_argv0(tmp_path / "older")), prepend=":")
    with TemporaryDirectory() as temp:
        monkeypatch.setenv("TMPDIR", temp)
        command = [sys.executable, "-m", "perpetuum", "demo", "--agent", "codex"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as demo:
            shown = "".join(takewhile(lambda line: "executor-1 reports" not in line, demo.stdout))
            demo.send_signal(signal.SIGINT)
            demo.communicate()

        assert "real Codex" in shown and "agents are confined" in shown, shown
        [home] = Path(temp).glob("perpetuum-demo-*/home")
        [project] = Home(home).projects()
        # The Executor commits only if the sample's test has passed in its sandbox.
        assert "Export orders as CSV" in git(project.private_folder, "log", "--all", "--format=%s"), shown
    assert not (tmp_path / "home").exists() and not list((tmp_path / "user").iterdir())
