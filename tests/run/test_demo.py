"""The demo with Codex. tests/installed/acceptance.py runs it with Claude Code."""

import shlex
import shutil
from pathlib import Path

import pytest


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
def test_the_demo_narrates_a_run_with_one_rejection_and_touches_no_home(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(bubblewrap_without_argv0(tmp_path / "older")), prepend=":")
    shown = cli("demo", "--agent", "codex", timeout=500).stdout
    for words in (
        "real Codex",
        "model is scripted",
        "agents are confined",
        "rejected, round 1",
        "done after 2 rounds",
        "export is sound CSV",
    ):
        assert words in shown
    assert (
        "\x1b" not in shown and not (tmp_path / "home").exists() and not list((tmp_path / "user").iterdir())
    )

    [offer] = [line for line in shown.splitlines() if " web " in line]
    home = shlex.split(offer.partition(":")[2])[2]
    assert [story["status"] for story in cli.json("--home", home, "story", "list", "shop")] == [
        "candidate",
        "done",
    ]
    [offer] = [line for line in shown.splitlines() if " story diff " in line]
    assert "+import csv" in cli(*shlex.split(offer.partition(":")[2])[1:]).stdout
    shutil.rmtree(Path(home).parent)
