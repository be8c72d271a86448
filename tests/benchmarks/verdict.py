"""Our own cost of a Story's start and of its verdict, on repositories of 5,000 and 50,000 files."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from perpetuum.harness.home import Home
from perpetuum.run.keeper.story_checks import StoryChecks
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.work.leaving import leave
from tests.benchmarks.row import Row
from tests.shop import Shop
from tests.support import git, new_repository

TEAMS = {
    "the defaults": {"workspace": None, "permissions": None},
    "`branch` and `guarded`": {"workspace": "branch"},
    "`folder` and `guarded`": {"workspace": "folder"},
}
NOTE = "median of {}, after a first Story; files of 2 kB in 250 folders"


def measure() -> list[Row]:
    return [*_rows(5000, 5, TEAMS, bound=3), *_rows(50_000, 3, ["the defaults"], bound=None)]


def _rows(files, stories, teams, bound):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        repo, home = new_repository(Path(scratch).resolve() / "shop"), Home(Path(scratch, "home"))
        for number in range(files):
            (folder := repo / f"part{number % 25}" / f"unit{number % 250}").mkdir(parents=True, exist_ok=True)
            (folder / f"file{number}.py").write_text(f"value = {number:8}  # a line of the program\n" * 46)
        git(repo, "config", "gc.auto", "0")
        git(repo, "add", ".")
        git(repo, "commit", "-qm", "Grow")
        git(repo, "gc", "--quiet")
        for index, team in enumerate(teams):
            shop = Shop(repo, home=home, id=f"p{index}", checks=["true"], prepare=[], **TEAMS[team])
            first, *later = (_story(shop, f"{index}-{number}") for number in range(stories + 1))
            start, verdict, disk = map(statistics.median, zip(*later, strict=True))
            title, note = f"{files:,} files, {team}", NOTE.format(stories)
            yield Row(f"A verdict, {title}", verdict, "s", bound, f"{note}; with the check `true`")
            if not index:
                yield Row(f"A Story's start, {title}", start, "s", bound, note)
                yield Row(
                    f"The first Story's start, {title}",
                    first[0],
                    "s",
                    None,
                    "it makes the private repository",
                )
                yield Row(
                    f"Disk, {title}", disk, "× the checkout", None, "what the home adds, with one Story open"
                )


def _story(shop, name):
    """The seconds to its start and for its verdict, and the home's size against the repository's."""
    id, started = shop.add_story(), time.perf_counter()
    work = StoryWork.claim(shop.context(), id)
    (checks := StoryChecks(work, os.environ, list)).prepare()
    work.workspace.note_turn(True)
    start = time.perf_counter() - started
    script = f"echo new > {name}; git add {name}; git commit -qm Work"
    agents = os.environ | {"GIT_COMMITTER_NAME": f"Test {work.workspace.mark}"}
    subprocess.run(["sh", "-ec", script], cwd=work.folder, env=agents, check=True)
    work.workspace.note_turn(False)
    theirs, ours = subprocess.check_output(["du", "-sk", shop.folder, shop.home.path]).split()[::2]
    started = time.perf_counter()
    checks.check(())
    result = work.complete(1, "It works.", "Built.")
    verdict = time.perf_counter() - started
    assert (result.checked_in, result.files) == ("fresh", 1)
    leave(shop.project, id)
    return start, verdict, int(ours) / int(theirs)
