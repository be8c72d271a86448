import pytest

from tests.clients import clients
from tests.forge.gitea import GiteaServer
from tests.shop import scripted

__all__ = ["clients", "scripted"]


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    server = GiteaServer(tmp_path_factory.mktemp("gitea"))
    yield server
    server.stop()


@pytest.fixture
def hosted(gitea, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return gitea.new_repository()
