"""`max_concurrent_runs`. No client is on PATH, so a run that starts is blocked at once."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum import cli
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.health.status import project_status
from perpetuum.run import slots
from perpetuum.run.slots import Waiter
from perpetuum.stored import write_stored
from perpetuum.timers.jobs import POLL, plan_jobs
from tests.shop import Shop
from tests.support import new_repository, wait_for


@pytest.fixture
def shops(repo, tmp_path, monkeypatch):
    (folder := tmp_path / "programs").mkdir()
    for name in ("tmux", "git"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    found = [Shop(repo, id=id) for id in "abcd"]
    found[0].home.settings_path.write_text("max_concurrent_runs: 1\n")
    return found


@pytest.fixture
def running(shops):
    """The first project holds the only slot, until this is closed."""
    with ExitStack() as stack:
        assert stack.enter_context(slots.slot(shops[0].project, Waiter("a")))
        yield stack


def tick(shop):
    shop.make_tick_due()
    return cli.run(["activate", shop.project.id])


def line(shop):
    return "".join(waiter.project for waiter in slots.read_line(shop.home))


@pytest.mark.slow
def test_deferred_runs_start_in_their_order_with_no_further_tick(shops, running):
    a, b, c, d = shops
    edit_schedule(b.project, force_run=True)
    assert [tick(shop) for shop in (d, b, c, d, d)] == [0] * 5 and line(a) == "dbc"
    assert (d.project.runtime / "run.log").read_text().count("deferred") == 1
    status = project_status(b.project, datetime.now(UTC))
    assert (status.state, status.next_run) == ("deferred", None) and "number 2" in status.reason
    edit_schedule(c.project, crons=["0 3 29 2 *"])
    running.close()
    tick(a)  # It finds the slot free, but has had its turn.
    wait_for(lambda: all(shop.runs and shop.runs[0].outcome for shop in shops) and not line(a), 60)
    runs = [shop.runs[0] for shop in (d, b, c, a)]
    times = [moment for run in runs for moment in (run.started_at, run.ended_at)]
    assert times == sorted(times) and runs[1].trigger == "run requested"
    assert not read_schedule(b.project).force_run


@pytest.mark.slow
def test_the_poll_moves_a_line_that_a_killed_keeper_or_a_reboot_left_standing(shops, running):
    a, b, c, _ = shops
    edit_schedule(b.project, force_run=True, crons=["0 3 29 2 *"])
    assert tick(b) == tick(c) == cli.run(["poll"]) == 0
    assert line(a) == "bc" and POLL in plan_jobs(a.home).jobs
    running.close()  # The lock ends, and nobody is called.
    assert cli.run(["poll"]) == 0
    wait_for(lambda: all(shop.runs and shop.runs[0].outcome for shop in (b, c)), 60)
    assert b.runs[0].trigger == "run requested" and b.runs[0].ended_at < c.runs[0].started_at
    assert cli.run(["poll"]) == 0 and POLL not in plan_jobs(a.home).jobs


def test_a_deferred_project_is_not_told_that_its_ticks_are_skipped(shops, running, capsys):
    assert tick(shops[1]) == 0 and capsys.readouterr()
    assert cli.run(["project", "next", "b"]) == 0
    said = capsys.readouterr()
    assert "skipped" not in said.out and said.err.endswith("a run waits for a slot, as number 1 in line.\n")
    assert "No tick" not in said.err


@pytest.mark.parametrize("words", [["project", "pause", "b"], ["project", "stop", "b"], ["stop"]])
def test_a_waiting_tick_can_be_withdrawn(shops, running, words):
    assert tick(shops[1]) == 0 and line(shops[1]) == "b"
    assert cli.run(words) == 0 and not line(shops[1])


def test_a_waiting_tick_gives_up_its_place_to_a_hold_or_to_stop_by(shops, running, capsys):
    _, b, c, _ = shops
    now = datetime.now(UTC)
    write_stored(b.home.path / "line.json", [Waiter(id, now - timedelta(hours=2)) for id in "bc"])
    edit_schedule(b.project, max_runs_per_day=0)
    edit_schedule(c.project, stop_by=f"{now - timedelta(hours=1):%H:%M}", crons=["0 3 29 2 *"])
    update_state(c.project, handled_until=now)
    assert tick(b) == cli.run(["activate", "c"]) == 0 and not line(b)
    assert "had not started by stop_by" in capsys.readouterr().out


def test_a_project_that_does_not_answer_its_call_keeps_its_place_and_blocks_nobody(shops):
    long_ago = datetime.now(UTC) - timedelta(minutes=1)
    write_stored(shops[0].home.path / "line.json", [Waiter("b", called_at=long_ago)])
    with slots.slot(shops[2].project, Waiter("c")) as taken:
        assert taken and line(shops[0]) == "b"


@pytest.mark.slow
def test_a_run_in_the_foreground_waits_there_for_its_turn(shops, running):
    b = shops[1]
    command = [sys.executable, "-m", "perpetuum", "project", "run", "b", "--foreground"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as waiting:
        assert waiting.stdout.readline().startswith("deferred") and not b.runs
        running.close()
        assert "run requested: starting" in waiting.stdout.read()
    assert len(b.runs) == 1 and not line(b)


@pytest.mark.slow
def test_two_projects_in_one_checkout_take_turns_and_neither_loses_its_run(shops, repo, tmp_path, capsys):
    a, b, c, _ = shops
    a.home.settings_path.write_text("")
    (repo / "site").mkdir()
    inner, apart = Shop(repo / "site", id="e"), Shop(new_repository(tmp_path / "apart"), id="f")
    with slots.slot(a.project, Waiter.of(a.project)) as taken:
        assert taken and tick(b) == tick(inner) == 0 and line(a) == "be"
        assert f"deferred: a works in {repo} too" in capsys.readouterr().out
        c.set_team(workspace="merge")
        for shop in (apart, c):
            tick(shop)
            assert shop.runs, "it shares no checkout, and so waits for nobody"
        assert not b.runs and not inner.runs
    slots.call_next(a.home)
    wait_for(lambda: all(shop.runs and shop.runs[0].outcome for shop in (b, inner)), 60)
    assert b.runs[0].ended_at < inner.runs[0].started_at
