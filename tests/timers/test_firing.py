"""Real timers and live runs on a real user manager."""

import subprocess
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import read_state
from perpetuum.run.liveness import live_run
from perpetuum.scripted.model import Hang
from perpetuum.timers import current_manager
from tests.support import wait_for

pytestmark = pytest.mark.manager


@pytest.mark.sleeps
def test_in_chicago_and_kolkata_next_the_unit_and_the_firing_agree(homes, home, cli, perpetuum, systemctl):
    tick = (datetime.now(UTC) + timedelta(seconds=68)).replace(second=0, microsecond=0)
    projects = []
    for zone in ("America/Chicago", "Asia/Kolkata"):
        local = tick.astimezone(ZoneInfo(zone))
        projects.append(homes.add(home, zone.partition("/")[2].lower(), f"{local:%M %H * * %w}", zone))
    with home.settings_path.open("a") as settings:
        settings.write(f"report:\n  time: '{tick.astimezone(home.settings().timezone):%H:%M}'\n")
    perpetuum("install-units")
    for project in projects:
        [shown] = cli.json(
            "project", "next", project.id, "--count", 1, "--after", (tick - timedelta(hours=1)).isoformat()
        )
        elapse = systemctl.show(f"{project.id}.timer", "NextElapseUSecRealtime")
        stamp = subprocess.check_output(["date", "-d", elapse, "+%s"])
        assert datetime.fromisoformat(shown) == datetime.fromtimestamp(int(stamp), UTC) == tick
    for project in projects:
        skip = wait_for(lambda project=project: read_state(project).last_skip, 130)
        assert "no goal" in skip.reason and skip.time >= tick
        wait_for((project.reports_folder / "latest.md").exists)


def test_failed_and_rapid_starts_do_not_wedge_the_timer(shop, perpetuum, systemctl):
    perpetuum("install-units")
    systemctl("stop", "perpetuum-watch.path")
    good = shop.schedule_path.read_text()
    shop.schedule_path.write_text("cron: never\n")
    for _ in range(7):
        assert current_manager(shop.home).start_now("shop")
        wait_for(lambda: systemctl.show("shop.service", "ActiveState") == "failed")
        assert systemctl.show("shop.service", "Result") == "exit-code"
    shop.schedule_path.write_text(good.replace("force_run: false", "force_run: true"))
    assert current_manager(shop.home).start_now("shop")
    wait_for(lambda: read_state(shop).last_skip)
    assert systemctl.show("shop.timer", "ActiveState") == "active"


def test_a_live_run_outlasts_every_change_until_it_is_forced_to_stop(
    home, scripted, repo, perpetuum, systemctl
):
    shop = scripted.shop(repo)
    scripted.script(project_supervisor=lambda agent: [Hang()])
    perpetuum("install-units")

    def run_by_hand_edit():
        text = shop.project.schedule_path.read_text()
        shop.project.schedule_path.write_text(text.replace("force_run: false", "force_run: true"))
        return shop.agent("project-supervisor-1")

    supervisor = run_by_hand_edit()
    keeper = live_run(shop.project).keeper.pid
    assert systemctl.show("shop.service", "MainPID") == str(keeper)
    wait_for(lambda: systemctl.show("shop.service", "StatusText"))
    for words in (["project", "schedule", "shop", "5 4 29 2 *"], ["install-units"], ["restart"], ["stop"]):
        output = perpetuum(*words).out
        assert systemctl.show("shop.service", "MainPID") == str(keeper)
        assert shop.agent("project-supervisor-1").process == supervisor.process
    assert "its run goes on" in output
    assert "its run was ended" in perpetuum("stop", "--force").out
    assert [run.outcome for run in shop.runs] == [Outcome.STOPPED] and not shop.processes()

    perpetuum("start")
    run_by_hand_edit()
    perpetuum("uninstall-units")
    assert [run.outcome for run in shop.runs] == [Outcome.STOPPED] * 2 and not shop.processes()
    assert "Project Supervisor" in perpetuum("logs", "shop").out
