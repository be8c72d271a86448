from contextlib import ExitStack

import pytest

from tests.agents.rig import Rig
from tests.agents.shared import SharedRig
from tests.clients import EVERY_CLIENT, clients, link_opencode  # noqa: F401
from tests.programs import use_newest

_running = []  # the SharedRig that the last test left, if any
_exits = ExitStack()


def _shares(item):
    """The name of the agent that this test shares with others, or nothing."""
    if "agent" not in getattr(item, "fixturenames", ()) or item.path.parent.name != "agents":
        return ""
    given = item.callspec.params
    return f"{given['client']} in {given.get('each_tmux', 'this tmux')}"


def _is_spared(item):
    """OpenCode takes seconds to start. So it gets the tests marked `core`, and all with `-k opencode`."""
    for_every_client = "rig" in getattr(item, "fixturenames", ()) and not any(
        "client" in mark.args[0] for mark in item.iter_markers("parametrize")
    )
    client = getattr(item, "callspec", None) and item.callspec.params.get("client")
    if client != "opencode" or item.get_closest_marker("core"):
        return False
    return for_every_client or _shares(item)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if "opencode" not in config.option.keyword:
        items[:] = [item for item in items if not _is_spared(item)]
    # Those that share an agent run one after another on one worker. Any other order only costs more starts.
    items.sort(key=_shares)
    for item in filter(_shares, items):
        item.add_marker(pytest.mark.xdist_group(_shares(item)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    try:
        if _running and not (_shares(nextitem) == _shares(item) and _running[0].is_idle()):
            _exits.close()
    finally:
        yield


def pytest_exception_interact():
    """A failed test may have left its agent in any state."""
    _exits.close()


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


@pytest.fixture
def agent(client, clients, tmp_path, request):  # noqa: F811
    """An idle agent: the one that the last test left, or else a new one."""
    if not _running:
        if client == "opencode":
            link_opencode(clients)
        _running.append(_exits.enter_context(SharedRig(client, tmp_path, request.getfixturevalue("repo"))))
        _exits.callback(_running.clear)
    _running[0].forget_last_test()
    return _running[0]
