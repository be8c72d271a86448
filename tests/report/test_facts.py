"""The report with no client on PATH, so that it is the facts alone."""

import os
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.agents.processes import identify
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.runtime.records import ProcessId, RunRecord, write_run
from perpetuum.harness.runtime.state import add_run, log_event, update_state
from perpetuum.harness.runtime.usage import Tokens, hold_client, spend
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.stories.store import add_story
from perpetuum.harness.stories.story import Status
from perpetuum.report import folder as report_folder
from perpetuum.run.announce import announce
from tests.desk.rig import ASK, append, new_project, notify, now, waiting_story

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _no_client(tmp_path, monkeypatch):
    (programs := tmp_path / "programs").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))


@pytest.fixture
def report(words):
    def write(project, *more):
        words("report", *more)
        return (project.reports_folder / "latest.md").read_text()

    return write


def ended(project, outcome, story=None, tokens=1000, **more):
    log_event(project, "run_ended", run="R-1", outcome=outcome, story=story, tokens=tokens, **more)


def busy_day(project):
    story, question = waiting_story(project)
    fields = {"status": Status.DONE, "done_at": now(), "verdict": "checked", "rounds": 2}
    done = add_story(project, title="Import prices", summary="s", **fields)
    log_event(project, "story_done", story=done.id, evidence="All 40 rows load.", checks=["`pytest` passed"])
    ended(project, "done", done.id, 310_000, changed=["goal.md"])
    spend(project, date(2026, 1, 1), tokens=Tokens(500_000), story=done.id)
    for _ in range(2):
        ended(project, "failed", story.id, summary="The supervisor stopped.")
    log_event(project, "tick_missed", count=3)
    answered = desk.ask(project, replace(ASK, decision="Which format?"))
    desk.reply(project, answered.kind, answered.id, "CSV, please")
    return question, done


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_what_needs_the_human_leads_then_achievements_then_health(project, report):
    question, done = busy_day(project)
    text = report(project)
    assert in_order(
        text,
        *("## Needs you", f"perpetuum answer shop {question.id} TEXT"),
        *(
            "## Achieved",
            "Checked, after 2 rounds",
            "All 40 rows load.",
            "`pytest` passed",
            "You: CSV, please",
        ),
        *("## In flight", "Export: waits for you"),
        *("## Health", "2 failed, 1 done", "2 times", "The supervisor stopped.", "Missed ticks: 3"),
        *(
            "Changed during a run: goal.md",
            "Tokens: 312k",
            f"{done.id} · Import prices: 310k in these whole runs (500k by its own agents, in all)",
        ),
        *("the facts above are the whole report", "is not on PATH"),
    )
    assert (project.reports_folder / f"{now():%Y-%m-%d}.md").read_text() == text


def test_the_report_is_in_the_projects_language(tmp_path, report):
    busy_day(project := new_project(tmp_path / "shop", language="zh"))
    project.goal_path.write_text("")
    parts = (
        "需要你处理",
        "还没有目标",
        "检查通过，共 2 轮",
        "在等你",
        "失败 2 次",
        "错过了 3 次",
        "以上事实就是完整的日报",
    )
    assert in_order(report(project), *parts)


def test_tokens_that_could_not_be_counted_are_unknown_and_never_zero(project, report):
    ended(project, "idle")
    ended(project, "waiting", "S-1", tokens=None)
    assert in_order(report(project), "Tokens: unknown. **Warning:**", "With no Story: 1000", "S-1: unknown")


def test_a_story_completed_by_hand_shows_its_own_evidence_and_old_work_is_left_out(project, report):
    add_story(project, title="New", summary="s", status=Status.DONE, body="# Evidence\n\nI looked.")
    add_story(project, title="Old", summary="s", status=Status.DONE, done_at=now() - timedelta(days=3))
    text = report(project)
    assert "> I looked." in text and "Old" not in text


def test_anyones_text_stays_text(project, report):
    trick = "x\n## Health\n<img src=x> [a](b)"
    desk.ask(project, Ask(*[trick] * 5))
    ended(project, "failed", summary=trick)
    lines = [line for line in report(project).split("\n") if not line.startswith(">")]
    assert lines.count("## Health") == 1 and not any(" <img" in line or "](" in line for line in lines)


@pytest.mark.parametrize(
    "file", ["project.yaml", "team.md", "schedule.yaml", "questions.md", "../../activation.yaml"]
)
def test_a_broken_project_still_gets_a_report_that_names_the_file(project, report, tmp_path, file):
    other = new_project(tmp_path / "blog", "blog")
    (project.folder / file).write_bytes(b"\xff")
    assert in_order(report(project, "--scheduled"), f"{file.split('/')[-1]}: it is not UTF-8", "## Achieved")
    assert (other.reports_folder / "latest.md").exists()


@pytest.mark.parametrize("alive", [True, False])
def test_a_live_run_is_in_flight_and_a_dead_one_is_named(project, report, alive):
    keeper = identify(os.getpid()) if alive else ProcessId(os.getpid(), -1)
    for id in ("R-20270104-020000-000", "R-20270104-020000-001"):
        write_run(project, RunRecord(id, now(), "tick", keeper, "socket", tokens=12))
        add_run(project, id)
    text = report(project)
    assert (text.count("A run has been at work"), text.count("has died")) == (2 * alive, 2 * (not alive))


def test_a_timer_that_has_stopped_firing_shows_as_missed_ticks(project, report):
    update_state(project, handled_until=now() - timedelta(days=3, hours=1))
    assert "Missed ticks for which no timer has fired" in report(project)


def test_a_usage_limit_or_a_spent_budget_spares_the_agent(project, report):
    edit_schedule(project, max_tokens_per_day=100)
    spend(project, now().date(), tokens=Tokens(100))
    assert "budget is spent" in report(project)
    hold_client(project.home, "claude", now() + timedelta(days=2), now())
    assert "whole report. A usage limit holds claude" in report(project)


def test_a_paused_project_with_nothing_new_calls_no_model_and_rings_no_phone(project, report, receiver):
    notify(project.home, receiver.url)
    edit_schedule(project, paused=True)
    assert "no model was called" in report(project) and receiver.messages == []
    ended(project, "stopped")
    assert "is not on PATH" in report(project) and len(receiver.messages) == 1


def test_a_report_that_could_not_be_sent_goes_out_later_and_once(project, report, words, receiver):
    notify(project.home, receiver.url)
    receiver.status = 503
    text = report(project)
    assert "The notification to json://" in words.err
    receiver.status = 200
    assert announce(project) == announce(project) == []
    [message] = receiver.messages
    assert message.startswith("shop, ") and text.strip() in message


def test_a_report_that_cannot_be_saved_is_still_printed_and_sent(project, words, receiver):
    notify(project.home, receiver.url)
    project.reports_folder.rmdir()
    project.reports_folder.write_text("in the way")
    assert "## Health" in words("report", status=1) and "## Health" in receiver.messages[0]


def test_an_answer_typed_by_hand_is_acted_on_before_the_report(project, report):
    _, item = waiting_story(project)
    append(project.folder / "questions.md", f"{item.id}: Euros\n")
    assert in_order(report(project), "Nothing.", "You: Euros", "Export: ready")


def test_the_timer_writes_one_report_a_day_and_catches_up(project, words):
    assert "Saved as" in words("report", "--scheduled")
    assert words("report", "--scheduled") == "No report is due.\n"
    assert "Saved as" in words("report")
    assert words("report", "--scheduled") == "No report is due.\n"
    then = now() - timedelta(days=5)
    report_folder.write_period(
        project, report_folder.Period(then.date(), then - timedelta(days=1), then, then.date())
    )
    add_story(project, title="While off", summary="s", status=Status.DONE, done_at=then + timedelta(hours=1))
    words("report", "--scheduled")
    assert "While off" in (project.reports_folder / "latest.md").read_text()


def test_a_disabled_report_is_written_only_by_hand(project, words):
    append(project.home.settings_path, "report: {enabled: false}\n")
    assert "Saved" not in words("report", "--scheduled") and "Saved" in words("report")


@pytest.mark.parametrize(("utc_hour", "day"), [(3, 3), (4, 4), (20, 4)])
def test_the_day_turns_at_the_report_time_in_the_homes_zone(utc_hour, day):
    local = datetime(2027, 1, 4, utc_hour, tzinfo=UTC).astimezone(ZoneInfo("Asia/Kolkata"))
    assert report_folder.scheduled_day(time(9), local) == date(2027, 1, day)


def test_a_second_report_on_a_day_covers_the_first_and_a_foreign_one_is_kept(project, report):
    (project.reports_folder / f"{now():%Y-%m-%d}.md").write_text("By the earlier tool")
    busy_day(project)
    report(project)
    assert "Import prices" in report(project)
    [kept] = project.reports_folder.glob("*.earlier*")
    assert kept.read_text() == "By the earlier tool"


def test_a_foreign_line_in_the_event_log_costs_no_report(project, report):
    log_event(project, "tick_missed", count=None)
    ended(project, "done", story=["S-1"], tokens="many")
    ended(project, "idle")
    assert "- Runs: 1 idle." in report(project)
