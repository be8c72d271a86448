"""Projects, most with the default settings, under a real manager, with their home on a small disk."""

import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.home import Home
from perpetuum.harness.schedule import edit_schedule
from perpetuum.scripted.model import Fail
from perpetuum.scripted.roles import AgentTurn, RoleScript
from tests.benchmarks.bench import scripted_shops
from tests.chaos.slips import SloppyExecutor
from tests.chaos.user import TEAM_CHECK, User, used_repository
from tests.support import DEFAULTS, IN_FOLDER, Cli

SMALL_DISK = Path("/run/small-disk")
SETTINGS = {
    "cron": "* * * * *",
    "max_rounds": 8,
    "stall_after": "5m",
    "checks": [TEAM_CHECK],
    "jobs": {"grace": "4s"},
}
# Without a budget of its own, a project would rest after 24 runs.
SCHEDULE = {"max_runs_per_day": 10_000, "wake_on_job": True}
MIXED = {"agents": {"executor": "codex", "validator": "codex"}}
PREPARED = {"prepare": ["mkdir -p lib"]}
LEAN = {"supervision": "lean"}
PARALLEL = {"parallel": 3}
TEAMS = {
    "a": ("claude", DEFAULTS | PREPARED | LEAN | PARALLEL | {"agents": {"validator": "codex"}}),
    "b": ("claude", IN_FOLDER | MIXED),
    "c": ("codex", DEFAULTS | PREPARED | LEAN),
    "d": ("codex", DEFAULTS),
    "e": ("claude", DEFAULTS | PREPARED),
    "f": ("codex", DEFAULTS | LEAN | {"workspace": "branch"}),
    "g": ("claude", DEFAULTS | MIXED),
    "h": ("codex", DEFAULTS | LEAN),
    "i": ("codex", DEFAULTS | PREPARED | PARALLEL),
    "j": ("claude", DEFAULTS | PREPARED | LEAN),
}
# Ticks fall together. With a cap, the runs follow each other through the minute.
MOST_RUNS = 4


def fill(path):
    assert path.is_relative_to(SMALL_DISK)
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass


@dataclass(eq=False)
class ApiError:
    """For the next model request of a project."""

    project: str
    status: int
    spares_supervisors: bool
    victim: str = ""  # the agent that got it


class World:
    def __init__(self, scripted, folder, home, seed, teams):
        self.home, self.disk, self.api_errors = home, home.path.parent, []
        self.users = [
            User(scripted.shop(used_repository(folder / id), client, id=id, home=home, **SETTINGS, **team))
            for id, (client, team) in teams.items()
        ]
        with home.settings_path.open("a") as settings:
            settings.write(f"\nmax_concurrent_runs: {MOST_RUNS}\n")
        for user in self.users:
            edit_schedule(user.shop.project, **SCHEDULE)
        out_of_reach = {user.shop.project.id: user.shop.folder for user in self.users if user.is_private}
        self.executor = SloppyExecutor(seed, out_of_reach)
        self._model, self._lock = scripted.model, threading.Lock()
        self.all_at_work = threading.Event()  # the first project's runs
        self._roles = RoleScript(executor=self.executor)
        scripted.model.script = self._script

    def cli(self, *words):
        return Cli()("--home", self.home.path, *words, timeout=600)

    def withdraw(self, error):
        with self._lock, suppress(ValueError):
            self.api_errors.remove(error)

    def _script(self, turn):
        self._model.turns.clear()
        agent = AgentTurn.of(turn)
        if agent.role == "executor" and "of the project a," in turn.first_prompt:
            self.all_at_work.wait()
        with self._lock:
            for error in self.api_errors:
                spared = error.spares_supervisors and "supervisor" in agent.name
                if f"of the project {error.project}," in turn.first_prompt and not spared:
                    self.api_errors.remove(error)
                    error.victim = agent.name
                    return Fail(error.status)
        return self._roles(turn)


@contextmanager
def chaos_world(seed, teams):
    with (
        scripted_shops() as (scripted, folder),
        TemporaryDirectory(dir=SMALL_DISK) as disk,
        ExitStack() as stack,
    ):
        world = World(scripted, folder, Home(Path(disk) / "home"), seed, teams)
        shutil.copy(shutil.which("sleep"), folder / "claude")
        world.foreign = stack.enter_context(subprocess.Popen([folder / "claude", "1d"]))
        stack.callback(world.foreign.kill)
        stack.callback(world.cli, "uninstall-units")
        stack.callback(world.cli, "stop", "--force")
        for user in world.users:
            user.fill_slots()
        stack.callback(world.all_at_work.set)
        world.cli("install-units")
        yield world
