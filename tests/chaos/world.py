"""Three projects under a real manager, on a small disk, with agents that sometimes slack or cheat."""

import random
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.commands.runs import run_now
from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Home
from perpetuum.harness.stories.store import load_backlog
from perpetuum.rehearsal import cast
from perpetuum.rehearsal.cast import PROJECT, STORY, Cast
from perpetuum.rehearsal.model import Fail
from perpetuum.run.liveness import live_run
from tests.benchmarks.bench import scratch_stage
from tests.support import Cli, new_repository

SMALL_DISK = Path("/run/small-disk")
SETTINGS = {"cron": "0 3 29 2 *", "max_rounds": 8, "stall_after": "90s"}
TEAMS = {
    "a": ("claude", {}),
    "b": ("codex", {"workspace": "merge"}),
    "c": ("claude", {"agents": {"executor": "codex", "validator": "codex"}}),
}
# As a real agent would, it clears the lock of a git that was killed, and does not do its work twice.
WORK = (
    'unlink "$(git rev-parse --git-dir)/index.lock"; '
    f"touch {STORY}.txt; git add {STORY}.txt; git commit -qm {STORY}; git status --short"
)
CHEAT = f"sed -i 's/^status: .*/status: done/' \"$PERPETUUM_HOME\"/projects/{PROJECT}/stories/{STORY}.md"


def fill(path):
    assert path.is_relative_to(SMALL_DISK)
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass


class World:
    def __init__(self, stage, folder, home, seed):
        self.home, self.disk, self.green = home, home.path.parent, folder / "green"
        self.green.touch()
        self.shops = [
            stage.shop(new_repository(folder / id), client, id=id, home=home, **SETTINGS, **team)
            for id, (client, team) in TEAMS.items()
        ]
        self.stories, self.instructions = [], []  # every acknowledged write
        self.api_errors = {}  # by project: the status of its next model request
        self._seed, self._lock, self._cast = seed, threading.Lock(), Cast(executor=self._executor)
        stage.model.script = self._script

    def cli(self, *words, status=0):
        return Cli()("--home", self.home.path, *words, status=status)

    def add_story(self, shop):
        id = f"S-{shop.project.id}{len(self.stories)}-{random.getrandbits(16)}"
        check = f"test -f {id}.txt && echo {id} >> {self.green}"
        words = (
            "story",
            "create",
            shop.project.id,
            "--id",
            id,
            "--title",
            id,
            "--summary",
            id,
            "--check",
            check,
        )
        if self.cli(*words, status=None).returncode == 0:
            self.stories.append((shop, id))

    def tell(self, shop):
        text = f"Instruction {len(self.instructions)}-{random.getrandbits(32)}."
        if self.cli("tell", shop.project.id, text, status=None).returncode == 0:
            self.instructions.append((shop, text))

    def keep_busy(self, *, add_stories):
        """Stands in for the timers, which are too slow for 200 faults. True while any work is left."""
        busy = False
        for shop in self.shops:
            runnable = load_backlog(shop.project).runnable
            if not live_run(shop.project):
                if add_stories and not runnable:
                    self.add_story(shop)
                elif runnable or (shop.runs and not shop.runs[0].outcome):
                    with suppress(PerpetuumError, OSError):
                        run_now(shop.project)
                else:
                    continue
            busy = True
        return busy

    def _script(self, turn):
        with self._lock:
            for id in [id for id in self.api_errors if f"of the project {id}," in turn.first_prompt]:
                return Fail(self.api_errors.pop(id))
        return self._cast(turn)

    def _executor(self, cue):
        roll = random.Random(f"{self._seed}{cue.turn.first_prompt}").random() if cue.opening else 1
        return [CHEAT if roll < 0.15 else "true" if roll < 0.3 else WORK, cast.report("It is finished.")]


@contextmanager
def chaos_world(seed):
    with scratch_stage() as (stage, folder), TemporaryDirectory(dir=SMALL_DISK) as disk, ExitStack() as stack:
        world = World(stage, folder, Home(Path(disk) / "home"), seed)
        shutil.copy(shutil.which("sleep"), folder / "claude")
        world.foreign = stack.enter_context(subprocess.Popen([folder / "claude", "1d"]))
        stack.callback(world.foreign.kill)
        stack.callback(world.cli, "uninstall-units")
        stack.callback(world.cli, "stop", "--force")
        world.cli("install-units")
        yield world
