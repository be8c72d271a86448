"""The life cycle on a real user manager."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.timers import current_manager
from perpetuum.timers.systemd import MOST_WATCHED
from tests.support import IN_FOLDER_FLAGS, snapshot, wait_for
from tests.timers.conftest import free_port

pytestmark = pytest.mark.manager

AWKWARD = 'my "home" \'s 100%h $HOME ${x} \\ ; 中文'
TRIGGERS = ["shop.timer", "report.timer", "web.socket", "watch.path", "watch.apply.path"]


def verify(unit_folder):
    command = [
        "systemd-analyze",
        "--user",
        "verify",
        "--recursive-errors=no",
        *unit_folder.glob("perpetuum-*"),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def started(systemctl, name="shop"):
    return systemctl.show(f"{name}.service", "ExecMainStartTimestampMonotonic") != "0"


def save_by_rename(path, text):
    (scratch := path.with_name("saved~")).write_text(text)
    scratch.replace(path)


def woken(project):
    return read_state(project).last_skip


def test_install_is_idempotent_causes_no_run_and_uninstall_leaves_nothing(
    shop, perpetuum, systemctl, unit_folder
):
    output = perpetuum("install-units")
    assert "perpetuum-shop" in output.out and output.err == ""
    assert [systemctl.show(unit, "ActiveState") for unit in TRIGGERS] == ["active"] * len(TRIGGERS)
    verify(unit_folder)

    def everything():
        times = [systemctl.show(unit, "ActiveEnterTimestampMonotonic") for unit in TRIGGERS]
        return (
            times,
            snapshot(shop.home.path),
            {path: path.stat().st_mtime_ns for path in unit_folder.rglob("*")},
        )

    before = everything()
    perpetuum("install-units")
    assert everything() == before and read_state(shop).handled_until
    assert not started(systemctl) and not started(systemctl, "report")
    assert current_manager(shop.home).health() == []
    perpetuum("uninstall-units")
    assert list(unit_folder.rglob("perpetuum-*")) == []
    assert systemctl("list-units", "--all", "--no-legend", "perpetuum-*") == ""


def test_no_unit_is_touched_before_the_first_install(shop, perpetuum, unit_folder):
    perpetuum("project", "schedule", "shop", "@daily")
    assert list(unit_folder.rglob("perpetuum-*")) == []
    assert "not installed" in current_manager(shop.home).health()[0].problem


@pytest.mark.parametrize("name", [AWKWARD, "100%h $HOME a=b 中文"])
def test_awkward_paths_reach_the_activation_and_the_watch(
    homes, perpetuum, systemctl, unit_folder, tmp_path, monkeypatch, name
):
    project = homes.add(homes.make(name))
    (venv := tmp_path / f"venv {name}").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(venv / "bin/python"))
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    perpetuum("--home", project.home.path, "install-units")
    verify(unit_folder)
    assert not woken(project)
    save_by_rename(project.schedule_path, "cron: 0 0 29 2 *\nforce_run: true\n")
    wait_for(lambda: woken(project), explain=lambda: systemctl("list-units", "--all"))


def test_hand_edits_apply_and_a_broken_one_keeps_the_last_good_units(homes, shop, perpetuum, systemctl):
    blog = homes.add(shop.home, "blog")
    perpetuum("install-units")

    def edit(project, text, condition, save=Path.write_text):
        save(project.schedule_path, text)
        wait_for(condition)

    def fires(name, text):
        return lambda: text in systemctl.show(f"{name}.timer", "TimersCalendar")

    edit(shop, "cron: 1 1 29 2 *\n", fires("shop", "01:01:00"))
    edit(shop, "cron: 2 2 29 2 *\n", fires("shop", "02:02:00"), save_by_rename)
    edit(shop, "cron: [oops\n", lambda: open_items(shop), save_by_rename)
    edit(blog, "cron: 3 3 29 2 *\n", fires("blog", "03:03:00"))
    assert "schedule.yaml" in perpetuum("install-units").err
    assert fires("shop", "02:02:00")() and systemctl.show("shop.timer", "ActiveState") == "active"
    assert [item.count for item in open_items(shop)] == [1]
    edit(shop, "cron: 4 4 29 2 *\n", lambda: not open_items(shop))
    wait_for(fires("shop", "04:04:00"))
    assert not started(systemctl)


def test_an_edit_made_while_the_last_one_is_being_applied_is_not_lost(shop, perpetuum, unit_folder):
    perpetuum("install-units")
    for minute in range(10, 14):
        shop.schedule_path.write_text(f"cron: {minute} 1 29 2 *\n")
        # The file is written just before the manager reloads.
        wait_for(lambda minute=minute: f"01:{minute}" in (unit_folder / "perpetuum-shop.timer").read_text())


def test_a_new_schedule_with_a_tick_since_the_last_firing_does_not_fire(shop, perpetuum, systemctl):
    perpetuum("install-units")
    systemctl("stop", "perpetuum-shop.timer")
    stamp = Path(os.environ["XDG_DATA_HOME"]) / "systemd/timers/stamp-perpetuum-shop.timer"
    now = datetime.now(UTC)
    os.utime(stamp, ((now - timedelta(days=2)).timestamp(),) * 2)
    systemctl("start", "perpetuum-shop.timer")
    perpetuum("project", "schedule", "shop", f"0 {(now.hour - 2) % 24} * * *")
    assert systemctl.show("shop.timer", "SubState") == "waiting" and not started(systemctl)
    assert read_state(shop).handled_until > now


def test_adding_and_removing_a_project_apply_at_once(home, repo, clients, perpetuum, systemctl, unit_folder):
    perpetuum("install-units")
    perpetuum(
        "project", "add", repo, "--cron", "0 0 29 2 *", "--id", "shop", "--agent", "claude", *IN_FOLDER_FLAGS
    )
    assert systemctl.show("shop.timer", "ActiveState") == "active"
    perpetuum("project", "remove", "shop")
    assert list(unit_folder.rglob("perpetuum-shop*")) == []


def test_stop_holds_through_later_changes_until_start(shop, perpetuum, systemctl):
    perpetuum("start")
    perpetuum("stop")
    perpetuum("project", "schedule", "shop", "1 1 29 2 *")
    states = {
        (systemctl.show(unit, "ActiveState"), systemctl.show(unit, "UnitFileState")) for unit in TRIGGERS
    }
    assert states == {("inactive", "disabled")}
    assert current_manager(shop.home).health()[0].fix == "Run `perpetuum start`."
    for command in ("start", "restart"):
        perpetuum(command)
        assert current_manager(shop.home).health() == []
    assert not started(systemctl)


def test_foreign_units_and_another_homes_are_left_alone(homes, shop, perpetuum, systemctl, unit_folder):
    perpetuum("install-units")
    own = [unit_folder / "perpetuum-blog.service", unit_folder / "perpetuum-copy.service"]
    own[0].write_text("[Service]\nExecStart=/bin/true\n")
    shutil.copy(unit_folder / "perpetuum-shop.service", own[1])
    try:
        before = snapshot(unit_folder)
        other = homes.make("other")
        other_shop, _ = homes.add(other), homes.add(other, "blog")
        assert "It is left alone" in perpetuum("--home", other.path, "install-units").err
        assert current_manager(other).health() == []
        edit_schedule(other_shop, force_run=True)
        wait_for(lambda: woken(other_shop))
        perpetuum("--home", other.path, "uninstall-units")
        perpetuum("--home", shop.home.path, "install-units")
        assert snapshot(unit_folder) == before and not woken(shop)
        assert current_manager(shop.home).health() == []
    finally:
        for path in own:
            path.unlink()


def test_a_moved_home_takes_its_units_along(homes, shop, perpetuum, systemctl, tmp_path):
    perpetuum("install-units")
    systemctl("stop", "perpetuum-watch.path")
    homes.made.append(moved := Home(shop.home.path.rename(tmp_path / "moved")))
    assert "out of date" in current_manager(moved).health()[0].problem
    assert perpetuum("--home", moved.path, "install-units").err == ""
    assert str(moved.path) in systemctl.show("shop.service", "ExecStart")


def test_a_port_in_use_is_named_and_stops_no_timer(shop, perpetuum, systemctl):
    port, before = shop.home.settings().service.port, snapshot(shop.home.path)
    with socket.create_server(("127.0.0.1", port)):
        assert f"127.0.0.1:{port}: another program" in perpetuum("start", "--port", port, status=1).err
        assert snapshot(shop.home.path) == before
        assert "another program" in perpetuum("install-units").err
        assert systemctl.show("shop.timer", "ActiveState") == "active"
        assert "--port" in current_manager(shop.home).health()[0].fix


def test_the_socket_starts_the_board_also_after_a_move_to_another_port(shop, perpetuum):
    for port in (free_port(), free_port()):
        perpetuum("start", "--port", port)
        board = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        board.request("GET", "/")
        assert board.getresponse().status in (401, 403)
        perpetuum("start")  # our own socket is not another program


def test_health_names_each_fault_and_install_mends_it(shop, perpetuum, systemctl, tmp_path, monkeypatch):
    (venv := tmp_path / "venv").symlink_to(sys.prefix)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(venv / "bin/python"))
        perpetuum("install-units")
    systemctl("stop", "perpetuum-watch.path")
    venv.unlink()
    edit_schedule(shop, crons=["1 1 29 2 *"])
    (tmp_path / "codex").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    problems = [found.problem for found in current_manager(shop.home).health()]
    for words in ("which is gone", "perpetuum-shop is out of date", "perpetuum-watch is disabled"):
        assert any(words in problem for problem in problems), problems
    perpetuum("install-units")
    assert current_manager(shop.home).health() == []


def test_a_program_that_the_timers_cannot_find_is_named(shop, perpetuum, tmp_path, monkeypatch):
    (bare := tmp_path / "bare").mkdir()
    (bare / "systemctl").symlink_to(shutil.which("systemctl"))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(bare))
        perpetuum("install-units")
    assert current_manager(shop.home).health()[0].problem.startswith("tmux is on your PATH, but not")


def test_more_projects_than_can_be_watched_are_polled(homes, home, perpetuum, systemctl, unit_folder):
    for number in range(MOST_WATCHED):
        homes.add(home, f"p{number}", cron="30 2 29 2 *", zone="Europe/Dublin")
    perpetuum("install-units")
    verify(unit_folder)
    assert [systemctl.show(f"watch.{kind}", "ActiveState") for kind in ("path", "timer")] == ["active"] * 2


def needs(perpetuum, *project):
    return [need["title"] for need in json.loads(perpetuum("pending", *project, "--json").out)]


def test_a_service_that_fails_is_named_unless_its_run_gives_the_account(
    shop, perpetuum, systemctl, unit_folder, request
):
    def start_with(name, lines):
        (folder := unit_folder / f"perpetuum-{name}.service.d").mkdir(exist_ok=True)
        request.addfinalizer(lambda: shutil.rmtree(folder, ignore_errors=True))
        (folder / "own.conf").write_text(f"[Service]\n{lines}\n")
        systemctl("daemon-reload")
        subprocess.run(["systemctl", "--user", "start", f"perpetuum-{name}"], capture_output=True)
        wait_for(lambda: systemctl.show(f"{name}.service", "ActiveState") == "failed")
        return [title for title in needs(perpetuum) if "unit" in title]

    perpetuum("install-units")
    exit_1 = "ExecStart=\nExecStart=/bin/false"
    assert start_with("shop", exit_1) == []
    for obstacle in ("ExecStartPre=/bin/false", "WorkingDirectory=/nowhere"):
        assert start_with("shop", obstacle) == ["The unit perpetuum-shop could not start."]
    assert "The unit perpetuum-report failed." in start_with("report", exit_1)
    perpetuum("install-units")
    assert current_manager(shop.home).health() == []


def test_a_report_calls_the_timers_faulty_only_with_its_own_fault(homes, shop, perpetuum, systemctl):
    other = homes.add(shop.home, "other")
    for project in (shop, other):
        project.team_path.write_text("---\nlanguage: en\n---\n")
        edit_schedule(project, max_tokens_per_day=0)  # so that no Reporter agent starts
    perpetuum("install-units")
    systemctl("disable", "--now", "perpetuum-shop.timer")
    faulty = perpetuum("report", "shop").out
    assert "perpetuum-shop is disabled" in faulty and "Timers: **faulty**" in faulty
    assert "Timers: healthy" in perpetuum("report", "other").out
    perpetuum("stop")
    stopped = perpetuum("report", "other").out
    assert "Timers: stopped" in stopped and "Next tick" not in stopped and "not enabled" not in stopped


@pytest.mark.parametrize("loss", ["record", "watch"])
def test_stop_reaches_the_timers_whatever_else_is_lost(shop, perpetuum, systemctl, unit_folder, loss):
    perpetuum("install-units")
    if loss == "record":
        (shop.home.path / "units.json").write_text("{")
        assert any("units.json" in title for title in needs(perpetuum))
    else:
        systemctl("disable", "--now", "perpetuum-watch.path", "perpetuum-watch.apply.path")
        systemctl("disable", "perpetuum-watch.service")
        for file in unit_folder.glob("perpetuum-watch*"):
            file.unlink()
    perpetuum("stop")
    assert systemctl.show("shop.timer", "ActiveState") == "inactive"


def test_a_shell_that_cannot_reach_the_manager_is_told_so(shop, perpetuum, monkeypatch):
    perpetuum("install-units")
    with monkeypatch.context() as as_under_sudo:
        as_under_sudo.delenv("XDG_RUNTIME_DIR")
        as_under_sudo.delenv("DBUS_SESSION_BUS_ADDRESS")
        assert "su or sudo" in perpetuum("stop", status=1).err
        assert "su or sudo" in perpetuum("project", "remove", "shop").err
