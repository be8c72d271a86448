"""The board with the real service manager, and with a real run."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import run_folder
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.scripted import roles
from perpetuum.web.access import board_token
from tests.support import wait_for
from tests.web import sample
from tests.web.rig import Served, serving


def systemctl(*words):
    return subprocess.run(["systemctl", "--user", *words], capture_output=True, text=True, check=True).stdout


def show(unit, key):
    return systemctl("show", f"perpetuum-{unit}", f"--property={key}", "--value").strip()


@pytest.fixture
def installed(cli, tmp_path):
    """The board behind its socket unit, with a short patience."""
    shop = sample.new_project(Home.current(), tmp_path / "shop", cron="0 0 29 2 *")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    shop.home.settings_path.write_text(f"service: {{port: {port}}}\nreport: {{enabled: false}}\n")
    overrides = Path(os.environ["XDG_CONFIG_HOME"]) / "systemd/user/perpetuum-web.service.d"
    overrides.mkdir(parents=True)
    (overrides / "idle.conf").write_text("[Service]\nEnvironment=PERPETUUM_WEB_IDLE=3s\n")
    cli("install-units")
    yield Served(port, board_token(shop.home))
    shutil.rmtree(overrides)
    cli("uninstall-units")


@pytest.mark.manager
def test_the_socket_starts_the_board_which_exits_when_idle_and_starts_again(installed, cli):
    assert show("web.service", "ActiveState") == "inactive"
    assert installed.url("/?token=") in cli("web").stdout
    wait_for(lambda: show("web.service", "ActiveState") == "inactive")
    assert show("web.service", "Result") == "success" and show("web.socket", "SubState") == "listening"
    assert "Shop" in installed.request("/").text


@pytest.mark.manager
def test_a_schedule_typed_in_plain_words_changes_the_real_timer(installed, visit):
    page = visit(installed, "/projects/shop/schedule")
    page.locator("[name=when]").fill("monthly on the 3rd at 4:17")
    page.get_by_label("Time zone").fill("Asia/Shanghai")
    expect(page.locator("#preview")).to_contain_text("17 4 3 * *")
    assert "02-29" in show("shop.timer", "TimersCalendar")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_contain_text("Saved")
    assert "*-*-03 04:17:00 Asia/Shanghai" in show("shop.timer", "TimersCalendar")
    expect(page.locator("#preview")).not_to_contain_text("Not saved yet")
    expect(page.locator("[name=when]")).to_have_value("17 4 3 * *")


@pytest.mark.sandbox
def test_a_run_is_started_watched_killed_stopped_and_finished_from_the_board(scripted, repo, visit, tmp_path):
    gate = tmp_path / "gate"
    shop = scripted.shop(repo, checks=["echo all green"])
    story = shop.add_story()
    shop.spare_the_explorer()
    scripted.script(
        executor=lambda agent: [f"until test -e {gate}; do sleep 0.2; done", *roles.executor(agent)]
    )
    with serving(shop.home) as board:
        page = visit(board, "/projects/shop/runs")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Run now").click()
        expect(page.locator(".tree ul ul")).to_contain_text("Executor", timeout=120_000)
        expect(page.get_by_label("The screen of executor-1")).to_contain_text("until test", timeout=120_000)

        [killed] = shop.runs
        saved = run_folder(shop.project, killed.id) / "agents/executor-1/screen.txt"
        shop.wait_for(lambda: saved.exists() and "until test" in saved.read_text())
        os.kill(killed.keeper.pid, signal.SIGKILL)
        expect(page.locator("#run")).to_contain_text("keeper died")
        expect(page.locator(".tree")).not_to_contain_text("working")
        shop.wait_for(lambda: not shop.processes())
        page.reload()
        expect(page.get_by_label("The screen of executor-1")).to_contain_text("until test")

        shop.set_team(checks=["echo all green"], supervision="lean")  # The whole tree has been seen.
        page.get_by_role("button", name="Run now").click()
        expect(page.locator(".tree")).to_contain_text("working", timeout=120_000)
        page.get_by_role("button", name="Stop run").click()
        expect(page.locator("#run")).to_contain_text("Stopped")
        assert shop.runs[0].outcome is Outcome.STOPPED
        shop.wait_for(lambda: not shop.processes())

        gate.touch()
        page.get_by_role("button", name="Run now").click()
        page.get_by_role("link", name="Stories").click()
        page.locator("#column-done").get_by_role("link", name="Export orders").click(timeout=120_000)
        expect(page.locator("#rounds")).to_contain_text("all green")
        assert shop.story(story).verdict == "checked"
