import shlex
import shutil
from pathlib import Path

import pytest


@pytest.mark.sandbox
def test_the_demo_narrates_a_run_with_one_rejection_and_touches_no_home(cli, tmp_path):
    shown = cli("demo").stdout
    for words in ("model is scripted", "rejected, round 1", "done after 2 rounds", "export is sound CSV"):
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
