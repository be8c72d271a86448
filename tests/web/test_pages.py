"""What the pages say, and what their writes do to the files."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.actions import escalate, open_items, unabsorbed
from perpetuum.harness.history import add_history
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.claim import read_claims
from perpetuum.harness.stories.lifecycle import claim_story
from perpetuum.harness.stories.store import add_story, load_backlog, load_story
from perpetuum.harness.stories.story import Priority, Status
from perpetuum.web.charts import FinishedStories, tokens_chart
from tests.desk.rig import ASK, type_after
from tests.support import wait_for
from tests.web import sample
from tests.web.rig import words
from tests.web.screenshots import TABS

pytestmark = pytest.mark.slow


def cards(board, query):
    return re.findall('data-story="(.*?)"', board.request(f"/projects/shop/?{query}").text)


def test_a_home_with_no_project_says_how_to_start(board):
    assert "perpetuum setup PATH" in words(board, "/")


def test_the_front_page_holds_what_needs_me_what_runs_and_each_projects_health(board, home, tmp_path):
    sample.fill(home, tmp_path)
    page = words(board, "/")
    needs, _, rest = page.partition("Projects 3")
    assert "Needs you 3" in needs and sample.QUESTION.decision in needs and sample.FAULT.decision in needs
    assert "Handbook Paused" in rest and "Shop Executing" in rest and "Executor working" in rest


def test_the_charts_add_up_each_day_over_all_projects(board, home, shop, tmp_path):
    now, other = datetime.now(UTC), sample.new_project(home, tmp_path / "other", "other")
    for project, back, count in ((shop, 0, 100), (other, 0, 20), (shop, 13, 3), (shop, 14, 9000)):
        day = now - timedelta(days=back)
        spend(project, day.date(), tokens=Tokens(count, unknown=count == 20))
        add_story(project, title="Done", summary="", status=Status.DONE, done_at=day)
    tokens = tokens_chart([shop, other], now)
    assert list(tokens.days.values()) == [3, *[0] * 12, 120] and tokens.is_floor
    finished = FinishedStories(now)
    finished.load(shop)
    finished.load(other)
    assert list(finished.chart().days.values()) == [1, *[0] * 12, 2]
    assert "Stories finished 3 " in words(board, "/")


def test_the_front_page_names_the_newest_finished_stories_and_counts_the_others(board, shop):
    for age in range(8):
        done_at = datetime.now(UTC) - timedelta(hours=age)
        add_story(shop, title=f"Aged {age}", summary="", status=Status.DONE, done_at=done_at)
    page = words(board, "/")
    assert re.findall(r"Aged (\d)", page) == list("012345")
    assert "Finished in the last 24 hours 8 " in page and "and 2 more" in page


@pytest.mark.parametrize("name", ["project.yaml", "schedule.yaml", "team.md", "goal.md", "questions.md"])
def test_a_broken_file_is_named_and_takes_down_no_other_page(board, shop, name):
    (shop.folder / name).write_bytes(b"\xff\xfe broken")
    assert f"{name}: it is not UTF-8" in words(board, "/")
    for tab in [*TABS, "stories/S-1"]:
        assert board.request(f"/projects/shop/{tab}").status == 200, tab


def test_text_that_was_not_taken_as_an_answer_and_a_stray_copy_are_named(board, shop):
    desk.ask(shop, ASK)
    type_after(shop.folder / "questions.md", "> Which currency?", "\n> Euros")
    (shop.folder / "questions 2.md").touch()
    assert "looks like a copy of questions.md" in words(board, "/")
    for page in ("/", "/projects/shop/inbox"):
        assert "was not taken as an answer" in words(board, page)


def test_a_broken_story_is_a_card_that_names_the_cause(board, shop):
    (shop.stories_folder / "S-bad.md").write_text("---\ntitle: Half\n")
    page = words(board, "/projects/shop/")
    assert "S-bad.md its front matter is never closed" in page and "Export orders" in page
    assert "never closed" in words(board, "/")


def test_a_storys_page_shows_evidence_rounds_check_output_and_tokens(board, shop):
    sample.record_run(shop, load_story(shop, "S-1"), output="\x1b[31m3 failed\x1b[0m in 2 s")
    page = words(board, "/projects/shop/stories/S-1")
    for expected in (
        "First draft.",
        "Round 1 Rejected",
        "3 failed in 2 s",
        "The totals match",
        "Tokens 213k",
    ):
        assert expected in page


def test_an_earlier_run_keeps_its_own_last_screens(board, shop):
    earlier = sample.record_run(shop, load_story(shop, "S-1"), screen="the earlier screen")
    sample.record_run(shop, load_story(shop, "S-1"), screen="the newer screen", live=True)
    assert "the earlier screen" in words(board, f"/projects/shop/runs/{earlier.id}")


def test_search_reads_bodies_and_chinese_and_combines_with_filters(board, shop):
    add_story(
        shop, id="S-2", title="导出订单", summary="", body="With VAT.", labels=("税",), priority=Priority.P0
    )
    assert cards(board, "q=vat+WITH") == cards(board, "q=%E8%AE%A2%E5%8D%95") == ["S-2"]
    assert cards(board, "label=%E7%A8%8E") == ["S-2"] and cards(board, "priority=P1") == ["S-1"]
    assert cards(board, "q=vat&priority=P1") == []


def test_the_done_column_starts_with_the_newest_and_can_show_all(board, shop):
    for day in range(1, 21):
        done_at = datetime(2026, 1, day, tzinfo=UTC)
        add_story(shop, id=f"S-d{day}", title="Done", summary="", status=Status.DONE, done_at=done_at)
    assert cards(board, "") == ["S-1", *(f"S-d{day}" for day in range(20, 8, -1))]
    assert len(cards(board, "all=1")) == 21


def test_history_is_newest_first_and_in_pages(board, shop):
    with shop.changing():
        for number in range(32):
            add_history(shop, f"Conclusion {number}", "## Not an entry", datetime.now(UTC))
    assert re.findall(r"Conclusion (\d+)", words(board, "/projects/shop/history"))[:2] == ["31", "30"]
    assert re.findall(r"Conclusion (\d+)", words(board, "/projects/shop/history?skip=30")) == ["1", "0"]


def test_the_newest_report_opens_first(board, shop):
    for day in ("2027-01-01", "2027-01-02", "latest"):
        (shop.reports_folder / f"{day}.md").write_text(f"Facts of {day}")
    assert "Facts of 2027-01-02" in words(board, "/projects/shop/reports")
    assert "Facts of 2027-01-01" in words(board, "/projects/shop/reports/2027-01-01")


def test_a_delivery_shows_its_milestones_and_task_graph(board, shop):
    assert "Delivery" not in words(board, "/projects/shop/")
    sample.deliver(shop.config().path)
    page = words(board, "/projects/shop/delivery")
    for expected in ("1 of 4 merged", "Task 2 · M started", "Task 3 · S ready", "Balances are whole cents"):
        assert expected in page
    assert board.request("/projects/shop/delivery").text.count("<path ") == 5


def test_an_unchanged_page_is_not_rendered_again_until_a_file_changes(board, shop):
    def held_version():
        version = re.search(r'data-version="(\w+)"', board.request("/projects/shop/").text)[1]
        return board.request("/projects/shop/", If_None_Match=f'"{version}"').status == 304 and version

    version, path = wait_for(held_version), load_story(shop, "S-1").path
    path.write_text(path.read_text().replace("Export orders", "Import orders"))
    assert "Import orders" in board.request("/projects/shop/", If_None_Match=f'"{version}"').text


def test_creating_a_story_takes_lists_as_people_type_them(board, shop):
    fields = {
        "title": "New",
        "summary": "S",
        "labels": "bug，ui, ",
        "depends_on": "S-1",
        "checks": "a, b\n\nc",
    }
    assert board.request("/projects/shop/stories", fields).status == 200
    [story] = [story for story in load_backlog(shop).stories if story.title == "New"]
    assert (story.labels, story.depends_on, story.checks) == (("bug", "ui"), ("S-1",), ("a, b", "c"))


def test_a_move_is_refused_in_the_very_words_of_the_command_line(board, home, shop, cli):
    add_story(shop, id="S-2", title="Busy", summary="", status=Status.IN_PROGRESS)
    reply = board.request("/projects/shop/stories/S-1", {"status": "in_progress"})
    refusal = cli.refused("--home", home.path, "story", "update", "shop", "S-1", "--status", "in_progress")
    assert reply.status == 422 and refusal == f"perpetuum: {json.loads(reply.text)['error']}\n"


def test_a_card_that_is_out_of_date_moves_nothing(board, shop):
    reply = board.request("/projects/shop/stories/S-1", {"status": "done", "revision": "older"})
    assert reply.status == 409 and load_story(shop, "S-1").status == "ready"


def test_completing_the_claimed_story_releases_its_claim(board, shop):
    claim_story(shop, "S-1", "R-1")
    board.request("/projects/shop/stories/S-1", {"status": "done"})
    assert load_story(shop, "S-1").verdict == "completed by hand" and read_claims(shop) == []


def test_instructing_and_resolving_reach_the_team(board, shop):
    fault = escalate(shop, sample.FAULT)
    board.request("/projects/shop/inbox", {"text": "先做退款。"})
    board.request(f"/projects/shop/escalations/{fault.id}", {"text": ""})
    assert not open_items(shop) and sorted(item.reply for item in unabsorbed(shop)) == ["", "先做退款。"]
    assert "先做退款。" in words(board, "/projects/shop/inbox")


def test_a_paused_project_refuses_to_run_until_it_is_resumed(board, shop):
    board.request("/projects/shop/pause", {})
    assert read_schedule(shop).paused and "paused" in board.request("/projects/shop/run", {}).text
    board.request("/projects/shop/resume", {})
    assert read_schedule(shop).active


def test_the_preview_reads_plain_words_and_saves_nothing(board, shop):
    before = shop.schedule_path.read_text()
    page = words(board, "/projects/shop/schedule?when=weekdays+at+9am&timezone=asia/shanghai")
    assert "0 9 * * 1-5" in page and "Asia/Shanghai" in page.partition("Next runs")[2].partition("Today")[0]
    assert "not a schedule" in words(board, "/projects/shop/schedule?when=now+and+then")
    assert board.request("/projects/shop/schedule", {"when": "0 0 30 2 *"}).status == 422
    assert shop.schedule_path.read_text() == before


def test_a_broken_cron_line_can_be_mended_from_the_editor(board, shop):
    shop.schedule_path.write_text("timezone: Asia/Tokyo\ncron: soon\n")
    assert (
        board.request("/projects/shop/schedule", {"when": "every 15 minutes", "timezone": ""}).status == 200
    )
    schedule = read_schedule(shop)
    assert (schedule.crons[0].text, schedule.timezone.key) == ("*/15 * * * *", "Asia/Tokyo")
