"""Commands that come often, and are mostly Python's start. The inner imports are there for these."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.home import Home
from tests.benchmarks.bench import best_seconds
from tests.benchmarks.row import Row
from tests.shop import Shop
from tests.support import new_repository

ROUNDS = 11


def measure():
    with TemporaryDirectory() as folder:
        shop = Shop(new_repository(Path(folder, "shop")), home=Home(Path(folder, "home")))
        program = [sys.executable, "-m", "perpetuum", "--home", shop.home.path]
        commands = {
            "`agent report --help`": (["agent", "report", "--help"], 10),
            "`story show`": (["story", "show", "shop", shop.add_story()], 25),
            "`--help`, which loads every command": (["--help"], 60),
        }
        ours = ([*program, *words] for words, _ in commands.values())
        bare, *times = best_seconds([sys.executable, "-c", "pass"], *ours, rounds=ROUNDS)
    return [
        Row(name, seconds / bare, "× `python -c pass`", bound, f"best of {ROUNDS}; {seconds * 1000:.0f} ms")
        for (name, (_, bound)), seconds in zip(commands.items(), times, strict=True)
    ]
