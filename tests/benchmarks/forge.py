"""Requests of a sync with nothing new, on a real Gitea with 500 open issues and 5 open pull requests."""

import os
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import requests

from perpetuum.forge.sync import sync_forge
from perpetuum.harness.home import Home
from tests.benchmarks.row import Row
from tests.forge.gitea import GiteaServer
from tests.run.puppets import play
from tests.shop import Shop


def measure():
    with TemporaryDirectory() as name, redirect_stdout(StringIO()):
        (folder := Path(name) / "gitea").mkdir()
        server = GiteaServer(folder)
        try:
            return _rows(server, Path(name))
        finally:
            server.stop()


def _rows(server, folder):
    hosted = server.new_repository()
    shop = Shop(hosted.clone(folder / "shop"), home=Home(folder / "home"), workspace="pr")
    (shop.home.path / "secrets").write_text(f"GITEA_TOKEN={server.tokens['bot']}\n")
    for number in range(500):
        hosted.call("POST", "issues", title=f"Issue {number}", labels=[hosted.label] if number < 20 else [])
    for _ in range(5):
        sync_forge(shop.project)
        play(shop)
    for _ in range(2):
        sync_forge(shop.project)
        time.sleep(3)  # What changed within the last two seconds is read once more.
    sync_forge(shop.project)
    assert len(hosted.pulls()) == 5
    with (
        patch.object(requests.Session, "send", autospec=True, side_effect=requests.Session.send) as send,
        patch.dict(os.environ, GIT_TRACE_CURL=str(trace := folder / "trace")),
    ):
        synced = sync_forge(shop.project)
    assert not synced.done and not synced.faults
    by_git = sum(trace.read_text().count(f"Send header: {method} ") for method in ("GET", "POST"))
    note = f"500 open issues and 5 open pull requests on Gitea; {by_git} are git's"
    return [Row("sync with nothing new", send.call_count + by_git, "requests", 10, note)]
