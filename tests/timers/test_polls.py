"""The timer that exists only while a poller needs it."""

import plistlib
from contextlib import suppress
from subprocess import CalledProcessError

import pytest

from perpetuum.files import locked
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.run.announce import announce
from perpetuum.run.slots import waiter_of
from perpetuum.timers import current_manager, keep_polling
from perpetuum.timers.crontab import crontab_lines
from tests.desk.rig import ASK, append, find_item
from tests.ntfy import ntfy
from tests.support import wait_for

__all__ = ["ntfy"]


@pytest.mark.manager
def test_systemd_polls_only_while_a_question_is_open(shop, ntfy, perpetuum, systemctl, unit_folder):
    append(shop.home.settings_path, f"notify: [{ntfy.url}]\nanswer_from_phone: true\n")
    perpetuum("install-units")
    usual = sorted(unit_folder.rglob("*"))
    assert not any("poll" in path.name for path in usual)
    question = desk.ask(shop, ASK)
    assert announce(shop) == []
    wait_for(lambda: systemctl.show("-poll.timer", "ActiveState") == "active")
    assert systemctl.show("-poll.timer", "UnitFileState") == "enabled"
    assert systemctl.show("-poll.timer", "NextElapseUSecRealtime")
    assert current_manager(shop.home).health() == []
    ntfy.tap(ntfy.events()[0]["actions"][0])
    systemctl("start", systemctl.show("-poll.timer", "Unit"))
    wait_for(lambda: sorted(unit_folder.rglob("*")) == usual)
    assert find_item(shop, question.id).reply == ASK.recommendation and len(ntfy.events()) == 2
    for needed in (True, False, True):  # faster than the watch can follow
        keep_polling(shop.home, "jobs", needed.__bool__)
    wait_for(lambda: systemctl.show("-poll.timer", "ActiveState") == "active")


@pytest.mark.manager
def test_systemd_starts_a_deferred_request_that_nobody_was_left_to_call(
    homes, home, shop, perpetuum, systemctl, unit_folder
):
    append(home.settings_path, "max_concurrent_runs: 1\n")
    shop.goal_path.write_text("Sell well.\n")
    # So that its turn ends in an escalation, and needs no client.
    shop.config_path.write_text(
        shop.config_path.read_text().replace(str(homes.folder), str(homes.folder / "gone"))
    )
    perpetuum("install-units")
    usual = sorted(unit_folder.rglob("*"))
    with locked(home.path / "slots/killed.lock"):
        edit_schedule(shop, force_run=True)
        wait_for(lambda: systemctl.show("-poll.timer", "ActiveState") == "active")
        assert waiter_of(shop) and read_schedule(shop).force_run

    def polled():
        with suppress(CalledProcessError):  # The watch may just have removed it.
            systemctl("start", "perpetuum--poll.service")
        return sorted(unit_folder.rglob("*")) == usual

    wait_for(polled, 60)
    wait_for(lambda: desk.open_items(shop))
    assert not waiter_of(shop) and not read_schedule(shop).force_run


def test_the_timer_stays_for_the_last_poller_and_a_crontab_needs_no_line(shop, perpetuum, tmp_path):
    def rendered(step):
        perpetuum("install-units", "--target", "launchd", "--output", tmp_path / step)
        return [plistlib.loads(path.read_bytes()) for path in (tmp_path / step).glob("*poll*")]

    lines = crontab_lines(shop.home)
    for name, needed in (("phone", True), ("jobs", True), ("phone", False)):
        keep_polling(shop.home, name, needed.__bool__)
    [job] = rendered("one")
    assert job["ProgramArguments"][-1] == "poll" and len(job["StartCalendarInterval"]) >= 30
    assert crontab_lines(shop.home) == lines
    keep_polling(shop.home, "jobs", lambda: False)
    assert rendered("none") == []
