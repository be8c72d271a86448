"""`status` and a resting project's tick with 5,000 done Stories, against 50."""

import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.home import Home
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.runtime.usage import Tokens, Usage
from perpetuum.run.fingerprint import fingerprint
from perpetuum.stored import write_stored
from tests.benchmarks.row import Row
from tests.benchmarks.stories import BODY, STORY
from tests.shop import Shop
from tests.support import new_repository

ROUNDS = 11


def measure():
    with TemporaryDirectory() as name:
        repo = new_repository(Path(name) / "shop")
        shops = [_shop(repo, Home(Path(name) / str(count)), count) for count in (50, 5000)]
        rows = []
        for title, words in (("`status`", ["status"]), ("a resting project's tick", ["activate", "shop"])):
            times = [[_seconds(shop, words) for shop in shops] for _ in range(ROUNDS)]
            few, many = map(min, zip(*times, strict=True))
            note = f"best of {ROUNDS}; {many * 1000:.0f} ms against {few * 1000:.0f} ms"
            rows.append(Row(f"{title}, 5,000 done Stories against 50", many / few, "×", 2, note))
        return rows


def _shop(repo, home, count):
    project, ids = (shop := Shop(repo, home=home)).project, [f"S-20270104-{n:05}" for n in range(count)]
    for number, id in enumerate(ids):
        text = STORY.format(id=id, number=number, status="done", priority=1, minute=number % 60, body=BODY)
        (project.stories_folder / f"{id}.md").write_text(text)
    write_stored(project.runtime / "usage.json", Usage(stories=dict.fromkeys(ids, Tokens(300_000))))
    update_state(project, idle_since=datetime.now(UTC), idle_fingerprint=fingerprint(project))
    return shop


def _seconds(shop, words):
    shop.make_tick_due()
    started, command = (
        time.perf_counter(),
        [sys.executable, "-m", "perpetuum", "--home", shop.home.path, *words],
    )
    assert "nothing to do" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - started
