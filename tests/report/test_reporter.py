"""The Reporter agent: a real client on the scripted model."""

import signal
from datetime import timedelta

import pytest

from perpetuum.harness.runtime.usage import read_limits, read_usage
from perpetuum.scripted.model import Fail, Hang, Say
from perpetuum.scripted.roles import report, start
from perpetuum.templates import SKILLS
from tests.desk.rig import now

sandbox = pytest.mark.sandbox


def latest(shop):
    return (shop.project.reports_folder / "latest.md").read_text()


def write_report(shop):
    shop.finish(shop.spawn("report"))
    return latest(shop)


@sandbox
@pytest.mark.parametrize(("client", "language"), [("claude", "en"), ("codex", "zh")])
def test_the_agent_is_shown_the_facts_and_adds_its_reading(scripted, repo, client, language):
    model = {"claude": "sonnet", "codex": "gpt-5.5"}[client]
    own = {"reporter": {"model": model, "effort": "xhigh"}}
    shop = scripted.shop(repo, client, language=language, model="others", effort="low", agents=own)
    shop.add_story("Export orders")
    reading = "perpetuum agent report --text-file - <<'END'\n## Health\nAll is well, it's 好.\nEND"
    scripted.script(reporter=lambda agent: [start("executor", "Work."), report("x" * 3001), reading])
    text = write_report(shop)
    assert "> ## Health\n> All is well, it's 好." in text
    assert "Export orders" in scripted.prompts("reporter")[0]
    assert ("你是项目" in scripted.prompts("reporter")[0]) == (language == "zh")
    request = scripted.turns("reporter")[0].request
    assert model in request["model"]
    assert request["output_config" if client == "claude" else "reasoning"]["effort"] == "xhigh"
    refusals = scripted.turns("reporter")[2].results
    assert "only reads" in refusals[0] and "Shorten it" in refusals[1]
    assert read_usage(shop.project).on(now().date()).tokens.total > 0


@sandbox
@pytest.mark.parametrize(
    ("reply", "cause"),
    [(Fail(401), "claude auth login"), (Say("All is well."), "ended its turn without a report")],
    ids=["login expired", "no report"],
)
def test_when_the_agent_fails_the_facts_are_the_report_and_say_why(scripted, repo, reply, cause):
    shop = scripted.shop(repo)
    scripted.script(reporter=lambda agent: [reply])
    text = write_report(shop)
    assert "## Health" in text and "the facts above are the whole report" in text and cause in text


@sandbox
def test_a_usage_limit_that_the_reporter_meets_holds_the_client(scripted, repo):
    shop = scripted.shop(repo, subscription=True)
    scripted.script(reporter=lambda agent: [Fail(429, resets_in=3 * 86400)])
    assert "limit" in write_report(shop)
    assert read_limits(shop.home, now())["claude"] > now() + timedelta(days=2)


@sandbox
def test_no_agent_starts_in_a_folder_that_is_not_trusted(scripted, repo):
    assert f"does not trust {repo}" in write_report(scripted.shop(repo, trusted=False))
    assert scripted.model.turns == []


@sandbox
def test_an_agent_that_takes_too_long_is_closed(scripted, repo, words, monkeypatch):
    monkeypatch.setattr("perpetuum.report.reporter.TIME_LIMIT", timedelta(seconds=2))
    shop = scripted.shop(repo)
    scripted.script(reporter=lambda agent: [Hang()])
    assert "did not finish within 2 s" in words("report") and not shop.processes()


@sandbox
def test_the_facts_outlive_a_kill_and_the_next_report_ends_what_was_left(scripted, repo):
    shop = scripted.shop(repo)
    scripted.script(reporter=lambda agent: [Hang()])
    killed = shop.spawn("report", "--scheduled")
    shop.wait_for(lambda: scripted.turns("reporter"))
    killed.kill()
    killed.communicate()
    assert "## Health" in latest(shop) and "was interrupted" in latest(shop)

    stopped = shop.spawn("report", "--scheduled")
    shop.wait_for(lambda: len(scripted.turns("reporter")) == 2)
    stopped.send_signal(signal.SIGTERM)
    shop.finish(stopped)
    assert "It was stopped." in latest(shop)


def test_the_playbook_and_both_prompts_are_short():
    assert 0 < sum(path.stat().st_size for path in SKILLS.glob("perpetuum/*/reporter.*")) < 8000
