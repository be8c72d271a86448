"""Why a run does or does not start. No client is on PATH, so a run that starts is blocked at once."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from perpetuum import cli
from perpetuum.agents.processes import identify
from perpetuum.files import locked, write_atomic
from perpetuum.harness.runtime.records import KEPT_RUNS, AgentRecord, ProcessId, RunRecord, run_ids, write_run
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import read_events, read_state, update_state
from perpetuum.harness.runtime.usage import Tokens, hold_client, read_limits, spend
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.harness.stories.claim import read_claims
from perpetuum.harness.stories.lifecycle import claim_story
from perpetuum.run import gate
from perpetuum.run.fingerprint import fingerprint
from tests.shop import Shop
from tests.support import git, snapshot

pytestmark = pytest.mark.slow

RUN = "R-20270104-020000-000"
HOUR = timedelta(hours=1)


def now():
    return datetime.now(UTC)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    (folder := tmp_path / "programs").mkdir()
    for name in ("tmux", "git"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def shop(repo, programs):
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)}
    yield Shop(repo)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def tick(shop, capsys):
    def tick(status=0, due=True, **schedule):
        if due:
            shop.make_tick_due(**schedule)
        assert cli.run(["activate", "shop"]) == status
        captured = capsys.readouterr()
        return captured.out + captured.err

    return tick


def leave_dead_run(shop, keeper=None):
    id = shop.add_story()
    claim_story(shop.project, id, RUN)
    agent = AgentRecord("executor-1", "executor", "claude", story=id, brief="Use euros.", report="Half done.")
    keeper = keeper or ProcessId(os.getpid(), 1.0)  # a pid that another process has since been given
    record = RunRecord(RUN, now(), "tick", keeper, "", id, folder=str(shop.folder), agents=(agent,))
    write_run(shop.project, record)
    update_state(shop.project, run=RUN)
    edit_schedule(shop.project, paused=True)
    return id


def test_a_spare_firing_changes_nothing(shop, tick):
    edit_schedule(shop.project, crons=["0 3 29 2 *"])
    update_state(shop.project, handled_until=now())
    before = snapshot(shop.home.path)
    assert tick(due=False) == "skipped: no tick is due\n"
    assert snapshot(shop.home.path) == before


def test_a_spare_firing_loads_nothing_heavy(shop):
    edit_schedule(shop.project, crons=["0 3 29 2 *"])
    code = "import sys; from perpetuum import cli; cli.run(['activate', 'shop']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "perpetuum.run.gate" in modules
    assert not {"jinja2", "rich", "croniter", "psutil", "perpetuum.run.keeper.loop"} & set(modules)


def test_a_hundred_ticks_of_a_paused_project_start_nothing_and_are_dropped(shop, tick):
    edit_schedule(shop.project, paused=True)
    for _ in range(100):
        assert tick().startswith("skipped: the project is paused")
    assert not shop.runs and now() - read_state(shop.project).handled_until < timedelta(seconds=59)


@pytest.mark.parametrize(
    ("prepare", "reason", "overridden"),
    [
        (lambda shop: edit_schedule(shop.project, enabled=False), "not enabled", False),
        (lambda shop: shop.project.goal_path.write_text("\n"), "has no goal", False),
        (
            lambda shop: hold_client(shop.home, "claude", now() + HOUR, now()),
            "usage limit holds claude",
            False,
        ),
        (lambda shop: spend(shop.project, now().date(), runs=2), "max_runs_per_day is 2", True),
        (
            lambda shop: spend(shop.project, now().date(), tokens=Tokens(900)),
            "max_tokens_per_day is 900",
            True,
        ),
        (
            lambda shop: update_state(
                shop.project, idle_since=now(), idle_fingerprint=fingerprint(shop.project)
            ),
            "nothing has changed",
            True,
        ),
    ],
)
def test_each_reason_is_one_line_and_a_run_request_overrides_some(shop, tick, prepare, reason, overridden):
    prepare(shop)
    [line] = tick(max_runs_per_day=2, max_tokens_per_day=900).splitlines()
    assert reason in line and reason in read_state(shop.project).last_skip.reason and not shop.runs
    tick(status=int(overridden), force_run=True)
    assert len(shop.runs) == overridden
    assert read_schedule(shop.project).force_run != overridden


@pytest.mark.slow
def test_a_hundred_ticks_after_a_run_that_found_nothing_start_nothing(shop, tick):
    update_state(shop.project, idle_since=now(), idle_fingerprint=fingerprint(shop.project))
    assert all("nothing has changed" in tick() for _ in range(100)) and not shop.runs


def test_a_window_logs_a_reason_once_and_again_after_another(shop, tick):
    for paused in (True, True, True, False, False, True):
        tick(paused=paused, max_runs_per_day=0)
    log = (shop.project.runtime / "run.log").read_text().splitlines()
    assert ["paused" in line for line in log] == [True, False, True]
    assert len([*read_events(shop.project)]) == 3


def test_a_window_files_and_logs_a_standing_problem_once_unless_it_is_resolved(shop, tick):
    shutil.rmtree(shop.folder)
    assert all("is gone" in tick(status=1) for _ in range(3))
    assert (shop.project.runtime / "run.log").read_text().count("is gone") == 1
    assert cli.run(["resolve", "shop", shop.open_items[0].id]) == 0
    assert "is gone" in tick(status=1) and len(shop.open_items) == 1


def test_a_standing_problem_fails_the_unit_only_once(shop, tick, monkeypatch):
    monkeypatch.setenv("TRIGGER_UNIT", "perpetuum-shop.timer")
    shutil.rmtree(shop.folder)
    assert "is gone" in tick(status=1)
    assert tick() == tick() == "" and len(shop.open_items) == 1 and not shop.runs


def test_the_forecast_ends_a_rest_when_a_recheck_is_due_and_keeps_to_the_runs_of_a_day(shop, capsys):
    recheck = (now() + 2 * HOUR).replace(second=0, microsecond=0)
    shop.add_story(status="waiting", waiting_on="external", recheck_at=recheck)
    edit_schedule(shop.project, max_runs_per_day=2, day_starts=f"{recheck - HOUR:%H:%M}")
    update_state(shop.project, idle_since=now(), idle_fingerprint=fingerprint(shop.project))
    assert cli.run(["project", "next", "shop", "--count", "3", "--json"]) == 0
    times = [datetime.fromisoformat(text) - recheck for text in json.loads(capsys.readouterr().out)]
    assert times == [0 * HOUR, HOUR / 60, 23 * HOUR]
    assert cli.run(["project", "next", "shop"]) == 0 and "nothing to do last time" in capsys.readouterr().out
    edit_schedule(shop.project, max_runs_per_day=0)
    assert cli.run(["project", "next", "shop", "--json"]) == 0 and capsys.readouterr().out == "[]\n"


def test_a_tick_starts_nothing_when_stop_by_passes_while_it_is_being_decided(shop, tick, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + 2 * HOUR

    def slow_notifier(*_):
        monkeypatch.setattr("perpetuum.run.activation.datetime", Later)

    monkeypatch.setattr("perpetuum.run.activation.catch_up", slow_notifier)
    assert "had not started by stop_by" in tick(stop_by=f"{now() + HOUR:%H:%M}") and not shop.runs


def test_a_limit_on_a_client_that_the_project_does_not_use_holds_nothing(shop, tick):
    hold_client(shop.home, "codex", now() + HOUR, now())
    assert "starting the Project Supervisor" in tick(status=1)
    shop.set_team(agents={"validator": "codex"})
    assert "usage limit holds codex" in tick()


@pytest.mark.parametrize(
    "change",
    [
        lambda shop: shop.project.goal_path.write_text("Sell more."),
        lambda shop: shop.set_team(max_rounds=2),
        lambda shop: shop.add_story(),
        lambda shop: cli.run(["tell", "shop", "Look at the cart."]),
        lambda shop: git(shop.folder, "commit", "--allow-empty", "-m", "More"),
        lambda shop: update_state(shop.project, idle_since=now() - 7 * HOUR),
        lambda shop: edit_schedule(shop.project, idle_recheck=None),
    ],
    ids=["goal", "team", "story", "input", "commit", "time", "no-recheck"],
)
def test_a_change_wakes_an_idle_project(shop, tick, change):
    update_state(shop.project, idle_since=now(), idle_fingerprint=fingerprint(shop.project))
    change(shop)
    assert "starting the Project Supervisor" in tick(status=1)


def test_a_tick_beyond_catch_up_is_recorded_as_missed(shop, tick):
    late = now() - 2 * HOUR
    edit_schedule(shop.project, crons=[f"{late.minute} {late.hour} * * *"])
    update_state(shop.project, handled_until=now() - 3 * HOUR)
    assert "missed the tick of" in tick(due=False) and not shop.runs
    assert "missed" not in tick(due=False)
    assert [event["count"] for event in read_events(shop.project) if event["event"] == "tick_missed"] == [1]
    edit_schedule(shop.project, catch_up="3h")
    update_state(shop.project, handled_until=now() - 3 * HOUR)
    assert f"tick {late:%H:%M} UTC: starting" in tick(status=1, due=False)


def test_a_limit_with_no_reset_time_holds_for_an_hour_and_shortens_no_other(shop):
    moment = now()
    assert hold_client(shop.home, "claude", None, moment) == moment + HOUR
    hold_client(shop.home, "claude", moment + 72 * HOUR, moment)
    hold_client(shop.home, "claude", None, moment)
    assert read_limits(shop.home, moment + 71 * HOUR) == {"claude": moment + 72 * HOUR}


def test_a_missing_client_is_one_escalation_and_then_a_back_off(shop, tick):
    for _ in range(3):
        tick(status=1)
    [item] = shop.open_items
    assert "Claude Code" in item.ask.background and item.count == 3
    assert [run.outcome for run in shop.runs] == [Outcome.BLOCKED] * 3
    assert "backing off" in tick()
    assert cli.run(["resolve", "shop", item.id]) == 0
    assert "starting the Project Supervisor" in tick(status=1)


def test_the_back_off_doubles_up_to_six_hours():
    minutes = [wait and wait.total_seconds() / 60 for wait in map(gate.backoff, (2, 3, 4, 7, 8, 5000))]
    assert minutes == [None, 15, 30, 240, 360, 360]


@pytest.mark.parametrize(
    ("file", "text"), [("schedule.yaml", "cron: [61 * * * *]"), ("team.md", "---\nchecks: [\n---\n")]
)
def test_a_broken_file_is_escalated_once_and_left_as_it_is(shop, tick, file, text):
    shop.make_tick_due(force_run=True)
    good = (path := shop.project.folder / file).read_text()
    path.write_text(text)
    for _ in range(2):
        update_state(shop.project, handled_until=now() - timedelta(minutes=1))
        assert file in tick(status=1, due=False)
    assert [file in item.ask.background for item in shop.open_items] == [True] and path.read_text() == text
    path.write_text(good)
    assert "has recovered" in tick(status=1)


def test_a_project_folder_that_is_gone_is_escalated(shop, tick):
    shutil.rmtree(shop.folder)
    assert "is gone" in tick(status=1)
    assert [item.key for item in shop.open_items] == ["folder"] and not shop.runs


def test_cc_use_is_refused_until_it_is_installed_with_full_permissions(shop, tick):
    shop.set_team(delegate="cc-use")
    assert "needs `permissions: full`" in tick(status=1)
    shop.set_team(delegate="cc-use", permissions="full")
    assert "cc-use skill is not installed for Claude Code" in tick(status=1) and not shop.runs
    write_atomic(Path.home() / ".claude/skills/cc-use/SKILL.md", "")
    assert "starting the Project Supervisor" in tick(status=1)


def test_ticks_while_the_lock_is_held_start_nothing(shop, tick):
    leave_dead_run(shop)
    with locked(shop.project.runtime / "run.lock"):
        assert {tick() for _ in range(20)} == {"skipped: a run is alive\n"}
    assert read_claims(shop.project)


def test_a_stop_withdraws_a_run_that_was_requested_and_has_not_started(shop, tick):
    edit_schedule(shop.project, crons=["0 3 29 2 *"], force_run=True)
    assert cli.run(["project", "stop", "shop"]) == 0
    assert "no tick is due" in tick(due=False) and not shop.runs


def test_a_stop_works_without_a_standard_input_whose_descriptor_the_lock_then_gets(shop):
    subprocess.run(["/bin/sh", "-c", '"$0" -m perpetuum project stop shop <&-', sys.executable], check=True)


def test_a_living_keeper_is_left_alone_even_without_its_lock(shop, tick):
    leave_dead_run(shop, identify(os.getpid()))
    assert "skipped: a run is" in tick()
    assert read_claims(shop.project)


def test_a_dead_keepers_story_is_handed_over_and_not_left_done(shop, tick):
    id = leave_dead_run(shop)
    path = shop.story(id).path
    path.write_text(path.read_text().replace("status: in_progress", "status: done"))
    (shop.folder / "half.py").touch()
    assert "run ended, interrupted" in tick()
    story = shop.story(id)
    assert story.status == "in_progress" and read_claims(shop.project) == []
    assert all(text in story.body for text in ("Use euros.", "Half done.", "?? half.py", "was undone"))


def test_without_tmux_nothing_is_removed_and_the_third_probe_escalates(shop, tick, programs):
    leave_dead_run(shop)
    (programs / "tmux").unlink()
    for escalations in (0, 0, 1, 1):
        assert "tmux is not on PATH" in tick(status=1)
        assert len(shop.open_items) == escalations
    assert read_claims(shop.project) and read_state(shop.project).run == RUN


def test_old_run_folders_are_removed_and_foreign_ones_are_not(shop, tick):
    old = RunRecord(RUN, now(), "tick", ProcessId(1, 1), "", outcome=Outcome.IDLE)
    for number in range(KEPT_RUNS + 5):
        write_run(shop.project, replace(old, id=f"R-20200101-000000-{number:03}"))
    (foreign := shop.project.runtime / "runs" / "20260814-earlier-tool").mkdir()
    tick(status=1)
    assert len(run_ids(shop.project)) == KEPT_RUNS and foreign.exists()


@pytest.mark.parametrize("words", [["activate"], ["project", "run"], ["project", "stop"], ["attach"]])
def test_an_unknown_project_is_named(shop, capsys, words):
    assert cli.run([*words, "shoe"]) == 2
    assert capsys.readouterr().err == "perpetuum: There is no project 'shoe'. The projects are: shop.\n"


def test_a_person_cannot_give_an_agents_command(shop, capsys):
    assert cli.run(["story", "accept", "shop", shop.add_story(), "--evidence", "fine"]) == 2
    assert "story update" in capsys.readouterr().err
