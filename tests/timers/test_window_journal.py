"""What a window's idle ticks leave in the journal of a real user manager."""

import subprocess
import time

import pytest

from perpetuum import cli
from perpetuum.harness.runtime.state import read_state
from perpetuum.timers import current_manager
from tests.shop import Shop
from tests.support import wait_for

pytestmark = pytest.mark.manager


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.sleeps
def test_idle_ticks_leave_one_line(repo):
    shop, unit = Shop(repo, id="quiet"), "perpetuum-quiet.service"
    shop.make_tick_due(max_runs_per_day=0)
    manager = current_manager(shop.home)
    assert cli.run(["install-units"]) == 0
    try:
        for _ in range(3):
            wait_for(lambda: time.time() % 60 < 50)  # A second tick before it starts would miss the first.
            before = time.time()
            shop.make_tick_due()
            manager.start_now("quiet")
            wait_for(
                lambda t=before: (skip := read_state(shop.project).last_skip) and skip.time.timestamp() > t
            )
            wait_for(lambda: output("systemctl", "--user", "is-active", unit).strip() == "inactive")
    finally:
        manager.uninstall()
    journal = wait_for(lambda: output("journalctl", "--user", "--quiet", "--output=cat", "--unit", unit))
    assert [line.partition(":")[0] for line in journal.splitlines()] == ["skipped"]
