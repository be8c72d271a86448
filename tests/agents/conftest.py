import pytest

from tests.agents.rig import Rig
from tests.clients import CLIENT_NAMES, clients  # noqa: F401
from tests.programs import use_newest


@pytest.fixture(params=CLIENT_NAMES)
def client(request):
    return request.param


@pytest.fixture(params=["this tmux", pytest.param("newest tmux", marks=pytest.mark.slow)])
def each_tmux(request, tmp_path, monkeypatch):
    if request.param == "newest tmux":
        use_newest("tmux", tmp_path, monkeypatch)


@pytest.fixture
def rig(client, clients, tmp_path, repo):  # noqa: F811
    with Rig(client, tmp_path, repo) as rig:
        yield rig
