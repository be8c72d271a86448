"""A round trip through a Mac's own launchd, for a throw-away login such as a CI runner's. It has not run yet.

Its name keeps it out of the suite, since it installs LaunchAgents. .github/workflows/macos.yml names it.
"""

import os
import pwd
from urllib.request import urlopen

import pytest

from perpetuum.harness.schedule import edit_schedule
from perpetuum.timers import current_manager, keep_polling
from perpetuum.timers.launchd import Launchd
from tests.support import wait_for


@pytest.mark.launchd
def test_install_fire_edit_serve_and_uninstall(shop, perpetuum, monkeypatch):
    monkeypatch.setenv("HOME", pwd.getpwuid(os.getuid()).pw_dir)
    manager, folder = current_manager(shop.home), Launchd().folder
    assert manager and isinstance(manager.backend, Launchd), "launchd has no desktop login for this user"
    assert not list(folder.glob("perpetuum-*")), "this user has LaunchAgents of perpetuum already"
    try:
        perpetuum("install-units")
        assert manager.health() == []
        with urlopen(f"http://127.0.0.1:{shop.home.settings().service.port}/proof/1", timeout=60) as reply:
            assert reply.status == 200
        plist = folder / "perpetuum-shop.plist"
        before = plist.read_text()
        edit_schedule(shop, crons=["* * * * *"])
        wait_for(lambda: plist.exists() and plist.read_text() != before)
        wait_for(lambda: "skipped" in perpetuum("logs", "shop").out, timeout=120)
        keep_polling(shop.home, "test", lambda: True)
        wait_for((folder / "perpetuum--poll.plist").exists)
    finally:
        perpetuum("uninstall-units")
    assert not list(folder.glob("perpetuum-*"))
