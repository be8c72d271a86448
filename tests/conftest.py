import gc
import os
import sys

import pytest
from hypothesis import settings

from tests.forge.gitea import GiteaServer
from tests.forking import ForkedCli
from tests.support import new_repository

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

NO_SANDBOX = "needs tests/with-systemd, which needs root and cgroup2 on Linux; packaging/test starts it"


def _has_own_sandbox(config):
    return hasattr(config, "workerinput") and any("test-worker" in spec for spec in config.option.tx)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    if _has_own_sandbox(config):
        config.option.basetemp = None  # The leader's folder is not in this sandbox.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "clients" in item.fixturenames:
            item.add_marker(pytest.mark.sandbox)
        if item.get_closest_marker("manager"):
            item.add_marker(pytest.mark.sandbox)
            if not _has_own_sandbox(config):
                item.add_marker(pytest.mark.xdist_group("manager"))
            elif item.get_closest_marker("sleeps"):  # Side by side, they would leave the cores idle.
                item.add_marker(pytest.mark.xdist_group("sleeps"))
    if hasattr(config, "workerinput"):
        items.sort(key=_long_first)


def _long_first(item):
    """A long test that starts last would keep one worker busy after the others have ended."""
    return [not item.get_closest_marker(name) for name in ("timeout", "manager", "sandbox", "slow")]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is collected stays, so the garbage collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("sandbox") and not os.environ.get("PERPETUUM_SANDBOX"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_SANDBOX)


@pytest.fixture(autouse=True)
def _private_environment(request, tmp_path, tmp_path_factory, monkeypatch):
    """Each test has its own home, and only a `manager` or `launchd` test can reach a service manager."""
    for name in [name for name in os.environ if name.startswith(("PERPETUUM_", "GIT_", "TMUX"))]:
        if name != "PERPETUUM_SANDBOX":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PERPETUUM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES"):
        monkeypatch.delenv(name, raising=False)
    if request.node.get_closest_marker("manager"):
        return
    if sys.platform == "darwin" and not request.node.get_closest_marker("launchd"):
        (folder := tmp_path_factory.mktemp("no-launchd")).joinpath("launchctl").symlink_to("/usr/bin/false")
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in [name for name in os.environ if name.startswith(("XDG_", "DBUS_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def cli():
    return ForkedCli()


@pytest.fixture
def repo(tmp_path):
    return new_repository(tmp_path / "shop")


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    server = GiteaServer(tmp_path_factory.mktemp("gitea"))
    yield server
    server.stop()


@pytest.fixture
def hosted(gitea, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return gitea.new_repository()
