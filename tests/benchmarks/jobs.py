"""From a local job's last act to its Story being ready."""

import time
from contextlib import redirect_stdout
from statistics import median

from tests.benchmarks.bench import scripted_shops
from tests.benchmarks.row import Row
from tests.jobs.rig import leave_jobs, shop_for_jobs, until
from tests.support import new_repository, wait_for

ROUNDS = 7


def measure():
    with scripted_shops() as (_, folder):
        shop = shop_for_jobs(new_repository(folder / "shop"))
        id = shop.add_story()
        times = [_once(shop, id, folder / f"go-{round}") for round in range(ROUNDS)]
    note = f"the worst of {ROUNDS} under systemd; the median is {median(times):.2f} s"
    return [Row("a local job's end to its Story being ready", max(times), "s", 2, note)]


def _once(shop, id, go):
    with redirect_stdout(None):
        leave_jobs(shop, until(go, f"touch {go}.ended"))
    assert shop.story(id).status == "waiting"
    go.touch()
    wait_for(lambda: shop.story(id).status == "ready")
    return time.time() - go.with_suffix(".ended").stat().st_mtime
