"""The owner of one project, who works in its repository and sees to its desk."""

import glob
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from perpetuum.commands.desk import answer, resolve
from perpetuum.errors import Refused
from perpetuum.harness.desk.items import ItemKind
from perpetuum.harness.runtime.records import run_folder
from perpetuum.harness.runtime.state import read_state
from tests.done.belongings import as_left
from tests.done.rig import sh
from tests.support import Cli, git, new_repository

TEAM_CHECK = "sh check.sh"
UNCOMMITTED = {"README.md": "An edit of the user's.\n", "notes.md": "A new file of the user's.\n"}
_HISTORY = """
echo lib/ > .gitignore; touch idea.md S-first.sh
echo 'for each in S-*.sh; do sh $each || exit; done' > check.sh
git add -A; git commit -qm Checks
for n in 1 2 3 4 5 6; do touch old-$n; git add -A; git commit -qm "Unpushed $n"; done
git switch -qc idea; git commit -q --allow-empty -m Idea; git switch -q main
echo later > idea.md; git stash -q
"""
_STALE_SECONDS = 30
_WHOLE_RUNS = 2


def used_repository(path):
    """With unpushed commits, a side branch, a stash and uncommitted files."""
    sh(new_repository(path), _HISTORY)
    for name, text in UNCOMMITTED.items():
        (path / name).write_text(text)
    return path


def status_of(folder):
    return git(folder, "--no-optional-locks", "status", "--porcelain")


class User:
    """Remembers each write that was acknowledged."""

    def __init__(self, shop):
        self.shop, self.stories, self.instructions = shop, [], []
        self.commits = git(shop.folder, "rev-parse", "main", "idea", "stash").split()
        self.commits_before, self.reviewed, self.replies = len(self.commits), set(), 0
        self.is_private = shop.project.team().has_private_repository
        self.left, self.status = as_left(shop.folder), status_of(shop.folder)

    def add_story(self):
        id = f"S-{self.shop.project.id}-{len(self.stories)}-{random.getrandbits(16)}"
        words = ("--id", id, "--title", id, "--summary", id, "--check", f"sh {id}.sh")
        if len(self.stories) % 3 != 1:  # Without criteria, a lean team's Executor is asked for them.
            words += ("--body", f"## Acceptance criteria\n\n- {id}.sh passes.\n")
        if self._acknowledged("story", "create", self.shop.project.id, *words):
            self.stories.append(id)

    def fill_slots(self):
        for _ in range(self.shop.project.team().parallel):
            self.add_story()

    def tell(self):
        text = f"Instruction {len(self.instructions)}-{random.getrandbits(32)}."
        if self._acknowledged("tell", self.shop.project.id, text):
            self.instructions.append(text)

    def commit(self):
        """On whatever the checkout is on. An agent's git may be in the way."""
        name = f"mine-{random.getrandbits(32)}"
        script = (
            f"touch {name}; git add {name} && git -c core.abbrev=40 commit -m {name} -- {name} "
            f"|| {{ rm -f {name}; for n in $(seq 50); do "
            f'test -z "$(git ls-files {name})" || git reset -q -- {name} || sleep 0.2; done; }}'
        )
        said = subprocess.run(["sh", "-c", script], cwd=self.shop.folder, capture_output=True, text=True)
        self.commits += re.findall(rf"([0-9a-f]{{40}})\] {name}", said.stdout)

    def merge(self, branch):
        git(self.shop.folder, "merge", "--no-ff", "--no-edit", branch)
        self.commits.append(git(self.shop.folder, "rev-parse", "HEAD"))

    def see_to_things(self):
        """After a run, reply to all: that ends a back-off. Where agents work, remove a killed git's locks."""
        shop = self.shop
        # Unlike Path.rglob, this bears with a folder that goes meanwhile.
        pattern = f"{shop.folder}/.git/**/*.lock"
        for lock in () if self.is_private else map(Path, glob.glob(pattern, recursive=True)):  # noqa: PTH207
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > _STALE_SECONDS:
                    lock.unlink()
                    print(f"{shop.project.id}: the user removes {lock}", file=sys.stderr)
        for item in () if read_state(shop.project).run else shop.open_items:
            with suppress(Refused):
                (answer if item.kind is ItemKind.QUESTION else resolve)(shop.project, item.id, "Go on.")
                print(
                    f"{shop.project.id}: {item.id}: {item.ask.background[:100]!r}", file=sys.stderr, end=" "
                )
                print(repr(item.ask.evidence[:200]), file=sys.stderr)
                self.replies += 1

    def make_room(self):
        """Of all but the last runs, keep only the records: 50 runs of each project would fill the disk."""
        for run in self.shop.runs[_WHOLE_RUNS:]:
            for folder in run_folder(self.shop.project, run.id).glob("*/") if run.outcome else ():
                shutil.rmtree(folder, ignore_errors=True)

    def _acknowledged(self, *words):
        return Cli()("--home", self.shop.home.path, *words, status=None, timeout=300).returncode == 0
