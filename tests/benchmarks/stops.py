"""How long each way of stopping takes, with three agents open and a helper that ignores SIGTERM."""

import subprocess
import sys
import time

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.scripted.model import Hang
from tests.benchmarks.bench import scripted_shops
from tests.benchmarks.row import Row
from tests.support import Cli, new_repository

STOPS = {
    "perpetuum project stop": [sys.executable, "-m", "perpetuum", "project", "stop", "shop"],
    "systemctl --user stop": ["systemctl", "--user", "stop", "perpetuum-shop"],
    "perpetuum stop --force": [sys.executable, "-m", "perpetuum", "stop", "--force"],
}


def measure():
    with scripted_shops() as (scripted, folder):
        shop = scripted.shop(new_repository(folder / "shop"), cron="0 3 29 2 *")
        shop.add_story()
        scripted.script(
            executor=lambda agent: ["(trap '' HUP TERM; exec sleep 1d) >/dev/null 2>&1 & echo", Hang()]
        )
        Cli()("install-units")
        try:
            return [
                Row(f"`{name}`", _stop(scripted, shop, command), "s", 10) for name, command in STOPS.items()
            ]
        finally:
            Cli()("uninstall-units")


def _stop(scripted, shop, command):
    turns = len(scripted.turns("executor"))
    Cli()("project", "run", "shop")
    shop.wait_for(lambda: len(scripted.turns("executor")) == turns + 2)
    started = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    seconds = time.perf_counter() - started
    assert not shop.processes() and shop.runs[0].outcome is Outcome.STOPPED
    return seconds
