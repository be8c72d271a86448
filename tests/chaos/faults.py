"""Each fault hits a live run, and returns a test of whether that run has dealt with it."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from perpetuum.agents.processes import is_alive
from perpetuum.harness.runtime.records import read_run
from tests.chaos.world import fill
from tests.support import wait_for


def keeper_killed(world, shop, run, dice):
    _kill(run.keeper)
    return lambda: read_run(shop.project, run.id).outcome


def tmux_killed(world, shop, run, dice):
    for process in shop.processes():
        with suppress(psutil.Error):
            if process.name().startswith("tmux"):
                process.kill()
    return lambda: read_run(shop.project, run.id).outcome


def agent_killed(world, shop, run, dice):
    victim = dice.choice([agent for agent in run.agents if agent.process])
    _kill(victim.process)
    return lambda: victim.name in _ended(shop, run)


def api_error(world, shop, run, dice):
    before = _ended(shop, run)
    world.api_errors[shop.project.id] = dice.choice([500, 500, 529, 401])
    return lambda: read_run(shop.project, run.id).outcome or _ended(shop, run) > before


def manager_restarted(world, shop, run, dice):
    [procs] = Path("/sys/fs/cgroup/user.slice").glob("*/user@*/init.scope/cgroup.procs")
    manager = psutil.Process(int(procs.read_text().split()[0]))
    manager.kill()
    wait_for(lambda: not manager.is_running())
    ask = ["systemctl", "--user", "is-active", "default.target"]
    wait_for(lambda: subprocess.run(ask, capture_output=True).returncode == 0)
    return lambda: read_run(shop.project, run.id).outcome


def disk_filled(world, shop, run, dice):
    fill(filler := world.disk / "filler")
    world.tell(shop)
    world.add_story(shop)
    time.sleep(dice.uniform(1.5, 3.5))
    filler.unlink()
    return lambda: read_run(shop.project, run.id).outcome


# The last two end every project's run. Were they common, no run would reach its later phases.
WEIGHTS = {
    keeper_killed: 4,
    tmux_killed: 2,
    agent_killed: 7,
    api_error: 5,
    manager_restarted: 1,
    disk_filled: 1,
}


def _kill(process):
    with suppress(psutil.NoSuchProcess):
        if is_alive(process):
            psutil.Process(process.pid).kill()


def _ended(shop, run):
    return {agent.name for agent in read_run(shop.project, run.id).agents if agent.state == "ended"}
