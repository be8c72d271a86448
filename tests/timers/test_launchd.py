"""The life cycle against a model of launchctl(1) as Apple's manual page describes it. No Mac has run this."""

import os
import plistlib
import socket
import subprocess
import sys

import pytest

from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.timers.board import is_served_by_hand
from perpetuum.timers.launchd import Launchd
from perpetuum.timers.manager import Manager
from tests.support import wait_for

LAUNCHCTL = """#!/bin/sh
state=$(dirname "$0") label=${2##*/}
case $2 in gui/$(id -u) | gui/$(id -u)/*) ;; *) exit 64 ;; esac
case $1 in
    print | kickstart) test -e "$state/loaded/$label" ;;
    enable) rm -f "$state/disabled/$label" ;;
    disable) touch "$state/disabled/$label" ;;
    bootout) rm "$state/loaded/$label" ;;
    bootstrap) label=$(basename "$3" .plist)
        test ! -e "$state/disabled/$label" && test ! -e "$state/loaded/$label" &&
        cp "$3" "$state/loaded/$label" ;;
    *) exit 64 ;;
esac
"""
ALL = {"perpetuum-shop", "perpetuum-report", "perpetuum-web", "perpetuum-watch"}


@pytest.fixture
def launchd(tmp_path, monkeypatch):
    folder = tmp_path / "launchd"
    for name in ("loaded", "disabled"):
        (folder / name).mkdir(parents=True)
    (folder / "launchctl").write_text(LAUNCHCTL)
    (folder / "launchctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder


@pytest.fixture
def manager(shop, launchd):
    manager = Manager(shop.home, Launchd())
    assert manager.install().warnings == []
    return manager


def names(folder):
    return {path.stem for path in folder.iterdir()}


def first_minute(launchd):
    return plistlib.loads((launchd / "loaded/perpetuum-shop").read_bytes())["StartCalendarInterval"][0][
        "Minute"
    ]


def test_install_stop_start_and_uninstall(manager, launchd):
    assert names(launchd / "loaded") == ALL
    assert manager.health() == [] and manager.start_now("shop")
    manager.stop()
    assert (names(launchd / "loaded"), names(launchd / "disabled")) == (set(), ALL)
    assert not manager.start_now("shop")
    manager.install()
    assert (names(launchd / "loaded"), names(launchd / "disabled")) == (ALL, set())
    manager.uninstall()
    assert names(launchd / "loaded") == names(Launchd().folder) == set()


def test_a_change_waits_for_the_live_run_to_end(manager, launchd, shop):
    update_state(shop, run="R-1")
    edit_schedule(shop, crons=["7 2 * * *"])
    assert "until its process has ended" in manager.update().warnings[0]
    assert first_minute(launchd) == 0
    update_state(shop, run=None)
    manager.update(from_watch=True)
    assert first_minute(launchd) == 7


def test_the_watch_never_unloads_itself(manager, launchd, homes):
    before = (launchd / "loaded/perpetuum-watch").read_bytes()
    homes.add(manager.home, "blog")
    manager.update(from_watch=True)
    assert "perpetuum-blog" in names(launchd / "loaded")
    assert (launchd / "loaded/perpetuum-watch").read_bytes() == before


def test_a_project_in_documents_is_warned_of(manager, shop):
    shop.config_path.write_text(f"path: {os.environ['HOME']}/Documents/shop\nagent: claude\n")
    assert [problem.project for problem in manager.health()] == ["shop"]


@pytest.mark.slow
def test_our_own_board_in_a_terminal_is_no_other_program(shop, launchd):
    manager, port = Manager(shop.home, Launchd()), shop.home.settings().service.port
    with socket.create_server(("127.0.0.1", port)):
        assert "another program" in manager.install().warnings[0]
    with subprocess.Popen(
        [sys.executable, "-m", "perpetuum", "--home", shop.home.path, "web", "--foreground"]
    ) as board:
        try:
            wait_for(lambda: is_served_by_hand(shop.home, port))
            [warning] = manager.install().warnings
        finally:
            board.kill()
    assert "Your `perpetuum web` serves the board" in warning
    assert manager.install().warnings == [] and names(launchd / "loaded") == ALL
