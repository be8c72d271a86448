"""Ten Stories of three projects in one window under a cap of one, on real timers with the real clients."""

import subprocess
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from perpetuum.harness.stories.store import load_backlog
from perpetuum.run.liveness import live_run
from tests.benchmarks.bench import scripted_shops
from tests.benchmarks.row import Row
from tests.support import Cli, new_repository

PROJECTS = {"north": ("claude", 4), "south": ("codex", 3), "west": ("claude", 3)}
WINDOW = timedelta(minutes=20)


def measure():
    with scripted_shops() as (scripted, folder):
        shops, opened = [], datetime.now(UTC)
        window = f"from {opened:%H:%M} to {opened + WINDOW:%H:%M}"
        for id, (client, stories) in PROJECTS.items():
            shops.append(shop := scripted.shop(new_repository(folder / id), client, id=id))
            for number in range(stories):
                shop.add_story(f"Story {number}")
            Cli()("project", "schedule", id, window)
        shop.home.settings_path.write_text("max_concurrent_runs: 1\nreport: {enabled: false}\n")
        Cli()("install-units")
        try:
            while _open(shops) and datetime.now(UTC) < opened + WINDOW:
                time.sleep(2)
            while any(live_run(shop.project) for shop in shops):
                time.sleep(0.2)
        finally:
            Cli()("uninstall-units")
        return _rows(shops, opened)


def _open(shops):
    return sum(story.status.is_open for shop in shops for story in load_backlog(shop.project).stories)


def _rows(shops, opened):
    runs = sorted(
        (run.started_at, run.ended_at, shop.project.id) for shop in shops for run in shop.runs if run.story
    )
    gaps = [(later[0] - run[1]).total_seconds() for run, later in pairwise(runs)]
    order = [id for _, _, id in runs]
    turns = [[-1, *(place for place, each in enumerate(order) if each == id)] for id in PROJECTS]
    waits = [later - place - 1 for places in turns for place, later in pairwise(places)]
    took = f"{(runs[-1][1] - runs[0][0]).total_seconds():.0f} s in all, in the order {', '.join(order)}"
    command = [
        "journalctl",
        "--user",
        "--output=cat",
        "--unit=perpetuum-north.service",
        f"--since=@{opened.timestamp():.0f}",
    ]
    journal = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "run ended, done" in journal
    return [
        Row("Stories left of ten, three projects, one window, a cap of one", _open(shops), "", 0, took),
        Row("runs that overlapped there", sum(gap < 0 for gap in gaps), "", 0),
        Row("most runs of others that a project waited for", max(waits), "", 4, "two rounds of the others"),
        Row("longest pause between two Stories", max(gaps), "s", 120),
        Row(
            'the manager\'s "Started" lines in the journal for those ticks', journal.count("Started "), "", 0
        ),
    ]
