"""What macOS and desktops are documented to do, driven through our seams. No Mac has run this."""

import os
import plistlib
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from perpetuum.agents.processes import end_marked, identify, is_alive
from perpetuum.harness.home import Home
from perpetuum.timers.awake import keep_awake
from perpetuum.timers.installation import Installation, capture, write_installation
from perpetuum.timers.launchd import Launchd
from tests.programs import program
from tests.support import wait_for


def test_a_process_stays_itself_when_the_clock_is_set(monkeypatch):
    """As `create_time` of psutil's _psosx.py does it."""
    before, real = identify(os.getpid()), psutil._psplatform.Process.create_time
    monkeypatch.setattr(
        psutil._psplatform.Process,
        "create_time",
        lambda process, monotonic=False: real(process, monotonic) + (0 if monotonic else 3600),
    )
    assert is_alive(before)


def test_an_orphan_whose_environment_is_hidden_is_found_by_its_session(tmp_path):
    code = (
        "import subprocess, time; subprocess.run('sleep 600 & echo $!', shell=True, env={}); time.sleep(600)"
    )
    mark = {"PERPETUUM_TEST_MARK": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", code], env=mark, stdout=subprocess.PIPE, start_new_session=True
    ) as leader:
        orphan = identify(int(leader.stdout.readline()))
        wait_for(lambda: not psutil.Process(leader.pid).children())
        assert is_alive(orphan)
        end_marked("PERPETUUM_TEST_MARK", str(tmp_path))
    assert not is_alive(orphan)


@pytest.mark.parametrize(
    "place", ["/Volumes/Disk", "~/Library/CloudStorage/Dropbox", "~/Library/Mobile Documents/x", "~/Desktop"]
)
def test_a_protected_folder_is_named_whatever_it_holds(shop, place):
    folder = Path(place).expanduser()
    assert Launchd().problems(shop.home) == []
    shop.config_path.write_text(f"path: {folder}/shop\nagent: claude\n")
    write_installation(shop.home, Installation(str(shop.home.path), f"{folder}/venv/bin/python", ""))
    found = [*Launchd().problems(shop.home), *Launchd().problems(Home(folder / "home"))]
    assert [each.problem.rpartition("holds ")[2] for each in found] == [
        "the timers' Python.",
        "the project.",
        "the home.",
    ]


def test_a_failed_start_is_in_the_projects_log(shop, perpetuum, tmp_path):
    perpetuum("install-units", "--target", "launchd", "--output", tmp_path / "agents")
    job = plistlib.loads((tmp_path / "agents/perpetuum-shop.plist").read_bytes())
    with Path(job["StandardErrorPath"]).open("a") as errors:
        python, *arguments = job["ProgramArguments"]
        subprocess.run([python, "-S", *arguments], stderr=errors)  # as if the package had gone
    assert "No module named perpetuum" in perpetuum("logs", "shop").out


def test_another_name_of_the_home_keeps_its_units(home, tmp_path):
    (other := tmp_path / "other spelling").symlink_to(home.path)
    write_installation(home, installed := Installation(str(other), sys.executable, ""))
    assert capture(home).mark("perpetuum-shop") == installed.mark("perpetuum-shop")


def test_a_refused_lock_on_sleep_leaves_the_one_on_idling(tmp_path, monkeypatch):
    script = 'echo "$1" >>"$0.asked"; [ "$1" = --what=idle ] || exit 1; echo $$ >"$0.pid"; exec cat'
    (inhibit := tmp_path / "systemd-inhibit").write_text(f"#!/bin/sh\n{script}\n")
    inhibit.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(sys, "platform", "linux")
    asked, pid = inhibit.with_suffix(".asked"), inhibit.with_suffix(".pid")
    with keep_awake("a run"):
        holder = identify(int(wait_for(lambda: pid.exists() and pid.read_text())))
        wait_for(lambda: sorted(asked.read_text().split()) == ["--what=idle", "--what=sleep"])
        assert is_alive(holder)
    assert not is_alive(holder)


@pytest.mark.slow
def test_actionlint_accepts_the_workflow():
    workflow = Path(__file__).parents[2] / ".github/workflows/macos.yml"
    result = subprocess.run([program("actionlint"), workflow], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
