"""Run now, Stop and the budget day: each says what it will do, and frees nothing that was spent."""

from datetime import UTC, datetime, timedelta

import pytest

from perpetuum import cli
from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.records import AgentRecord
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.run import slots
from perpetuum.run.forecast import end_of_night
from perpetuum.run.spending.budgets import Budgets
from perpetuum.run.temporary_holds import temporary_holds
from perpetuum.stored import write_stored
from tests.web import sample
from tests.web.rig import words

NIGHT = datetime(2027, 1, 4, 1, 30, tzinfo=UTC)


def charge(project, now):
    agent = AgentRecord("executor", "executor", "claude")
    Budgets.leniently(project).charge("R", agent, {"mine": Counts(output=1000)}, now)


@pytest.mark.parametrize(
    "change", [{"timezone": "Pacific/Kiritimati"}, {"timezone": "Etc/GMT+12"}, {"day_starts": "12:00"}]
)
def test_what_was_spent_counts_after_the_calendar_has_changed(home, shop, change):
    def spent(now):
        return list(Budgets.leniently(shop).spent(now))

    settings = {"timezone": "Europe/Berlin", "max_tokens_per_day": 1000}
    home.settings_path.write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    edit_schedule(shop, max_tokens_per_day=1000)
    charge(shop, NIGHT)
    edit_schedule(shop, **change)
    home.settings_path.write_text("".join(f"{key}: {value}\n" for key, value in (settings | change).items()))
    for hours in (1, 9, 21):
        own, shared = spent(NIGHT + timedelta(hours=hours))
    assert shared.shared and own.until == shared.until < NIGHT + timedelta(days=2)
    assert spent(own.until) == []


def test_run_now_first_names_a_spent_budget_and_a_full_machine(board, home, shop, tmp_path):
    home.settings_path.write_text("max_concurrent_runs: 1\n")
    far_off = f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}"
    edit_schedule(shop, max_tokens_per_day=1000, day_starts=far_off)
    charge(shop, datetime.now(UTC))
    with slots.slot(sample.new_project(home, tmp_path / "site", "site"), slots.Waiter("site")):
        question = board.request("/projects/shop/run", {"ask_first": "yes"}).json["confirm"]
    assert "today's tokens are spent" in question and "max_concurrent_runs is reached" in question
    assert not read_schedule(shop).force_run


def test_a_deferred_run_can_be_cancelled(board, home, shop):
    edit_schedule(shop, force_run=True)
    write_stored(home.path / "line.json", [slots.Waiter("shop")])
    assert "Cancel run" in words(board, "/projects/shop/")
    assert "cancelled" in board.request("/projects/shop/withdraw", {}).json["message"]
    assert not slots.read_line(home) and not read_schedule(shop).force_run
    assert "Run now" in words(board, "/projects/shop/")


@pytest.mark.parametrize(
    ("cron", "ends"),
    [
        ("* 22-23,0-5 * * *", "05:00"),
        ("*/30 0-5 * * *", "04:31"),
        ("* * * * *", "23:00"),
        ("0 2 * * *", None),
    ],
)
def test_a_night_ends_after_its_last_tick(shop, cron, ends):
    edit_schedule(shop, crons=[cron])
    found = end_of_night(shop, NIGHT)
    assert (found and f"{found:%H:%M}") == ends


def test_the_rest_of_the_night_can_be_stopped_and_resumed(board, home, shop):
    def holds(now):
        return [hold.remark for hold in temporary_holds(shop, read_schedule(shop), now)]

    edit_schedule(shop, crons=["* * * * *"])
    write_stored(home.path / "line.json", [slots.Waiter("shop")])
    assert "Stop for the night" in words(board, "/projects/shop/")
    assert "No tick starts a run until" in board.request("/projects/shop/stop-night", {}).json["message"]
    until = read_state(shop).stopped_until
    assert holds(until - timedelta(minutes=1)) == ["stopped for the rest of the night"] and not holds(until)
    assert board.request("/projects/shop/resume", {}).status == 200
    assert not holds(until - timedelta(minutes=1))
    assert cli.run(["--home", str(home.path), "project", "stop", "shop", "--night"]) == 0
    assert read_state(shop).stopped_until >= until
