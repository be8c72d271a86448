import shutil

import pytest

from perpetuum.harness.config import Config
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from tests.clients import clients
from tests.sandbox.world import world
from tests.shop import scripted
from tests.support import IN_FOLDER

__all__ = ["clients", "scripted", "world"]


@pytest.fixture
def home():
    return Home.current()


@pytest.fixture
def add(home, repo):
    """Adds a healthy project that runs at 02:00 in Berlin."""

    def add(id="shop", client="claude", folder=repo, team=None, **given):
        home.create()
        defaults = {"crons": ["0 2 * * *"], "timezone": "Europe/Berlin", "language": "en"}
        contents = {"goal": "Sell more.", "checks": ["true"], "team": IN_FOLDER | (team or {})}
        return write_harness(home, id, Config(id, folder, client), **defaults | contents | given)

    return add


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on PATH. It holds no client, so that no plain test can start one."""
    folder = tmp_path / "programs"
    folder.mkdir()
    for name in ("tmux", "git"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    return folder
