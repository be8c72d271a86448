"""The human always hears: through the last settings that worked, or by a heartbeat that stays away."""

import json
import sys
from datetime import date, timedelta

import pytest

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.health.pending import Need, Pending
from perpetuum.health.status import project_status
from perpetuum.report.heartbeat import untold
from perpetuum.run.announce import announce
from perpetuum.run.announce.channels import read_channels
from perpetuum.run.announce.heartbeat import Beat, heartbeat_problems
from perpetuum.timers.installation import Installation, write_installation
from perpetuum.timers.jobs import REPORT, plan_jobs
from tests.desk.rig import ASK, Receiver, append, notify, now

PING = "/ping/secret-token?status=up"


def configure(project, **settings):
    project.home.settings_path.write_text(json.dumps({"timezone": "UTC", **settings}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "line"), [("env", "not a pair"), ("activation.yaml", "max_concurrent_runs: [")]
)
def test_a_bad_line_that_stops_a_run_is_notified(project, words, receiver, file, line):
    notify(project.home, receiver.url)
    edit_schedule(project, cron=["* * * * *"])
    update_state(project, handled_until=now() - timedelta(minutes=1))
    assert announce(project) == []
    append(project.home.path / file, f"{line}\n")
    words("activate", "shop", status=1)
    [message] = receiver.messages
    assert message.startswith("shop needs help") and str(project.home.path / file) in message


@pytest.mark.slow
def test_a_bad_line_in_env_needs_no_earlier_settings(project, receiver):
    notify(project.home, receiver.url)
    project.home.env_path.write_text("not a pair\n")
    desk.ask(project, ASK)
    assert announce(project) == [] and len(receiver.messages) == 1


@pytest.mark.parametrize("harm", [lambda path: path.write_bytes(b"\xff ["), lambda path: path.unlink()])
def test_the_last_settings_are_private_and_hold_no_key(project, harm):
    home, kept = project.home, project.home.path / "channels.json"
    notify(home, url := "json://127.0.0.1:1/secret")
    home.env_path.write_text("HTTPS_PROXY=http://127.0.0.1:1\nANTHROPIC_API_KEY=sk-1\n")
    announce(project)
    assert kept.stat().st_mode & 0o777 == 0o600 and "sk-1" not in kept.read_text()
    harm(home.settings_path), harm(home.env_path)
    announce(project)
    channels = read_channels(home)
    assert (channels.notify, channels.environment) == ((url,), {"HTTPS_PROXY": "http://127.0.0.1:1"})
    notify(home)
    announce(project)
    assert not kept.exists()


@pytest.mark.parametrize("text", ["notfy: [json://127.0.0.1:1/secret]\n", "", None])
def test_only_a_person_who_says_so_stops_notifications(project, words, text):
    home = project.home
    notify(home, url := "json://127.0.0.1:1/secret")
    announce(project)
    home.settings_path.unlink() if text is None else home.settings_path.write_text(text)
    home.create()
    announce(project)
    assert read_channels(home).notify == (url,) and "lost its `notify`" in str(words.json("pending"))
    home.settings_path.write_text("notify:\n# - json://127.0.0.1:1/secret\n")
    assert read_channels(home).notify == () and words.json("pending") == []


@pytest.mark.slow
def test_the_timers_report_calls_the_heartbeat_once_a_day_and_one_by_hand_never(project, words, receiver):
    edit_schedule(project, paused=True)
    configure(project, heartbeat=receiver.heartbeat)
    words("report")
    assert receiver.calls == []
    words("report", "--scheduled"), words("report", "--scheduled")
    assert receiver.calls == [PING] and words.json("pending") == []


@pytest.mark.slow
def test_the_heartbeat_outlives_a_disabled_report(project, words, receiver):
    configure(project, report={"enabled": False})
    assert REPORT not in plan_jobs(project.home).jobs
    configure(project, report={"enabled": False}, heartbeat=receiver.heartbeat)
    assert REPORT in plan_jobs(project.home).jobs
    words("report", "--scheduled")
    assert receiver.calls == [PING] and not (project.reports_folder / "latest.md").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("status", "why"), [(404, "status 404"), (None, "no answer within 2 s")])
def test_a_failed_heartbeat_only_warns_and_keeps_its_url_secret(
    project, words, receiver, monkeypatch, status, why
):
    monkeypatch.setattr("perpetuum.notify.TIMEOUT_SECONDS", 15 if status else 2)
    receiver.status = status
    configure(project, report={"enabled": False}, heartbeat=receiver.heartbeat)
    words("report", "--scheduled")
    warned, [need], [problem] = words.err, words.json("pending"), heartbeat_problems(project.home, test=False)
    assert need["kind"] == "notification"
    assert all(
        why in text and "secret-token" not in text for text in (warned, need["title"], problem.problem)
    )
    configure(project)
    assert words.json("pending") == []


@pytest.mark.slow
def test_the_heartbeat_stays_away_while_notifications_fail(project, words, receiver):
    with Receiver() as failing:
        failing.status = 500
        configure(project, report={"enabled": False}, heartbeat=receiver.heartbeat, notify=[failing.url])
        desk.ask(project, ASK)
        words("report", "--scheduled")
    assert receiver.calls == [] and "The heartbeat was left out" in words.err


@pytest.mark.parametrize(
    ("kind", "notifies", "reported", "calls"),
    [
        (Need.QUESTION, False, False, True),
        (Need.ESCALATION, False, True, False),
        (Need.ESCALATION, True, False, True),
        (Need.TIMER, True, True, True),
        (Need.TIMER, True, False, False),
        (Need.UNREADABLE, False, True, False),
        (Need.NOTIFICATION, True, True, False),
    ],
)
def test_the_heartbeat_stays_away_for_a_fault_that_nothing_else_tells(kind, notifies, reported, calls):
    needs = [Pending(None, Need.NOTIFICATION, "heartbeat", "Its own"), Pending("shop", kind, "", "A fault")]
    assert (untold(needs, notifies=notifies, reported=reported) is None) == calls


def test_only_a_failed_call_is_tried_again_on_its_day_and_not_at_once():
    day, at, later = date(2027, 1, 4), now(), now() + timedelta(hours=2)
    assert not Beat("", day, "", at).is_owed(day, later) and Beat("", day, "", at).is_owed(date.max, at)
    assert not Beat("", day, "failed", at).is_owed(day, at) and Beat("", day, "failed", at).is_owed(
        day, later
    )


@pytest.mark.parametrize(
    ("program", "why"), [(None, "is gone"), ("/usr/bin/false", "no longer has perpetuum")]
)
def test_status_promises_no_run_once_the_timers_python_has_moved(project, tmp_path, program, why):
    write_installation(project.home, Installation(str(project.home.path), sys.executable, "/usr/bin"))
    assert project_status(project, now()).next_run
    (python := tmp_path / "python").symlink_to(program or "/moved/python")
    write_installation(project.home, Installation(str(project.home.path), str(python), "/usr/bin"))
    status = project_status(project, now())
    assert (status.state, status.next_run) == ("broken", None)
    assert f"{python}, which {why}; `perpetuum install-units`" in status.reason


def test_a_heartbeat_that_is_no_url_is_named_and_stops_nothing(project, words):
    configure(project, heartbeat="hc-ping.com/secret-token")
    [need] = words.json("pending")
    assert (
        need["kind"] == "setting" and "`heartbeat`" in need["title"] and "secret-token" not in need["title"]
    )
