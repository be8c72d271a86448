from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from perpetuum.harness.runtime.usage import Tokens, read_usage, spend
from perpetuum.harness.schedule import edit_schedule
from perpetuum.roles import Role
from perpetuum.run.keeper.meter import Meter
from perpetuum.run.rules.state import Agent
from tests.shop import Shop

EXECUTOR = Agent("executor-1", Role.EXECUTOR, story="S-1")


def meter_on(shop):
    """With the counts that the transcripts would give."""
    counts = {}
    return Meter(shop.context(), SimpleNamespace(tokens=counts.get)), counts


def test_an_unknown_transcript_warns_once_and_is_never_zero(repo, capsys):
    meter, counts = meter_on(shop := Shop(repo))
    for counts[EXECUTOR.name] in (500, None, None):
        meter.count([EXECUTOR])
    assert meter.of(EXECUTOR.name) is meter.total is meter.of_story("S-1") is None
    assert read_usage(shop.project).stories["S-1"] == Tokens(500, unknown=True)
    assert capsys.readouterr().out.count("tokens are unknown") == 1


def test_a_run_requested_past_the_budget_is_excused_for_that_day_only(repo, monkeypatch):
    shop, today = Shop(repo), datetime.now(UTC).date()
    edit_schedule(shop.project, max_tokens_per_day=100)
    spend(shop.project, today, tokens=Tokens(100))
    meter, counts = meter_on(shop)
    counts[EXECUTOR.name] = 500
    assert meter.count([EXECUTOR]) is None
    monkeypatch.setattr(meter, "_today", lambda: today + timedelta(days=1))
    counts[EXECUTOR.name] = 600
    assert "budget is spent: 100 tokens" in meter.count([EXECUTOR])
