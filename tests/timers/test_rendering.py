"""What needs no manager: rendered files, the crontab line, logs, and the status line."""

import json
import os
import plistlib
import re
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import psutil
import pytest

from perpetuum.commands.logs import read_log
from perpetuum.harness.schedule import parse_crons, read_schedule
from perpetuum.harness.ticks import due
from perpetuum.health.doctor.machine import home_problems
from perpetuum.timers.awake import keep_awake
from perpetuum.timers.calendars import on_calendar
from perpetuum.timers.status import notify_status
from tests.support import snapshot

AWKWARD = 'my "home" \'s 100%h $HOME <&> -- \\ 中文'


def plists(perpetuum, home, output):
    perpetuum("--home", home.path, "install-units", "--target", "launchd", "--output", output)
    return {path.stem: plistlib.loads(path.read_bytes()) for path in output.iterdir()}


@pytest.mark.parametrize("target", ["systemd", "launchd"])
def test_rendering_changes_nothing_in_the_home_and_holds_no_secret(
    shop, perpetuum, tmp_path, monkeypatch, target
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hush")
    shop.home.env_path.write_text("TOKEN=hush\n")
    before = snapshot(shop.home.path)
    listed = perpetuum("install-units", "--target", target, "--output", tmp_path / "out").out.split()
    assert sorted(listed) == sorted(map(str, (tmp_path / "out").iterdir()))
    assert len(listed) == (10 if target == "systemd" else 4)
    assert b"hush" not in b"".join(snapshot(tmp_path / "out").values())
    assert snapshot(shop.home.path) == before


def test_a_target_needs_an_output(perpetuum):
    assert "go together" in perpetuum("install-units", "--target", "systemd", status=2).err


def test_a_home_with_a_line_break_cannot_reach_a_unit(homes, perpetuum, tmp_path):
    home = homes.make("a\nExecStart=b")
    perpetuum(
        "--home", home.path, "install-units", "--target", "systemd", "--output", tmp_path / "o", status=2
    )
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize("id", ["web", "my shop", "商店"])
def test_a_folder_that_cannot_name_a_unit_gets_none(homes, shop, perpetuum, tmp_path, id):
    homes.add(shop.home, id)
    output = perpetuum("install-units", "--target", "systemd", "--output", tmp_path / "out")
    assert f"{id} gets no timer" in output.err and len(output.out.split()) == 10


def test_a_board_off_loopback_gets_no_socket(shop, perpetuum, tmp_path):
    shop.home.settings_path.write_text("service: {host: 0.0.0.0}\n")
    output = perpetuum("install-units", "--target", "systemd", "--output", tmp_path / "out")
    assert "loopback only" in output.err and "socket" not in output.out
    assert "loopback only" in perpetuum("start", "--host", "example.invalid", status=2).err


def test_a_zone_that_only_python_knows_gets_hints():
    with (files("tzdata.zoneinfo") / "UTC").open("rb") as file:
        zone = ZoneInfo.from_file(file, key="Unknown/To_Systemd")
    assert on_calendar(parse_crons(["20 2 * * *"]), zone) == ["*-*-* *:05,20,35,50:00 UTC"]


def test_plists_keep_awkward_paths_as_they_are(homes, perpetuum, tmp_path, monkeypatch):
    home = homes.make(AWKWARD)
    homes.add(home, "a--b")
    monkeypatch.setenv("PATH", f"/{AWKWARD}:relative:/usr/bin:/usr/bin")
    found = plists(perpetuum, home, tmp_path / "out")
    job = found["perpetuum-a--b"]
    assert job["Label"] == "perpetuum-a--b"
    assert job["ProgramArguments"][-4:] == ["--home", str(home.path), "activate", "a--b"]
    assert job["EnvironmentVariables"] == {"PATH": f"/{AWKWARD}:/usr/bin"}
    assert str(home.projects_folder / "a--b/schedule.yaml") in found["perpetuum-watch"]["WatchPaths"]
    listener = {"SockNodeName": "127.0.0.1", "SockServiceName": str(home.settings().service.port)}
    assert found["perpetuum-web"]["Sockets"] == {"Listeners": listener}


@pytest.mark.parametrize("mac_zone", ["America/Los_Angeles", "Asia/Kathmandu"])
@pytest.mark.parametrize(
    ("cron", "zone", "start"),
    [
        ("20 2 * * *", "America/Chicago", "2028-03-11"),
        ("20 1 * * *", "America/Chicago", "2028-11-04"),
        ("7,50 9-11 * * 1-5", "Asia/Kolkata", "2028-01-02"),
        ("10 2 * * *", "Australia/Lord_Howe", "2028-09-29"),
    ],
)
def test_simulated_calendar_entries_run_each_tick_on_time_in_any_zone(
    homes, home, perpetuum, tmp_path, mac_zone, cron, zone, start
):
    schedule = read_schedule(homes.add(home, cron=cron, zone=zone))
    entries = plists(perpetuum, home, tmp_path / "out")["perpetuum-shop"]["StartCalendarInterval"]
    begin = handled = datetime.fromisoformat(start).replace(tzinfo=UTC)
    runs = []
    for now in (begin + timedelta(minutes=minute) for minute in range(3 * 1440)):
        if {"Minute": now.astimezone(ZoneInfo(mac_zone)).minute} in entries:
            runs += [now] if due(schedule, handled, now).tick else []
            handled = now
    assert runs and runs == [tick for tick in schedule.next_runs(begin, 50) if tick <= now]


def test_with_neither_manager_the_crontab_line_does_the_job(homes, perpetuum, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    project = homes.add(homes.make(AWKWARD), cron="* * * * *")
    output = perpetuum("--home", project.home.path, "install-units", status=1)
    assert "Neither a systemd user manager nor launchd" in output.err
    _, line, report = output.out.splitlines()
    assert report.startswith("0,15,30,45 * * * * ") and not re.search(r"(?<!\\)%", line)
    command = line.removeprefix("* * * * * ").replace("\\%", "%")  # as cron hands it to the shell
    subprocess.run(["/bin/sh", "-c", command], env={"HOME": os.environ["HOME"]}, check=True)
    assert "goal" in perpetuum("--home", project.home.path, "logs", "shop").out


def test_a_path_longer_than_a_crontab_line_reaches_the_job_whole(homes, perpetuum, monkeypatch):
    path = f"/opt/it's 100% $HOME/长{'/long' * 400}:/usr/bin"
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(sys, "executable", "/usr/bin/printenv")
    monkeypatch.setenv("PATH", path)
    project = homes.add(homes.make(AWKWARD), cron="* * * * *")
    line = perpetuum("--home", project.home.path, "install-units", status=1).out.splitlines()[1]
    assert len(line.encode()) < 990
    command = line.removeprefix("* * * * * ").replace("\\%", "%").partition(" -P -m ")[0]
    assert subprocess.check_output(["/bin/sh", "-c", f"{command} PATH"], env={}, text=True) == f"{path}\n"


def test_a_crontabs_python_that_has_moved_is_named_and_mended(homes, perpetuum, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    project = homes.add(homes.make("home"), cron="* * * * *")
    project.goal_path.write_text("Sell more.\n")
    home, gone = ("--home", project.home.path), "/gone/python, which is gone"
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/gone/python")
        lines = perpetuum(*home, "install-units", status=1).out
    assert gone in perpetuum(*home, "pending").out and gone in str(list(home_problems(project.home)))
    assert json.loads(perpetuum(*home, "status", "--json").out)["projects"][0]["next_run"] is None
    assert perpetuum(*home, "install-units", status=1).out == lines
    assert gone not in perpetuum(*home, "pending").out


def test_a_home_first_made_for_the_crontab_is_private(perpetuum, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "platform", "linux")
    perpetuum("--home", tmp_path / "new", "install-units", status=1)
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_logs_reads_across_a_rotation(shop, perpetuum):
    assert "not been woken" in perpetuum("logs", "shop").err
    (shop.runtime / "run.log.1").write_text("one\ntwo\n")
    (shop.runtime / "run.log").write_text("three\n")
    assert perpetuum("logs", "shop", "-n", 2).out == "two\nthree\n"
    assert json.loads(perpetuum("logs", "shop", "--json").out) == ["one", "two", "three"]


def test_following_loses_and_repeats_no_line(shop):
    log = shop.runtime / "run.log"
    log.write_text("one\ntw")
    lines = read_log(shop, 10, follow=True)
    assert next(lines) == "one"
    with log.open("a") as file:
        file.write("o\n")
    log.replace(shop.runtime / "run.log.1")
    log.write_text("three\n")
    assert [next(lines), next(lines)] == ["two", "three"]


def test_a_title_stays_one_status_line(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # a socket's path is short
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        notify_status("导出\nMAINPID=1")
        assert manager.recv(1000).decode() == "STATUS=导出 MAINPID=1"


@pytest.mark.parametrize("path", [os.defpath, "/nowhere"])
def test_keeping_awake_leaves_no_process_and_needs_no_program(monkeypatch, path):
    monkeypatch.setenv("PATH", path)
    before = set(psutil.Process().children())
    with keep_awake("a test"):
        pass
    assert set(psutil.Process().children()) <= before
