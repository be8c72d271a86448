"""A home that a simulated year has aged, against a new one. Other work on the machine hardly counts."""

import re
import resource
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask, ItemKind
from perpetuum.harness.desk.store import KEPT_FINISHED
from perpetuum.harness.history import read_history
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import KEPT_RUNS, run_folder
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.runtime.usage import Day, Tokens, Usage
from perpetuum.run.fingerprint import fingerprint
from perpetuum.stored import write_stored
from tests.benchmarks.board import activated_board
from tests.benchmarks.row import Row
from tests.benchmarks.stories import BODY
from tests.shop import Shop
from tests.support import new_repository

STORIES, QUESTIONS, REPORTS, ROUNDS = 3000, 1000, 365, 3
# One whole activation with puppets for agents, so that all that is measured is ours.
RUN = """
import sys
from pathlib import Path
from perpetuum.harness.home import Home
from tests.shop import Shop
from tests.weeks.rig import tick
shop = object.__new__(Shop)
shop.project = Home(Path(sys.argv[1])).project("shop")
assert tick(shop).outcome == "done"
"""


def measure():
    with TemporaryDirectory() as name:
        shops = [_shop(Path(name) / each) for each in ("new", "old")]
        _age(old := shops[1])
        rows = []
        for title, cost in (
            ("a run's own overhead", _run),
            ("a resting project's tick", _tick),
            ("`status`", lambda shop: _command(shop, "status")),
            ("the board's front page", _front_page),
        ):
            few, many = map(min, zip(*([cost(shop) for shop in shops] for _ in range(ROUNDS)), strict=True))
            note = f"processor time, best of {ROUNDS}; {many * 1000:.0f} ms against {few * 1000:.0f} ms"
            rows.append(Row(f"{title} after a year, against a new home", many / few, "×", 2, note))
        size = sum(path.lstat().st_blocks for path in old.home.path.rglob("*")) * 512 / 2**20
        note = f"{STORIES:,} runs and Stories, {QUESTIONS:,} questions, {REPORTS} reports"
        return [*rows, Row("that home on disk", size, "MiB", note=note)]


def _shop(folder):
    shop = Shop(
        new_repository(folder / "shop"), home=Home(folder / "home"), workspace="merge", checks=["true"]
    )
    _run(shop)
    return shop


def _age(shop):
    """Multiply what one real run has left."""
    project, [run], now = shop.project, shop.runs, datetime.now(UTC)
    ids = [f"S-20250104-{number:04}" for number in range(STORIES)]
    for first, more in (
        (shop.story(run.story).path, BODY),
        (project.runtime / "stories" / f"{run.story}.json", ""),
    ):
        text = first.read_text() + more
        for number, id in enumerate(ids):
            day = now - timedelta(days=REPORTS * (STORIES - number) // STORIES + 1)
            aged = text.replace(run.story, id).replace(f"{now:%Y-%m-%d}", f"{day:%Y-%m-%d}")
            first.with_stem(id).write_text(aged)
    entry = read_history(project).partition("\n")[2] + "> The totals match the ledger, in every month.\n" * 12
    project.history_path.write_text("# History\n" + "".join(entry.replace(run.story, id) for id in ids))
    (project.runtime / "story-ids").write_text("".join(f"{id}\n" for id in (*ids, run.story)))
    days = [(now - timedelta(days=number + 1)).date() for number in range(REPORTS)]
    spent = Day(8, Tokens(2_400_000), dict.fromkeys(ids[:8], Tokens(300_000)))
    usage = Usage(dict.fromkeys(days[:90], spent), dict.fromkeys(ids, Tokens(300_000)))
    write_stored(project.runtime / "usage.json", usage)
    for day in days:
        (project.reports_folder / f"{day}.md").write_text(BODY * 2)
    for log in ("events.log", "run.log"):  # Both rotate at 1 MiB.
        text = (project.runtime / log).read_text().replace(f"{now:%Y}-", f"{now.year - 1}-")
        (project.runtime / f"{log}.1").write_text(text * (2**20 // len(text)))
        (project.runtime / log).write_text(text * (2**19 // len(text)))
    for number in range(KEPT_RUNS):
        shutil.copytree(run_folder(project, run.id), run_folder(project, f"R-20250104-000000-{number:03}"))
    _ask_and_answer(project)


def _ask_and_answer(project):
    """One real question, copied. The file holds as many as it can before the next are archived."""
    asked = desk.ask(project, Ask(*["The totals differ by a cent in March."] * 4, "Which one counts?"))
    desk.reply(project, ItemKind.QUESTION, asked.id, "The ledger's.")
    desk.absorb(project, asked.id, "Taken in.")
    text = (path := project.folder / "questions.md").read_text()
    entry = re.search(rf"(?s)### {asked.id}.*?(?=\n## |\Z)", text)[0]
    old = entry.replace(f"{datetime.now(UTC):%Y}-", "2025-")
    copies = [old.replace(asked.id, f"Q-20250104-{number:04}") for number in range(QUESTIONS)]
    path.write_text(text.replace(entry, "\n".join(copies[-2 * KEPT_FINISHED :])))
    (project.folder / "archive").mkdir()
    (project.folder / "archive/20250104-questions.md").write_text("\n".join(copies[: -2 * KEPT_FINISHED]))


def _seconds(*command):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return used() - before, done.stdout


def _run(shop):
    shop.add_story()
    return _seconds("-c", RUN, shop.home.path)[0]


def _command(shop, *words):
    seconds, said = _seconds("-m", "perpetuum", "--home", shop.home.path, *words)
    assert "nothing to do" in said, said
    return seconds


def _tick(shop):
    update_state(shop.project, idle_since=datetime.now(UTC), idle_fingerprint=fingerprint(shop.project))
    shop.make_tick_due()
    return _command(shop, "activate", "shop")


def _front_page(shop, requests=20):
    """From a server that is running, with its git commands."""
    with activated_board(shop.home) as board:
        assert board.request("/").status == 200
        before = sum((server := psutil.Process(board.pid)).cpu_times()[:4])
        for _ in range(requests):
            assert board.request("/").status == 200
        return (sum(server.cpu_times()[:4]) - before) / requests
