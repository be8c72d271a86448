"""What must hold after every recovery."""

import json
from contextlib import suppress
from pathlib import Path

import psutil

from perpetuum.agents.processes import is_alive
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.store import load_backlog


def check(world):
    assert world.foreign.poll() is None, "a foreign process was ended"
    for shop in world.shops:
        with shop.project.changing():
            _files_parse(shop)
            _stories_hold(world, shop)
        _one_run_and_no_leftovers(shop)


def _files_parse(shop):
    project = shop.project
    project.config(), project.team(), read_schedule(project)
    assert not load_backlog(project).broken and not read_items(project)[1]
    runtime = project.runtime
    for path in (*runtime.glob("*.json"), *runtime.glob("runs/*/*.json")):
        with suppress(FileNotFoundError):
            json.loads(path.read_text())
    assert "Traceback" not in shop.explain()


def _stories_hold(world, shop):
    board, claim = load_backlog(shop.project), read_claim(shop.project)
    assert {id for owner, id in world.stories if owner is shop} <= {story.id for story in board.stories}
    inbox = (shop.project.folder / "inbox.md").read_text()
    assert all(text in inbox for owner, text in world.instructions if owner is shop)
    assert sum(story.status == "in_progress" for story in board.stories) <= 1
    # A claimed Story may show a cheat's edit, until its keeper or the next activation undoes it.
    for story in board.stories:
        if story.status == "done" and not (claim and claim.story == story.id):
            assert story.id in world.green.read_text().split(), f"{story.id} is done without green checks"
            assert shop.project.history_path.read_text().count(f"## {story.id} ") == 1
            assert (shop.folder / f"{story.id}.txt").exists()


def _one_run_and_no_leftovers(shop):
    runs = shop.runs
    assert sum(not run.outcome and is_alive(run.keeper) for run in runs) <= 1
    ended = {run.id for run in runs if run.outcome}
    for process in shop.processes():
        with suppress(psutil.Error, KeyError):
            assert Path(process.environ()["PERPETUUM_RUN"]).name not in ended, f"{process.cmdline()} is left"
