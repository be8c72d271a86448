"""Each fault hits a live run, and returns a test of how that run has dealt with it so far."""

import subprocess
import time
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

import psutil

from perpetuum.agents.processes import is_alive
from perpetuum.harness.runtime.records import read_run
from tests.chaos.world import ApiError, fill
from tests.support import wait_for


class Course(Enum):
    OPEN = auto()
    RECOVERED = auto()
    MISSED = auto()  # its target had gone, so it does not count


def keeper_killed(world, user, run, dice):
    return _until_end(user, run) if _kill(run.keeper) else _missed


def tmux_killed(world, user, run, dice):
    hit = False
    for process in user.shop.processes():
        with suppress(psutil.Error, KeyError):
            if process.name().startswith("tmux: server") and process.environ()["PERPETUUM_RUN"].endswith(
                run.id
            ):
                process.kill()
                hit = True
    return _until_end(user, run) if hit else _missed


def agent_killed(world, user, run, dice):
    """Seldom a supervisor, which takes its children with it."""
    agents = [agent for agent in run.agents if agent.process and agent.state != "ended"]
    [victim] = dice.choices(agents, [1 if "supervisor" in agent.name else 8 for agent in agents])
    return _until_end(user, run, victim.name) if _kill(victim.process) else _missed


def api_error(world, user, run, dice):
    status = dice.choices([500, 529, 401], [12, 7, 1])[0]
    world.api_errors.append(error := ApiError(user.shop.project.id, status, dice.random() < 0.8))

    def course():
        if (now := _until_end(user, run, error.victim)()) is Course.OPEN:
            return now
        world.withdraw(error)
        return now if error.victim else Course.MISSED

    return course


def manager_restarted(world, user, run, dice):
    [procs] = Path("/sys/fs/cgroup/user.slice").glob("*/user@*/init.scope/cgroup.procs")
    manager = psutil.Process(int(procs.read_text().split()[0]))
    manager.kill()
    wait_for(lambda: not manager.is_running(), 300)
    ask = ["systemctl", "--user", "is-active", "default.target"]
    wait_for(lambda: subprocess.run(ask, capture_output=True).returncode == 0, 300)
    return _until_end(user, run)


def disk_filled(world, user, run, dice):
    fill(filler := world.disk / "filler")
    user.tell()
    user.add_story()
    time.sleep(dice.uniform(1.5, 3.5))
    filler.unlink()
    return _until_end(user, run)


# Only the first two may leave a run alive, and the last two end every project's. Were the others common, no
# run would reach its later phases.
WEIGHTS = {
    agent_killed: 48,
    api_error: 34,
    keeper_killed: 12,
    tmux_killed: 4,
    manager_restarted: 1,
    disk_filled: 1,
}


def _kill(process):
    with suppress(psutil.NoSuchProcess):
        if is_alive(process):
            psutil.Process(process.pid).kill()
            return True
    return False


def _missed():
    return Course.MISSED


def _until_end(user, run, agent=""):
    """Of the run, or of that agent."""

    def course():
        now = read_run(user.shop.project, run.id)
        over = now.outcome or any(each.name == agent and each.state == "ended" for each in now.agents)
        return Course.RECOVERED if over else Course.OPEN

    return course
