import os
import shutil
from contextlib import ExitStack

import pytest

from perpetuum.harness.home import Home
from perpetuum.harness.stories.store import add_story
from tests.clients import clients
from tests.shop import scripted
from tests.web import sample
from tests.web.rig import chromium, serving

__all__ = ["clients", "scripted"]

_browsers = []  # the one that the last test left, if any
_exits = ExitStack()


def _browses(item):
    return "browser" in getattr(item, "fixturenames", ()) and item.path.parent.name == "web"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that need Chromium run one after another on one worker, and so start it once."""
    items.sort(key=_browses)
    for item in filter(_browses, items):
        if not item.get_closest_marker("manager"):  # Those may have a group of their own.
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(nextitem):
    """While Playwright is open, no other test could start it."""
    try:
        return (yield)
    finally:
        if not _browses(nextitem):
            _exits.close()


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    """One server for most tests. It keeps nothing but what is in the files, which each test starts anew."""
    folder = tmp_path_factory.mktemp("board")
    home = Home(folder / "home")
    with serving(home, env={"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}) as board:
        yield home, board


@pytest.fixture
def home(_shared):
    home = _shared[0]
    for folder in [path for path in home.path.iterdir() if path.is_dir()]:  # Private repositories too.
        shutil.rmtree(folder)
    for name in ("activation.yaml", "quota.json", "units.json", "line.json", "budget-day.json"):
        (home.path / name).unlink(missing_ok=True)
    home.create()
    return home


@pytest.fixture
def board(_shared, home):
    return _shared[1]


@pytest.fixture
def shop(home, tmp_path):
    """A project with the ready Story S-1."""
    project = sample.new_project(home, tmp_path / "shop")
    add_story(project, id="S-1", title="Export orders", summary="As CSV.", body="First draft.")
    return project


@pytest.fixture
def browser():
    if not (_browsers and _browsers[0].is_connected()):
        _exits.close()
        _browsers.append(_exits.enter_context(chromium()))
        _exits.callback(_browsers.clear)
    return _browsers[0]


@pytest.fixture
def visit(browser):
    """Open a page, signed in. A script error or a breach of the security policy fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    contexts, faults = [], []

    def open_page(board, path="/", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.goto(board.url(f"{path}?token={board.token}"))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
