"""Our own cost of a verdict on a repository of 5,000 files: from the acceptance to the recorded result."""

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

FILES, STORIES = 5000, 5
NOTE = (
    f"median of {STORIES}, with git and the fresh checkout, without the check; files of 2 kB in 250 folders"
)


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        repo, home = new_repository(Path(scratch).resolve() / "shop"), Home(Path(scratch, "home"))
        for number in range(FILES):
            (folder := repo / f"part{number % 25}" / f"unit{number % 250}").mkdir(parents=True, exist_ok=True)
            (folder / f"file{number}.py").write_text(f"value = {number:8}  # a line of the program\n" * 46)
        git(repo, "add", ".")
        git(repo, "commit", "-qm", "Grow")
        git(repo, "gc", "--quiet")
        rows = []
        for workspace in ("folder", "merge", "branch"):
            shop = Shop(repo, home=home, id=workspace, workspace=workspace, checks=["true"], prepare=[])
            seconds = statistics.median(_verdict(shop, f"{workspace}{number}") for number in range(STORIES))
            rows.append(Row(f"A verdict, 5,000 files, `workspace: {workspace}`", seconds, "s", 2, NOTE))
        return rows


def _verdict(shop, name):
    work = StoryWork.claim(shop.context(), id := shop.add_story())
    (checks := StoryChecks(work, os.environ, list)).prepare()
    work.note_activity(True)
    script = f"echo new > {name}; git add {name}; git commit -qm Work"
    agents = os.environ | {"GIT_COMMITTER_NAME": f"Test {work.workspace.mark}"}
    subprocess.run(["sh", "-ec", script], cwd=work.folder, env=agents, check=True)
    work.note_activity(False)
    started = time.perf_counter()
    verdict = checks.check(())
    result = work.complete(1, "It works.", "Built.")
    seconds = time.perf_counter() - started - sum(check.seconds for check in verdict.checks)
    assert (result.checked_in, result.files) == ("fresh", 1)
    leave(shop.project, id)
    return seconds
