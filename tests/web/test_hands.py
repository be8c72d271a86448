"""In real Chromium: editing beside others, lost and slow replies, second taps, and long boards."""

from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from perpetuum.commands.stories import update_story
from perpetuum.harness.desk.actions import escalate, open_items, unabsorbed
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.harness.stories.store import add_story, load_backlog, load_story
from tests.support import wait_for
from tests.web import sample
from tests.web.rig import PHONE, replying

pytestmark = pytest.mark.sandbox
BODY = "# Acceptance criteria\n\n- One row each.\n\n# Evidence\n\nNone yet."
SCRIPT = "cd ui\nnpm test"


def save(page):
    page.get_by_role("button", name="Save", exact=True).first.click()


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_an_edit_is_merged_with_a_runs_and_only_the_overlap_is_asked_about(visit, board, shop):
    add_story(shop, id="S-2", title="Keep a ledger", summary="")
    update_story(shop, "S-1", body=BODY, labels=["a, b"], checks=[SCRIPT], status="in_progress")
    sample.record_run(shop, load_story(shop, "S-1"), live=True)
    page = visit(board, "/projects/shop/stories/S-1/edit")
    page.get_by_label("Body").fill(BODY.replace("One row each.", "One row each, sorted.\n- With VAT."))
    page.get_by_label("Labels").fill(page.get_by_label("Labels").input_value() + ", mine")
    page.get_by_label("Summary").fill("My summary.")
    page.get_by_role("textbox", name="Checks").press("Enter")
    page.keyboard.type("make mine")
    offered = page.locator("#stories option").get_attribute("value")
    assert "Keep a ledger" in offered
    page.get_by_role("combobox", name="Depends on").fill(offered)

    theirs = {"labels": ["a, b", "theirs"], "checks": [SCRIPT, "make theirs"], "summary": "Their summary."}
    update_story(shop, "S-1", body=BODY.replace("None yet.", "All green."), title="Retitled", **theirs)
    expect(page.get_by_label("Title")).to_have_value("Retitled")
    expect(page.locator("#saved")).to_contain_text("make theirs")
    save(page)
    expect(page.locator(".overlaps pre")).to_have_text(["My summary.", "Their summary."])
    page.get_by_label("Keep both").check()
    page.get_by_label("Status").select_option("candidate")
    asked = replying(page, "dismiss", lambda: save(page))
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert "ends them" in asked and load_story(shop, "S-1").status == "in_progress"
    page.get_by_label("Status").select_option("in_progress")
    save(page)

    expect(page.locator("#text")).to_contain_text("With VAT.")
    story = load_story(shop, "S-1")
    assert story.body.endswith("- One row each, sorted.\n- With VAT.\n\n# Evidence\n\nAll green.")
    assert (story.labels, story.checks) == (("a, b", "mine", "theirs"), (SCRIPT, "make mine", "make theirs"))
    assert (story.summary, story.depends_on) == ("Their summary.\nMy summary.", ("S-2",))


def test_schedule_goal_and_team_are_edited_beside_an_editor_in_chinese(visit, board, shop):
    def saved(name):
        page.get_by_role("button", name="保存").first.click()
        expect(page.locator("#toast")).to_contain_text(name)

    page = visit(board, "/projects/shop/schedule", locale="zh-CN")
    page.locator("[name=when]").fill("every day at 4:00")
    page.get_by_label("每日最多运行次数").fill("3")
    edit_schedule(shop, timezone="Asia/Tokyo")
    expect(page.get_by_label("时区")).to_have_value("Asia/Tokyo")
    expect(page.locator("#preview")).to_contain_text("04:00 (Asia/Tokyo)")
    saved("已保存")
    expect(page.locator("[name=when]")).to_have_value("0 4 * * *")
    assert (read_schedule(shop).timezone.key, read_schedule(shop).max_runs_per_day) == ("Asia/Tokyo", 3)

    page.get_by_role("link", name="目标").click()
    page.get_by_label("goal.md").fill(f"{sample.GOAL}- 不要改支付。\n")
    shop.goal_path.write_text(sample.GOAL.replace("two owners", "three owners"))
    saved("goal.md")
    expect(page.get_by_label("goal.md")).to_have_value(
        f"{sample.GOAL}- 不要改支付。\n".replace("two", "three")
    )

    page.get_by_role("link", name="团队").click()
    page.get_by_role("button", name="添加检查").click()
    page.keyboard.type("ruff check")
    page.get_by_role("button", name="移除").first.click()
    page.get_by_label("工作区").select_option("branch")
    page.get_by_label("监督方式").select_option("lean")
    saved("team.md")
    assert (shop.team().checks, shop.team().workspace) == (("ruff check",), "branch")
    assert (shop.team().prepare, shop.team().supervision) == (None, "lean")
    page.get_by_label("没有这类命令时").select_option("nothing")
    saved("team.md")
    wait_for(lambda: shop.team().prepare == ())
    shop.team_path.write_text("---\nchecks: [a, b]\nprepare: [npm ci, make]\ncopy: .env, .npmrc\n---\n")
    expect(page.locator("[name=checks] textarea").last).to_have_value("b")
    page.locator("[name=prepare] textarea").last.fill("make all")
    page.locator("[name=copy] textarea").last.fill(".yarnrc")
    saved("team.md")
    wait_for(lambda: (shop.team().prepare, shop.team().copy) == (("npm ci", "make all"), (".env", ".yarnrc")))


def test_a_lost_reply_and_a_second_try_make_one_story_and_one_instruction(visit, board, shop):
    def twice(name):
        page.get_by_role("button", name=name).click()
        expect(page.get_by_role("alert")).to_contain_text("Try again")
        wait_for(lambda: is_sent_by(page.get_by_role("button", name=name)))

    def is_sent_by(button):
        """The failure redraws the page, which takes no click on a button that has just moved."""
        with suppress(PlaywrightTimeout):
            with page.expect_request(lambda request: request.method == "POST", timeout=10_000):
                button.click()
            return True
        return False

    def lose_the_first_reply(route):
        if route.request.method != "POST" or route.request.url in lost:
            return route.continue_()
        lost.add(route.request.url)
        route.fetch()
        return route.abort()

    page, lost = visit(board, "/projects/shop/new-story"), set()
    page.route("**/{stories,inbox}", lose_the_first_reply)
    page.get_by_label("Title").fill("Once")
    page.get_by_label("Summary").fill("Only.")
    twice("Create")
    expect(page.get_by_role("link", name="Once")).to_be_focused()
    page.get_by_role("link", name="Inbox").click()
    page.get_by_label("Tell the team").fill("Once.")
    twice("Send")
    expect(page.get_by_label("Tell the team")).to_have_value("")
    assert len(load_backlog(shop).stories) == 2 and len(unabsorbed(shop)) == 1


def test_a_second_tap_hits_nothing_else_and_a_slow_reply_leaves_no_card(visit, board, home, shop, tmp_path):
    other, held = sample.new_project(home, tmp_path / "zoo", "zoo"), []
    for project in (shop, other):
        escalate(project, sample.FAULT)
    page = visit(board)
    page.route("**/shop/escalations/*", lambda route: held.append((route, route.fetch())))
    page.get_by_role("textbox").first.fill("Freed it.")
    spot = middle(page.get_by_role("button", name="Resolve").first)
    page.mouse.click(*spot)
    expect(page.locator("#needs .count")).to_have_text("2")  # The page has heard of it before the reply.
    held[0][0].fulfill(response=held[0][1])
    expect(page.locator(".settled")).to_be_visible()
    page.mouse.click(*spot)
    # In the very moment when the next card arrives there, however slow this machine is.
    page.evaluate(
        """([x, y]) => new Promise((done) => new MutationObserver(() => {
        if (!document.querySelector('.settled, .leaving')) done(document.elementFromPoint(x, y).click());
    }).observe(document.getElementById('needs'), { childList: true }))""",
        spot,
    )
    expect(page.locator("#needs article")).to_be_focused()
    expect(page.locator(".gone, [aria-disabled]")).to_have_count(0)
    assert len(open_items(other)) == 1 and not open_items(shop)

    edit_schedule(shop, paused=True)
    page.goto(board.url("/projects/shop/"))
    spot = middle(page.get_by_role("button", name="Resume"))
    # The second click comes in the very moment when the buttons change.
    page.evaluate(
        """([x, y]) => new MutationObserver((_, observer) => {
        observer.disconnect();
        document.elementFromPoint(x, y).click();
        window.sentAgain = Boolean(document.querySelector('[aria-busy]'));
    }).observe(document.querySelector('.switches'), { childList: true })""",
        spot,
    )
    page.mouse.click(*spot)
    expect(page.get_by_role("button", name="Pause")).to_be_focused()
    assert page.evaluate("window.sentAgain") is False and not read_schedule(shop).force_run
    assert middle(page.get_by_role("button", name="Pause")) == spot and read_schedule(shop).active


def test_a_long_board_keeps_its_headings_its_place_and_done_within_reach(visit, board, shop):
    for number in range(300):
        status = ("ready", "candidate", "done")[number % 3]
        text = f"---\ntitle: Job {number}\nstatus: {status}\n---\n"
        (shop.stories_folder / f"S-n{number:03}.md").write_text(text)
    page = visit(board, "/projects/shop/")
    page.get_by_role("searchbox").fill("job")
    expect(page.locator("#card-S-1")).to_have_count(0)
    page.locator("#card-S-n150 .more").click()
    top = page.evaluate("scrollY")
    page.get_by_role("button", name="Cancelled").click()
    expect(page.locator("#column-cancelled #title-S-n150")).to_be_focused()
    expect(page.locator("#title-S-n153")).to_be_in_viewport()
    expect(page.locator("#column-ready h2")).to_be_in_viewport()
    assert top > 2000

    page.locator("#title-S-n153").click()
    page.get_by_role("link", name="Stories").click()
    expect(page.locator("#title-S-n153")).to_be_focused()
    expect(page.locator("#title-S-n153")).to_be_in_viewport()
    expect(page.get_by_role("searchbox")).to_have_value("job")

    phone = visit(board, "/projects/shop/", **PHONE)
    assert phone.locator("#column-done").bounding_box()["y"] < 1500
    phone.locator("#column-ready").get_by_text("Show all 100").tap()
    phone.locator("#title-S-n153").scroll_into_view_if_needed()
    phone.locator("#jumps").get_by_text("Done").tap()
    expect(phone.locator("#column-done .card").first).to_be_in_viewport()
