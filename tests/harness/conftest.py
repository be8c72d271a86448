import json
import os
import sys
from types import SimpleNamespace

import pytest

from perpetuum.cli import run
from perpetuum.harness.config import Config
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from tests.support import IN_FOLDER


@pytest.fixture
def home():
    return Home.current()


@pytest.fixture
def project(home, tmp_path):
    config = Config("shop", tmp_path, "claude")
    return write_harness(
        home, "shop", config, crons=["@daily"], timezone="UTC", language="en", goal="Sell.", team=IN_FOLDER
    )


@pytest.fixture
def typed(project):
    """Write a Story's file as a person would."""

    def write(content, id="S-1"):
        path = project.stories_folder / f"{id}.md"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def command(capsys):
    """The command line, in this process."""

    def call(*words, status=0):
        code = run([str(word) for word in words])
        out, err = capsys.readouterr()
        assert code == status, out + err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return call


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """Make exactly these clients findable. Adding a project only looks for them, and runs none."""

    def install(*names):
        folder = tmp_path / f"bin-{'-'.join(names)}"
        folder.mkdir(exist_ok=True)
        for name in names:
            (folder / name).symlink_to(os.path.realpath(sys.executable))
        monkeypatch.setenv("PATH", str(folder))

    return install
