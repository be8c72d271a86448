import shlex
import shutil
from pathlib import Path

import pytest


@pytest.mark.sandbox
def test_the_demo_narrates_a_run_with_one_rejection_and_touches_no_home(cli, tmp_path):
    shown = cli("demo", timeout=400).stdout
    for words in (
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


def test_the_demo_runs_codex_beside_a_bubblewrap_that_offers_no_argv0(cli, clients):
    """As before 0.9. Codex then needs a helper, which it does not make in settings under TMPDIR."""
    (clients / "codex-linux-sandbox").unlink()
    real = shlex.quote(shutil.which("bwrap"))
    older = f'[ "$1" != --help ] || {{ {real} --help | grep -v -e --argv0; exit; }}\nexec {real} "$@"\n'
    (clients / "bwrap").write_text(f"#!/bin/sh\n{older}")
    (clients / "bwrap").chmod(0o755)
    shown = cli("demo", "--agent", "codex", timeout=400).stdout
    assert "real Codex" in shown and "done after 2 rounds" in shown
    [offer] = [line for line in shown.splitlines() if " web " in line]
    shutil.rmtree(Path(shlex.split(offer.partition(":")[2])[2]).parent)
