"""Remake docs/board.png from sample data, or picture every page to look them over.

python -m tests.web.screenshots
python -m tests.web.screenshots --every-page FOLDER
"""

import argparse
import itertools
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from werkzeug.serving import make_server

from perpetuum.harness.home import Home
from perpetuum.harness.stories.record import StoryResult
from perpetuum.harness.stories.reviewing import add_result
from perpetuum.harness.stories.store import load_backlog
from perpetuum.health.survey import Machine
from perpetuum.web.access import board_token
from perpetuum.web.app import create_app
from tests.web import crowded, sample
from tests.web.rig import Served, chromium

NOTE = '<span class="pill end">Sample data</span>'
TABS = [
    "",
    "new-story",
    "runs",
    "inbox",
    "delivery",
    "schedule",
    "goal",
    "rules",
    "team",
    "history",
    "reports",
]


def pages(shop):
    story = next(story.id for story in load_backlog(shop).stories if story.title.startswith("Export"))
    return [
        "/",
        *(f"/projects/{project}/{tab}" for project in ("shop", "handbook") for tab in TABS),
        f"/projects/shop/stories/{story}",
        f"/projects/shop/stories/{story}/edit",
        "/projects/search/",
    ]


@contextmanager
def serving_as_if_installed(home):
    """Real timers would start runs of the invented projects, and without any each page carries a warning."""
    server = make_server("127.0.0.1", 0, create_app(home), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with patch("perpetuum.web.status.survey_machine", return_value=Machine(())):
        yield Served(server.server_port, board_token(home))
    server.shutdown()


def leave_to_review(shop):
    done = [story for story in load_backlog(shop).stories if story.done_at]
    newest = sorted(done, key=lambda story: story.done_at)[-2:]
    for story, (more, fewer) in zip(newest, ((86, 12), (214, 9)), strict=True):
        add_result(shop, story.id, StoryResult("checked", files=3, insertions=more, deletions=fewer))


def picture_for_the_readme(browser, board):
    page = browser.new_page(viewport={"width": 1280, "height": 970}, device_scale_factor=1.25)
    page.route("**/main.js", lambda script: script.abort())  # A live update would remove the note.
    page.goto(board.url(f"/?token={board.token}"))
    page.locator(".top").evaluate("(top, note) => top.insertAdjacentHTML('beforeend', note)", NOTE)
    page.screenshot(path=Path(__file__).parents[2] / "docs/board.png")


def picture_every_page(browser, board, paths, folder):
    for width, (scheme, locale) in itertools.product((1360, 360), (("light", "en-GB"), ("dark", "zh-CN"))):
        page = browser.new_page(
            viewport={"width": width, "height": 700},
            color_scheme=scheme,
            locale=locale,
            has_touch=width < 700,
        )
        for path in paths:
            page.goto(board.url(f"{path}?token={board.token}"))
            name = path.removeprefix("/projects").strip("/").replace("/", "-") or "front"
            page.screenshot(path=folder / f"{width}-{locale[:2]}-{name}.png", full_page=True)
        page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every-page", type=Path, metavar="FOLDER")
    folder = parser.parse_args().every_page
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(scratch) / "home")
        if folder:
            paths = crowded.fill(home, Path(scratch))
        else:
            leave_to_review(sample.fill(home, Path(scratch)))
        with serving_as_if_installed(home) as board, chromium() as browser:
            if folder:
                picture_every_page(browser, board, paths, folder)
            else:
                picture_for_the_readme(browser, board)


if __name__ == "__main__":
    main()
