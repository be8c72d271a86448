"""`status` with 100 projects, against 10."""

import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.harness.config import Config
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import ProcessId, RunRecord, write_run
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.store import add_story
from tests.benchmarks.row import Row

STORIES = 10
REPEATS = 5


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (_seconds(_home(Path(scratch), count), count) for count in (10, 100))
    note = f"each with {STORIES} Stories, a question and a past run; best of {REPEATS}"
    return [Row("`status`, 100 projects against 10", many / few, "×", 10, note)]


def _home(scratch, count):
    home, now = Home(scratch / str(count)), datetime.now(UTC)
    home.create()
    for number in range(count):
        id, cron = f"p{number}", f"{number % 60} 2 * * *"
        config = Config(id, scratch, "claude")
        project = write_harness(home, id, config, crons=[cron], timezone="UTC", language="en", goal="Grow.")
        with project.changing():
            for story in range(STORIES):
                add_story(project, title=f"Story {story}", summary="One result.")
            desk.ask(project, Ask("b", "i", "e", "r", "Which one?"))
        write_run(
            project, RunRecord("R-20270104-020000-000", now, "", ProcessId(1, 0), "", outcome=Outcome.IDLE)
        )
    return home


def _seconds(home, count):
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        command = [sys.executable, "-m", "perpetuum", "--home", home.path, "status"]
        shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        times.append(time.perf_counter() - started)
        assert shown.count(": idle\n") == count
    return min(times)
