"""The page of a Story whose change has 200 files and 20,000 lines."""

import re
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.home import Home
from tests.benchmarks.row import Row
from tests.done.rig import COMMIT, Outcome, shop_with
from tests.support import new_repository
from tests.web.rig import serving

LINE = 'total_& = sum(order.price * & for order in orders if order.state == "paid")  # in cents'
WORK = f"for n in $(seq 200); do seq $n $((n + 99)) | sed 's/.*/{LINE}/' > part$n.py; done; {COMMIT}"


def measure(rounds=5):
    with TemporaryDirectory() as scratch:
        home = Home(Path(scratch) / "home")
        shop = shop_with(new_repository(Path(scratch) / "shop"), "merge", home=home)
        path, times = f"/projects/shop/stories/{Outcome(shop, WORK).id}", []
        with serving(home) as board:
            for _ in range(rounds):
                started = time.perf_counter()
                page = board.request(path).text
                times.append(time.perf_counter() - started)
                assert page.count('<div class="plus"') == 20_000
            peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{board.pid}/status").read_text())[1]) / 1024
    return [
        Row(
            "review: the page of 200 files and 20,000 lines",
            statistics.median(times),
            "s",
            1,
            f"median of {rounds}",
        ),
        Row("review: the board's peak memory after that", peak, "MiB", 60),
    ]
