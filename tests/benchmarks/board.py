"""The board, started by a socket as a service manager starts it, with 1,000 Stories."""

import re
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.home import Home
from perpetuum.web.access import board_token
from tests.benchmarks.row import Row
from tests.benchmarks.stories import BODY, STORY
from tests.web import sample
from tests.web.rig import Served, chromium
from tests.web.screenshots import pages

BOARD = "/projects/large/?all=1"


def measure(rounds=7):
    with TemporaryDirectory() as scratch:
        home = Home(Path(scratch) / "home")
        shop = sample.fill(home, Path(scratch))
        sample.deliver(shop.config().path)
        large = _large_project(home, Path(scratch))
        cold = [_cold_start(home) for _ in range(rounds)]
        with activated_board(home) as board:
            assert board.request(BOARD).text.count('<article class="card"') == 1000
            warm = []
            for round in range(rounds):
                _retitle(large, f"Warm {round}")
                warm.append(_seconds(board, BOARD))
            for path in pages(shop):
                _seconds(board, path)
            assert board.request("/projects/large/stories/S-1", {"status": "in_progress"}).status == 200
            delay = _worst_delay(board, large, rounds)
            peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{board.pid}/status").read_text())[1]) / 1024
    note = f"median of {rounds}"
    return [
        Row("board: first page from a cold socket, 1,000 Stories", statistics.median(cold), "s", 1.5, note),
        Row("board: 1,000 cards after an edit, warm", statistics.median(warm) * 1000, "ms", 300, note),
        Row("board: from an edited file to Chromium, 1,000 Stories", delay, "s", 2, f"worst of {rounds}"),
        Row("board: peak memory, after every page and a move", peak, "MiB", 60),
    ]


def _large_project(home, folder):
    project = sample.new_project(home, folder / "large", "large", "Large")
    for number in range(1000):
        id, status = f"S-{number}", ("ready", "candidate", "done", "done")[number % 4]
        text = STORY.format(id=id, number=number, status=status, priority=number % 4, minute=0, body=BODY)
        (project.stories_folder / f"{id}.md").write_text(text)
    return project


@contextmanager
def activated_board(home):
    token = board_token(home)
    command = [sys.executable, "-m", "perpetuum", "--home", home.path, "web", "--socket"]
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(command, stdin=listener) as server,
    ):
        try:
            yield Served(listener.getsockname()[1], token, server.pid)
        finally:
            server.terminate()


def _cold_start(home):
    started = time.perf_counter()
    with activated_board(home) as board:
        assert board.request("/").status == 200
        return time.perf_counter() - started


def _seconds(board, path):
    started = time.perf_counter()
    assert board.request(path).status == 200
    return time.perf_counter() - started


def _retitle(project, title):
    path = project.stories_folder / "S-0.md"
    path.write_text(re.sub("title: .*", f"title: {title}", path.read_text()))


def _worst_delay(board, project, rounds):
    """Each edit comes just after a poll, which is the worst moment."""
    delays = []
    with chromium() as browser:
        page = browser.new_page()
        page.goto(board.url(f"{BOARD}&token={board.token}"))
        for round in range(rounds):
            started = time.perf_counter()
            _retitle(project, f"Edit {round}")
            while page.evaluate("document.getElementById('title-S-0').textContent") != f"Edit {round}":
                assert time.perf_counter() - started < 60
                time.sleep(0.02)
            delays.append(time.perf_counter() - started)
    return max(delays)
