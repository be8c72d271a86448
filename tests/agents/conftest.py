import pytest

from tests.agents.rig import Rig
from tests.clients import EVERY_CLIENT, clients, link_opencode  # noqa: F401
from tests.programs import use_newest


def pytest_collection_modifyitems(config, items):
    """OpenCode takes seconds to start. So it gets the tests marked `core`, and all with `-k opencode`."""

    def is_spared(item):
        shared = "rig" in getattr(item, "fixturenames", ()) and not any(
            "client" in mark.args[0] for mark in item.iter_markers("parametrize")
        )
        client = getattr(item, "callspec", None) and item.callspec.params.get("client")
        return shared and client == "opencode" and not item.get_closest_marker("core")

    if "opencode" not in config.option.keyword:
        items[:] = [item for item in items if not is_spared(item)]


@pytest.fixture(params=EVERY_CLIENT)
def client(request):
    return request.param


@pytest.fixture(params=["this tmux", pytest.param("newest tmux", marks=pytest.mark.slow)])
def each_tmux(request, tmp_path, monkeypatch):
    if request.param == "newest tmux":
        use_newest("tmux", tmp_path, monkeypatch)


@pytest.fixture
def rig(client, clients, tmp_path, repo):  # noqa: F811
    if client == "opencode":
        link_opencode(clients)
    with Rig(client, tmp_path, repo) as rig:
        yield rig
