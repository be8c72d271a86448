"""The real clients, for tests marked `sandbox`. Import the fixture into a conftest.py to use it."""

import os

import pytest

from perpetuum.client_names import ClientName
from perpetuum.scripted.client_settings import bundled_clients
from tests.programs import program

# Tests of the whole product take these. OpenCode is slow to start, and has tests of its own.
CLIENT_NAMES = ("claude", "codex")
EVERY_CLIENT = tuple(name.value for name in ClientName)


def link_clients(folder):
    """Make `folder` fit for PATH: it holds both clients, and what they cannot do without."""
    folder.mkdir(parents=True, exist_ok=True)
    programs = bundled_clients()
    for name in CLIENT_NAMES:
        (folder / name).symlink_to(programs[name])
    # Codex needs this name with a bubblewrap before 0.9, and does not make it if its settings lie in /tmp.
    (folder / "codex-linux-sandbox").symlink_to(programs["codex"])
    return folder


def link_opencode(folder):
    (folder / "opencode").symlink_to(program("opencode-ai@1.19.5"))


@pytest.fixture
def clients(tmp_path, monkeypatch):
    """Puts both clients first on PATH, and gives the folder that holds them."""
    assert os.environ.get("PERPETUUM_SANDBOX"), "a test that runs a client must be marked `sandbox`"
    folder = link_clients(tmp_path / "client-programs")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder
