"""In real Chromium: an open page shows what is so, and follows the files as that changes."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from perpetuum.commands.stories import update_story
from perpetuum.harness.desk.actions import ask, unabsorbed
from perpetuum.harness.runtime.records import CheckRecord, write_run
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.harness.stories.record import StoryResult, change_record
from perpetuum.harness.stories.store import add_story, change_story
from perpetuum.harness.stories.story import Status
from perpetuum.run.fingerprint import fingerprint
from perpetuum.run.slots import Waiter
from perpetuum.stored import write_stored
from tests.delivery.driver import DECISION, DeliveryDriver
from tests.web import sample
from tests.web.rig import PHONE
from tests.web.screenshots import serving_as_if_installed

pytestmark = pytest.mark.sandbox
ZONE = "Pacific/Kiritimati"


def test_the_next_run_is_the_one_that_will_start_and_run_now_names_its_obstacle(visit, board, home, shop):
    page = visit(board, "/projects/shop/schedule", timezone_id="America/Chicago")
    head, ticks = page.locator("#head"), page.locator("#preview li")
    expect(page.locator("#timers")).to_contain_text("install-units")
    expect(head).to_contain_text("no run is coming")

    now = datetime.now(UTC)
    edit_schedule(shop, crons=["0 * * * *"], timezone=ZONE, idle_recheck="30h")
    update_state(shop, idle_since=now, idle_fingerprint=fingerprint(shop))
    [tick] = read_schedule(shop).next_runs(now + timedelta(hours=30), 1)
    with serving_as_if_installed(home) as installed:
        page.goto(installed.url(f"/projects/shop/schedule?token={installed.token}"))
        expect(ticks.first).to_contain_text("nothing to do last time")
        expect(ticks.filter(has_text="Next run").locator("time")).to_have_attribute(
            "datetime", tick.isoformat()
        )
        expect(head).to_contain_text(f"{tick:%H:%M}")
        edit_schedule(shop, max_runs_per_day=0)
        expect(ticks.filter(has_text="Skipped")).to_have_count(6)
        expect(head).to_contain_text("no run is coming")
        write_stored(home.path / "line.json", [Waiter("shop")])
        edit_schedule(shop, max_runs_per_day=None, idle_recheck=None)
        expect(head).to_contain_text("next run in its turn")
        expect(ticks.filter(has_text="Skipped")).to_have_count(0)

        page.get_by_role("button", name="Cancel run").click()
        expect(head).not_to_contain_text("next run in its turn")
        shop.config().path.rmdir()
        page.get_by_role("button", name="Run now").click()
        expect(page.locator("#toast")).to_contain_text("is gone")
        assert not read_schedule(shop).force_run

        spend(shop, now.astimezone(ZoneInfo(ZONE)).date(), tokens=Tokens(77_000))
        shop.schedule_path.write_text(f"timezone: {ZONE}\ncron: soon\n")
        expect(page.locator("[name=when]")).to_have_value("soon")
        page.locator("[name=when]").fill("every day at noon")
        expect(page.locator("#preview")).to_contain_text(f"Every day at 12:00 ({ZONE})")
        expect(page.locator("#limits")).to_contain_text("77k")
        page.close()


def test_trouble_comes_first_and_a_done_story_owns_up_on_a_phone(visit, board, home, shop, tmp_path):
    failed, nameless = (sample.new_project(home, tmp_path / id, id, id) for id in ("x-failed", "z-nameless"))
    home.settings_path.write_text("timezone: Etc/GMT+12\n")
    edit_schedule(failed, timezone=ZONE)
    ask(nameless, sample.QUESTION, options=["By bank transfer"])
    page = visit(board, **PHONE)
    rows = page.locator("#projects tbody b")
    expect(rows).to_have_text(["z-nameless", "Shop", "x-failed"])
    record = sample.record_run(failed, add_story(failed, title="Tried", summary=""))
    write_run(failed, replace(record, outcome=Outcome.FAILED, summary="tmux went away"))
    nameless.config_path.unlink()
    expect(rows).to_have_text(["z-nameless", "x-failed", "Shop"])
    expect(page.locator("#failure-x-failed")).to_contain_text("tmux went away")
    expect(page.locator("#charts")).to_contain_text("213k")
    page.get_by_role("button", name="By bank transfer").tap()
    page.get_by_role("button", name="Answer").tap()
    expect(page.locator("#toast")).to_contain_text("Q-")
    assert [item.reply for item in unabsorbed(nameless)] == ["By bank transfer"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]

    add_story(shop, id="S-2", title="Keep a ledger", summary="")
    update_story(shop, "S-1", checks=["pytest -q", "make late"], body="Do this after S-2.")
    page.goto(board.url("/projects/shop/stories/S-1"))
    expect(page.locator(".notice", has_text="S-2")).to_contain_text("depends")
    green, red = (CheckRecord("pytest -q", passed, "", "") for passed in (True, False))
    change_record(
        shop, "S-1", results=(StoryResult("checked", branch="main", checks=(green,), flaky=(red,)),)
    )
    change_story(shop, "S-1", lambda story: replace(story, status=Status.DONE, verdict="checked"))
    expect(page.locator("#ran")).to_have_text("pytest -q")
    expect(page.locator("#own-checks div").last).to_have_text("make late did not run")
    expect(page.get_by_text("it changed nothing")).to_be_visible()
    expect(page.get_by_text("failed, and then passed")).to_contain_text("pytest -q")


def test_a_delivery_shows_its_order_its_red_task_and_what_was_given_up(visit, board, home, repo, tmp_path):
    sample.new_project(home, repo)
    check = f"test ! -e broken && ! rm {tmp_path}/once"
    driver = DeliveryDriver(repo).approved(
        {"1": "none", "2": "1", "3": "none", "4": "3", "5": "1, 4"}, check=check
    )
    driver.built("1", {"broken": ""})
    driver("merge", "1", status=1)
    page = visit(board, "/projects/shop/delivery")
    expect(page.locator("#task-5")).to_contain_text("after 1, 4")
    red, healthy = (
        page.locator(id).evaluate("t => getComputedStyle(t).borderColor") for id in ("#task-1", "#task-3")
    )
    hidden = page.evaluate(
        """() => {
        const boxes = [...document.querySelectorAll('foreignObject')].map((task) => task.getBBox());
        const isIn = ({ x, y }, b) => b.x + 1 < x && x < b.x + b.width - 1 && b.y < y && y < b.y + b.height;
        return [...document.querySelectorAll('.graph path')]
            .flatMap((line) => Array.from({ length: 200 }, (_, n) => n * line.getTotalLength() / 200)
                .map((at) => line.getPointAtLength(at)))
            .some((point) => boxes.some((box) => isIn(point, box)));
    }"""
    )
    assert red != healthy and page.locator(".graph path").count() == 4 and not hidden

    driver.built("3")
    (tmp_path / "once").touch()
    driver("merge", "3")
    driver.file("plan.md").write_text(driver.file("plan.md").read_text().partition("### Task 5")[0])
    driver("decide", *DECISION, "--check", "true")
    page.reload()
    expect(page.locator("details.check")).to_contain_text("failed, and then passed")
    expect(page.locator("#known-limits")).to_contain_text("Job 5")
    expect(page.locator("#known-limits")).to_contain_text("true")
