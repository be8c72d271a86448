"""The timer that exists only while a poller needs it."""

import plistlib

import pytest

from perpetuum.harness.desk import actions as desk
from perpetuum.run.announce import announce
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
