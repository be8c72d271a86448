"""A first `install-units` with 10 and with 100 projects. Whole processes, on a real manager."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.config import Config
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from tests.benchmarks.peers import idle_server
from tests.benchmarks.row import Row
from tests.support import Cli

ZONES = ("America/Chicago", "Europe/Berlin", "Asia/Kolkata")


def measure(rounds=3):
    assert os.environ.get("PERPETUUM_SANDBOX"), "this installs units, so run it inside tests/with-systemd"
    with TemporaryDirectory() as scratch:
        homes = [_home(Path(scratch), count) for count in (10, 100)]
        times = [[_install(home) for home in homes] for _ in range(rounds)]
        idle = _idle_processes(homes[-1])
    few, many = map(min, zip(*times, strict=True))
    return [
        Row(
            "processes between runs, 100 projects",
            idle,
            "",
            0,
            "with all units installed; so no memory either",
        ),
        *idle_server(),
        Row("install-units, 10 projects", few, "s", note=f"best of {rounds}"),
        Row("install-units, 100 projects", many, "s"),
        Row("install-units, 100 projects against 10", many / few, "×", 10),
    ]


def _home(scratch, count):
    home = Home(scratch / str(count))
    home.create()
    for number in range(count):
        id, cron = f"p{number}", f"{number % 60} {number % 24} * * 1-5"
        write_harness(
            home, id, Config(id, scratch, "claude"), crons=[cron], timezone=ZONES[number % 3], language="en"
        )
    return home


def _idle_processes(home):
    def ours():
        cgroups = Path("/sys/fs/cgroup").rglob("perpetuum-*/cgroup.procs")
        return [pid for procs in cgroups for pid in procs.read_text().split()]

    Cli()("--home", home.path, "install-units")
    time.sleep(5)  # long enough for anything that the installation set off to show itself and end
    count = len(ours())
    Cli()("--home", home.path, "uninstall-units")
    return count


def _install(home):
    command = [sys.executable, "-m", "perpetuum", "--home", home.path]
    started = time.perf_counter()
    printed = subprocess.run([*command, "install-units"], capture_output=True, text=True, check=True).stdout
    seconds = time.perf_counter() - started
    subprocess.run([*command, "uninstall-units"], capture_output=True, check=True)
    assert printed.count("perpetuum-p") == len(home.project_ids())
    return seconds
