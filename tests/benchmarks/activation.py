"""What a tick costs that is not due, and whether 1,000 runs make a project dearer or larger."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import KEPT_RUNS, run_ids
from tests.benchmarks.bench import best_seconds
from tests.benchmarks.row import Row
from tests.shop import Shop
from tests.support import new_repository

RUNS = 1000
# Whole runs, of which each ends at once for want of a client, and leaves all its paperwork.
AGE = """
import sys
from perpetuum import cli
for _ in range(int(sys.argv[2])):
    assert cli.run(["project", "run", sys.argv[1], "--foreground"]) == 1
"""


def measure():
    with TemporaryDirectory() as name:
        folder = Path(name)
        (programs := folder / "bin").mkdir()
        for program in ("tmux", "git"):
            (programs / program).symlink_to(shutil.which(program))
        with patch.dict(os.environ, PATH=str(programs), PERPETUUM_HOME=str(folder / "home")):
            return _measure(new_repository(folder / "shop"))


def _measure(repo):
    young, old = (Shop(repo, id=id, cron="0 3 29 2 *") for id in ("young", "old"))
    _age(young, 1)
    _age(old, RUNS)
    activate = [sys.executable, "-P", "-m", "perpetuum", "--home", Home.current().path, "activate"]
    bare, first, later = best_seconds(
        [sys.executable, "-c", "pass"], [*activate, "young"], [*activate, "old"]
    )
    runs = [min(times) for times in zip(*((_age(young, 1), _age(old, 1)) for _ in range(9)), strict=True)]
    logs = sum(path.stat().st_size for path in old.project.runtime.glob("*.log*")) / 2**20
    after = f"after {RUNS:,} runs, against one"
    return [
        Row(
            "a tick that is not due",
            first / bare,
            "× `python -c pass`",
            10,
            f"best of 21; {first * 1000:.0f} ms",
        ),
        Row(f"the same {after}", later / first, "×", 1.15, "each of those runs ended for want of a client"),
        Row(f"a whole such run {after}", runs[1] / runs[0], "×", 1.15, "best of 9"),
        Row(f"run folders after {RUNS:,} runs", len(run_ids(old.project)), "", KEPT_RUNS),
        Row(f"logs after {RUNS:,} runs", logs, "MiB", 4),
    ]


def _age(shop, runs):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", AGE, shop.project.id, str(runs)], capture_output=True, check=True)
    return time.perf_counter() - started
