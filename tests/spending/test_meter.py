from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psutil

from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.quota import Quota
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.usage import Tokens, read_usage, spend
from perpetuum.harness.schedule import edit_schedule
from perpetuum.health.spending import Grouping, usage_rows
from perpetuum.roles import Role
from perpetuum.run.gate import REQUESTED
from perpetuum.run.keeper.meter import Meter
from perpetuum.run.recovery import clear_dead_runs
from perpetuum.run.rules.state import Agent
from perpetuum.scripted.model import Hang
from tests.shop import Shop

EXECUTOR = Agent("executor-1", Role.EXECUTOR, story="S-1")
HOUR = timedelta(hours=1)


def meter_on(shop, trigger="tick"):
    """With a function that says what the transcript now shows, and returns why the run must close."""
    crew = SimpleNamespace()
    meter = Meter(replace(shop.context(), trigger=trigger), crew)

    def shows(tokens, *quota):
        crew.counts = lambda name: tokens and {"mine": Counts(output=tokens)}
        crew.quota = lambda name: quota
        return meter.closing([EXECUTOR])

    return meter, shows


def test_an_unknown_transcript_warns_once_and_is_never_zero(repo, capsys):
    meter, shows = meter_on(shop := Shop(repo))
    for tokens in (500, None, None):
        shows(tokens)
    assert meter.of(EXECUTOR.name) is meter.total is meter.of_story("S-1") is None
    assert read_usage(shop.project).stories["S-1"] == Tokens(500, unknown=True)
    assert capsys.readouterr().out.count("tokens are unknown") == 1


def test_a_run_requested_past_the_budget_is_excused_for_that_day_only(repo, monkeypatch):
    shop, now = Shop(repo), datetime.now(UTC)
    edit_schedule(shop.project, max_tokens_per_day=100, max_runs_per_day=1)
    spend(shop.project, now.date(), tokens=Tokens(100))
    assert meter_on(shop)[1](1).outcome is Outcome.OVER_BUDGET
    meter, shows = meter_on(shop, REQUESTED)
    assert shows(500) is None
    monkeypatch.setattr(meter, "_now", lambda: now + 24 * HOUR)
    assert "budget is spent: 100 tokens" in shows(600).reason


def test_a_cost_budget_that_is_set_during_a_run_closes_it(repo):
    _, shows = meter_on(shop := Shop(repo))
    assert shows(10**6) is None
    shop.home.settings_path.write_text("max_cost_per_day: 5\nprices: {mine: {output: 4}}\n")
    assert shows(10**6) is None
    assert "$8.00, and max_cost_per_day over all projects is $5.00" in shows(2 * 10**6).reason


def test_a_cost_budget_closes_a_run_whose_cost_is_unknown_and_says_what_is_missing(repo):
    (shop := Shop(repo)).home.settings_path.write_text("max_cost_per_day: 5\nprices: {mine: {input: 4}}\n")
    assert meter_on(shop)[1](10).outcome is Outcome.OVER_BUDGET
    assert ["prices: {mine:" in item.ask.recommendation for item in shop.open_items] == [True]


def test_stop_by_closes_a_run_the_next_time_that_the_clock_shows_it(repo, monkeypatch):
    shop, now = Shop(repo), datetime.now(UTC)
    edit_schedule(shop.project, stop_by=f"{now - HOUR:%H:%M}")
    meter, shows = meter_on(shop)
    monkeypatch.setattr(meter, "_now", lambda: now + 22.9 * HOUR)
    assert shows(1) is None
    monkeypatch.setattr(meter, "_now", lambda: now + 23 * HOUR)
    assert shows(1).outcome is Outcome.STOPPED


def test_a_run_closes_when_a_real_client_reports_too_little_quota(scripted, repo):
    shop, reset = scripted.shop(repo, "codex", subscription=True), datetime.now(UTC) + HOUR
    shop.home.settings_path.write_text("leave_quota: 30%\n")
    scripted.model.quota = (Quota(300, 20, reset), Quota(10080, 75, reset + HOUR))
    scripted.script(project_supervisor=lambda agent: ["true", Hang()])
    assert "codex has 25% of its 7d quota left" in shop.run()
    assert shop.runs[0].outcome is Outcome.LIMITED and "skipped: " in shop.tick() and len(shop.runs) == 1


def test_recovery_counts_once_what_an_agent_spent_behind_its_keepers_back(scripted, repo):
    shop, scripted.model.counts = scripted.shop(repo), Counts(input=100, cache_read=1000, output=10)
    wait = "while [ ! -e go ]; do sleep 0.1; done"
    scripted.script(project_supervisor=lambda agent: [wait, "true", "true", Hang()])
    keeper = shop.spawn()
    shop.wait_for(lambda: shop.runs and shop.runs[0].tokens == 110)
    psutil.Process(keeper.pid).suspend()
    (repo / "go").touch()
    shop.wait_for(lambda: len(scripted.turns("project-supervisor")) == 4)
    keeper.kill()
    keeper.communicate()
    for _ in range(2):
        assert clear_dead_runs(shop.project) is None
    assert (
        shop.runs[0].tokens == sum(day.tokens.count for day in read_usage(shop.project).days.values()) == 330
    )
    assert [row.amount.counts.cache_read for row in usage_rows([shop.project], Grouping.ROLE)] == [3000]
