"""Prices, the account, `usage`, and the budgets over all projects."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum import cli
from perpetuum.errors import Unreadable
from perpetuum.harness.allowance import BudgetDay, read_allowance
from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.quota import Quota, note_quota, read_quotas
from perpetuum.harness.runtime.records import AgentRecord, ProcessId, RunRecord, write_run
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.health.doctor.nights import price_problems
from perpetuum.run.closing import conclude
from perpetuum.run.forecast import forecast
from perpetuum.run.spending.budgets import Budgets
from tests.shop import Shop

HOUR, MILLION = timedelta(hours=1), 10**6
PRICES = "prices:\n  Mine: {input: 1, cache_read: $0.10, cache_write: 2, output: 10}\n"


def settle(shop, text):
    shop.home.settings_path.write_text(f"timezone: UTC\n{text}\n")


def charge(shop, model="mine", role="executor", story="S-1", at=None, **counts):
    agent = AgentRecord(role, role, "claude", story=story)
    Budgets.leniently(shop.project).charge("R", agent, {model: Counts(**counts)}, at or datetime.now(UTC))


def holds(shop, at=None):
    return forecast(shop.project, read_schedule(shop.project), at or datetime.now(UTC)).holds


@pytest.fixture
def shop(repo):
    settle(shop := Shop(repo), PRICES)
    return shop


@pytest.fixture
def shown(capsys):
    def shown(*words):
        capsys.readouterr()
        assert cli.run(list(words)) == 0
        text = capsys.readouterr().out
        return json.loads(text) if "--json" in words else text

    return shown


def test_usage_sums_by_each_key_and_prices_each_kind(shop, repo, shown):
    charge(shop, input=MILLION, cache_read=MILLION, cache_write=MILLION, output=MILLION)
    charge(shop, "mine-20270104", "project-supervisor", None, output=MILLION)
    charge(Shop(repo, id="blog"), at=datetime.now(UTC) - 72 * HOUR, input=MILLION)
    for by, costs in {
        "project": {"shop": 23.1, "blog": 1},
        "role": {"executor": 14.1, "project-supervisor": 10},
        "model": {"mine": 14.1, "mine-20270104": 10},
    }.items():
        assert {row[by]: row["cost_usd"] for row in shown("usage", "--by", by, "--json")["rows"]} == costs
    rows = shown("usage", "--by", "story", "--json")["rows"]
    assert [(row["project"], row["story"]) for row in rows] == [
        ("shop", "S-1"),
        ("shop", None),
        ("blog", "S-1"),
    ]
    for since in ("today", "1d", str(datetime.now(UTC).date())):
        total = shown("usage", "--since", since, "--json")["total"]
        assert (total["cost_usd"], total["cache_read"], total["tokens"]) == (23.1, MILLION, 4 * MILLION)
    assert "$23.10" in shown("status", "shop") and "not billed" in shown("usage", "shop")
    assert cli.run(["usage", "--since", "lately"]) == cli.run(["usage", "--by", "colour"]) == 2


@pytest.mark.slow
def test_list_prices_come_from_the_library_at_the_lowest_tier_and_an_unknown_one_is_null(shop, shown):
    charge(shop, "claude-sonnet-4-5-20250929", input=MILLION, cache_write=2 * MILLION, cache_write_1h=MILLION)
    charge(shop, "claude-of-tomorrow", input=5)
    spend(shop.project, date(2026, 1, 1), tokens=Tokens(700), story="S-0")  # as the first release counted
    seen = shown("usage", "--by", "model", "--json")
    assert {row["model"]: (row["cost_usd"], row["tokens"]) for row in seen["rows"]} == {
        "claude-sonnet-4-5-20250929": (3 + 3.75 + 6, 3 * MILLION),
        "claude-of-tomorrow": (None, 5),
        "unknown": (None, 700),
    }
    assert (seen["total"]["cost_usd"], seen["total"]["known_cost_usd"]) == (None, 12.75)
    assert "no price for claude-of-tomorrow" in shown("status")
    edit_schedule(shop.project, max_cost_per_day=100)
    assert "cannot be kept: claude-of-tomorrow" in holds(shop)[0].reason and [*price_problems(shop.project)]
    settle(shop, "prices: {claude-of-tomorrow: {input: 1}}")
    assert not holds(shop) and not [*price_problems(shop.project)]


@pytest.mark.parametrize("limit", ["max_tokens_per_day: 2M", "max_cost_per_day: $2"])
def test_the_homes_budget_counts_every_project_by_the_homes_own_day(shop, repo, limit):
    settle(shop, f'{PRICES}{limit}\nday_starts: "12:00"')
    edit_schedule((far := Shop(repo, id="far")).project, timezone="Pacific/Kiritimati", day_starts="00:00")
    evening = datetime(2027, 1, 4, 23, tzinfo=UTC)
    charge(far, at=evening - 12 * HOUR, input=MILLION)
    charge(far, at=evening, input=MILLION)
    assert not holds(shop, evening)
    charge(shop, at=evening + 2 * HOUR, input=MILLION)
    far.project.removed_path.touch()
    [hold] = holds(shop, evening + 3 * HOUR)
    assert "over all projects" in hold.reason and hold.until == evening + 13 * HOUR


def test_a_budget_day_that_starts_in_a_skipped_or_repeated_hour_loses_no_moment():
    days = BudgetDay(ZoneInfo("Europe/Berlin"), time(2, 30))
    for start in (datetime(2027, 3, 27, 22, tzinfo=UTC), datetime(2027, 10, 30, 22, tzinfo=UTC)):
        for moment in (start + step * HOUR / 4 for step in range(24)):
            assert days.start(days.of(moment)) <= moment < days.end(moment)


@pytest.mark.parametrize(
    "text", ["leave_quota: 0.3", "leave_quota: 130%", "max_cost_per_day: 5,50", "max_tokens_per_day: 1\n["]
)
def test_a_limit_that_cannot_be_read_starts_no_run(shop, text):
    settle(shop, text)
    with pytest.raises(Unreadable):
        read_allowance(shop.home.settings_path)
    assert holds(shop)[0].state == "broken"


@pytest.mark.parametrize("text", ["[\n# max_concurrent_runs: 1", "report: {time: soon}", "prices: {a: 5}"])
def test_another_fault_in_the_settings_stops_none(shop, text):
    settle(shop, text)
    assert not holds(shop)


def test_leave_quota_holds_the_projects_of_that_client_until_the_window_resets(shop, repo, shown):
    settle(shop, "leave_quota: 30%")
    now = datetime.now(UTC)
    note_quota(shop.home, "claude", [Quota(300, 70, now + HOUR), Quota(10080, 10, now + 99 * HOUR)], now)
    assert not holds(shop)
    for used in (71, 60):  # The second is an older reading, from an agent that has waited.
        note_quota(shop.home, "claude", [Quota(300, used, now + HOUR)], now)
    assert [hold.until for hold in holds(shop)] == [now + HOUR]
    assert not holds(Shop(repo, "codex", id="blog")) and not holds(shop, now + HOUR)
    assert "claude has 90% of its 7d window left" in shown("status")
    assert cli.run(["project", "run", "shop"]) == 2
    assert [quota.span for quota in read_quotas(shop.home, now + HOUR)["claude"]] == ["7d"]


def test_three_runs_in_a_row_over_budget_on_one_story_escalate_until_one_succeeds(shop):
    first, second, numbers = shop.add_story(), shop.add_story(), iter(range(100, 200))

    def escalated_after(outcome, *stories):
        for story in stories:
            id, keeper = f"R-20270104-020000-{next(numbers)}", ProcessId(1, 0)
            record = RunRecord(id, datetime.now(UTC), "tick", keeper, "", story, folder=str(shop.folder))
            write_run(shop.project, record)
            conclude(shop.project, RunRecord(**vars(record) | {"outcome": outcome}))
        return [item.ask.background for item in shop.open_items]

    assert not escalated_after(Outcome.OVER_BUDGET, first, second, second)
    assert [second in text for text in escalated_after(Outcome.OVER_BUDGET, second, second)] == [True]
    assert not escalated_after(Outcome.DONE, second)


@pytest.mark.parametrize("damage", ["", '{"days": {"2027', "[1]"])
@pytest.mark.parametrize("name", ["usage.json", "spent/*.json", "limits.json", "quota.json"])
def test_a_damaged_account_lifts_no_budget_and_is_not_written_over(shop, name, damage):
    settle(shop, f"{PRICES}max_tokens_per_day: 1000\nleave_quota: 30%")
    charge(shop, input=MILLION)
    assert holds(shop)
    path = next(shop.project.runtime.glob(name), shop.home.path / name)
    path.write_text(damage)
    assert f"{path.name}: it is damaged" in holds(shop)[0].reason
    with suppress(Unreadable):
        charge(shop, input=1)
    assert path.read_text() == damage
