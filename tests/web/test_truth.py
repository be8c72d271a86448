"""The board says only what is so: of the next run, of trouble, of times, and of a delivery."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urljoin
from zoneinfo import ZoneInfo

import pytest

from perpetuum.commands.stories import update_story
from perpetuum.delivery.overview import TaskState, TaskView
from perpetuum.harness.history import add_history
from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.quota import Quota, note_quota
from perpetuum.harness.runtime.records import AgentRecord, ProcessId, write_run
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import add_run, update_state
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.harness.stories.claim import release_claim
from perpetuum.harness.stories.lifecycle import claim_story
from perpetuum.harness.stories.store import add_story, change_story, load_story
from perpetuum.harness.stories.story import Status
from perpetuum.health.survey import Machine
from perpetuum.run.fingerprint import fingerprint
from perpetuum.run.spending.budgets import Budgets
from perpetuum.timers.installation import capture, write_installation
from perpetuum.web.access import board_token
from perpetuum.web.app import create_app
from perpetuum.web.charts import tokens_chart
from perpetuum.web.task_graph import lay_out
from perpetuum.web.wording import clock
from tests.delivery.driver import DECISION, DeliveryDriver
from tests.web import sample
from tests.web.rig import Reply, words


@pytest.fixture
def installed(home, monkeypatch):
    """The board in this process, as with healthy timers. test_live.py has real ones."""
    monkeypatch.setattr("perpetuum.web.status.survey_machine", lambda _: Machine(()))
    client = create_app(home).test_client()

    class Board:
        def request(self, path):
            response = client.get(path, headers={"Authorization": f"Bearer {board_token(home)}"})
            return Reply(response.status_code, response.headers, response.text)

    return Board()


def test_without_timers_every_page_warns_as_status_does_and_promises_no_run(board, home, shop, cli):
    for installation in (None, replace(capture(home), stopped=True)):
        write_installation(home, installation)
        warning = cli("--home", home.path, "status").stdout.splitlines()[-1].replace("`", "")
        for path in ("/", "/projects/shop/", "/projects/shop/schedule"):
            page = words(board, path).replace(" .", ".")
            assert warning in page and "Nothing waits" not in page and "next run t" not in page, path
        assert page.count("Skipped") == 6


def test_header_front_page_and_schedule_name_one_next_run_and_mark_held_ticks(installed, shop):
    now = datetime.now(UTC)
    edit_schedule(shop, crons=["0 * * * *"], timezone="UTC", idle_recheck="30h")
    assert "Nothing waits for you." in words(installed, "/")
    update_state(shop, idle_since=now, idle_fingerprint=fingerprint(shop))
    [tick] = read_schedule(shop).next_runs(now + timedelta(hours=30), 1)
    page, said = words(installed, "/projects/shop/schedule"), clock(tick, "UTC")
    assert f"next run {said}" in page and f"{said} Next run" in page
    assert re.search("Skipped in .* nothing to do last time", page)
    assert f'title="{tick:%Y-%m-%d %H:%M} UTC"' in installed.request("/").text
    edit_schedule(shop, max_runs_per_day=0)
    page = words(installed, "/projects/shop/schedule")
    assert "no run is coming" in page and page.count("Skipped") == 6 and "Runs today 0 of 0" in page


def test_run_now_names_what_keeps_a_run_from_starting(board, shop):
    shop.config().path.rmdir()
    assert "is gone" in board.request("/projects/shop/run", {}).json["error"]
    shop.team_path.write_text("---\nchecks: [\n---\n")
    assert "team.md" in board.request("/projects/shop/run", {}).json["error"]
    assert not read_schedule(shop).force_run


def test_a_run_whose_keeper_died_is_over_on_every_page(board, shop):
    record = sample.record_run(shop, load_story(shop, "S-1"), screen="its last screen", live=True)
    write_run(shop, replace(record, keeper=ProcessId(record.keeper.pid, 1.0)))
    page = words(board, "/projects/shop/runs")
    assert "Executor ended" in page and "keeper died" in page and "its last screen" in page
    for path in ("/", "/projects/shop/runs", "/projects/shop/stories/S-1"):
        assert "Interrupted" in words(board, path) and "working" not in words(board, path), path


def test_trouble_comes_first_with_its_cause_and_hides_no_other_project(board, home, shop, tmp_path):
    ids = ("a-calm", "x-failed", "y-account", "z-nameless")
    _, failed, account, nameless = (sample.new_project(home, tmp_path / id, id, id) for id in ids)
    record = sample.record_run(failed, add_story(failed, title="Tried", summary=""))
    write_run(failed, replace(record, outcome=Outcome.FAILED, summary="tmux went away"))
    (account.runtime / "usage.json").mkdir(parents=True)
    sample.waiting_question(nameless)
    nameless.config_path.unlink()
    order = re.findall('<tr id="project-(.*?)"', board.request("/").text)
    assert {*order[:3]} == {*ids[1:]} and order[3:] == ["a-calm", "shop"]
    page = words(board, "/")
    assert "x-failed Last run failed" in page and "Failed: tmux went away" in page and "usage.json" in page
    assert sample.QUESTION.decision in page and "project.yaml: it is missing" in page
    for id in ids:
        assert "Inbox" in words(board, f"/projects/{id}/schedule")


def test_times_and_days_are_the_projects_even_while_its_schedule_is_broken(board, home, shop):
    zone, now = "Pacific/Kiritimati", datetime.now(UTC)
    home.settings_path.write_text("timezone: Etc/GMT+12\n")
    shop.schedule_path.write_text(f"timezone: {zone}\ncron: soon\n")
    spend(shop, now.astimezone(ZoneInfo(zone)).date(), tokens=Tokens(77_000))
    assert tokens_chart([shop], now.astimezone(home.settings().timezone)).total == 77_000
    assert "Tokens today 77k" in words(board, "/projects/shop/schedule")
    assert f"Every night at 03:00 ({zone})" in words(board, "/projects/shop/schedule?when=0+3+*+*+*")
    add_history(shop, "Settled", "Seen at 2026-01-01 00:00 UTC", datetime(2026, 1, 1, tzinfo=UTC))
    assert f"Settled · 2026-01-01 14:00 {zone} Seen at 2026-01-01 00:00 UTC" in words(
        board, "/projects/shop/history"
    )
    sample.record_run(shop, load_story(shop, "S-1"))
    for path in ("/", "/projects/shop/runs"):
        assert {*re.findall(r'title="[\d :-]+(.*?)"', board.request(path).text)} == {zone}


def test_quota_and_the_limits_over_all_projects_are_shown(board, home, shop):
    now = datetime.now(UTC)
    assert "Over all projects" not in words(board, "/")
    home.settings_path.write_text("max_cost_per_day: 50\nleave_quota: 30%\n")
    note_quota(home, "claude", [Quota(300, 38, now + timedelta(hours=2))], now)
    page = words(board, "/")
    assert "claude, 5h window 62% left" in page and "$0.00 of $50.00" in page and "for you 30%" in page


def test_cost_is_shown_at_list_prices_beside_its_budget(board, home, shop):
    home.settings_path.write_text("prices: {own: {input: 2, cache_read: 0, cache_write: 0, output: 10}}\n")
    edit_schedule(shop, max_cost_per_day=20)
    agent = AgentRecord("executor-1", "executor", "claude", story="S-1")
    Budgets.leniently(shop).charge("R-1", agent, {"own": Counts(10**6, output=10**5)}, datetime.now(UTC))
    for path, said in (("/", "$3.00"), ("schedule", "$3.00 of $20.00"), ("stories/S-1", "Cost $3.00")):
        page = words(board, urljoin("/projects/shop/", path))
        assert said in page and "A subscriber is not billed this." in page
    home.settings_path.write_text(f"{home.settings_path.read_text()}max_cost_per_day: 50\n")
    Budgets.leniently(shop).charge("R-2", agent, {"unlisted": Counts(10**6)}, datetime.now(UTC))
    for path, said in (
        ("/", "over $3.00 of $50"),
        ("schedule", "over $3.00 of $20"),
        ("stories/S-1", "over $3"),
    ):
        assert said in words(board, urljoin("/projects/shop/", path))


def test_every_run_of_a_project_is_shown_and_can_be_stopped_alone(board, shop):
    add_story(shop, id="S-2", title="Import orders", summary="From CSV.")
    first = sample.record_run(shop, load_story(shop, "S-1"), live=True)
    second = replace(
        first, id=f"{first.id[:-1]}1", story="S-2", story_title="Import orders", phase="checking"
    )
    for slot, run in enumerate((first, second), 1):
        write_run(shop, replace(run, slot=slot))
    add_run(shop, second.id)
    assert re.search("Running now.*Executing.*Export orders.*Checking.*Import orders", words(board, "/"))
    assert len(re.findall(r"<article[^>]* data-live\b", board.request("/projects/shop/").text)) == 2
    assert "Stop 2 runs" in (page := words(board, f"/projects/shop/runs/{first.id}")) and "died" not in page
    assert 'action="/projects/shop/stories/S-2/stop"' in board.request("/projects/shop/runs").text


def test_a_check_that_was_added_during_the_run_is_not_passed_off_as_run(board, shop):
    update_story(shop, "S-1", checks=["pytest -q"])
    live = sample.record_run(shop, load_story(shop, "S-1"), live=True)
    claim_story(shop, "S-1", live.id)
    update_story(shop, "S-1", checks=["pytest -q", "make late"])
    assert "Own checks pytest -q make late added too late" in words(board, "/projects/shop/stories/S-1")
    release_claim(shop, "S-1")
    sample.record_run(
        shop, change_story(shop, "S-1", lambda s: replace(s, status=Status.DONE, verdict="checked"))
    )
    page = words(board, "/projects/shop/stories/S-1")
    assert "Checks that ran pytest -q Own checks pytest -q make late did not run" in page


@pytest.mark.slow
def test_a_delivery_shows_red_tasks_whole_findings_and_all_that_finish_prints(board, home, repo):
    sample.new_project(home, repo)
    driver = DeliveryDriver(repo).approved({"1": "none", "2": "none"})
    driver.built("1", {"broken": ""})
    driver("merge", "1", status=1)
    assert 'class="task failed" id="task-1"' in board.request("/projects/shop/delivery").text
    driver.file("plan.md").write_text(driver.file("plan.md").read_text().partition("### Task 2")[0])
    driver("decide", *DECISION, "--check", "true")
    driver("merge", "1")
    finding = "The total is wrong " + "and wrong again " * 8 + "to the very end."
    driver.object_to("1", f"- cart.txt:1 (major) {finding}\n")
    driver.land(*(move.split()[1] for move in driver.moves))
    driver.accept("1", "final")
    limits = driver("finish").partition("Known limits:")[2].strip().splitlines()
    page = words(board, "/projects/shop/delivery")
    assert finding in page and len(limits) >= 2 and "Checks as approved test ! -e broken" in page
    for limit in limits:
        assert re.sub(r"[\s`]", "", limit) in page.replace(" ", "")


@pytest.mark.parametrize(
    "plan",
    [
        {"1": "", "2": "1", "3": "", "4": "3", "5": "14"},
        {"1": "", "2": "1", "3": "2", "4": "123", "5": "1", "6": "45"},
    ],
)
def test_no_line_of_the_task_graph_passes_behind_a_task(plan):
    graph = lay_out(
        [TaskView(id, id, None, tuple(needs), TaskState.READY, "", None) for id, needs in plan.items()]
    )
    assert len(graph.edges) == len("".join(plan.values()))
    for edge in graph.edges:
        for start, y, end in re.findall(r"(\d+) (\d+) H(\d+)", edge):
            crossed = [node for node in graph.nodes if int(start) < node.x + node.width and node.x < int(end)]
            assert not [node.task.id for node in crossed if node.y <= int(y) <= node.y + node.height], edge
