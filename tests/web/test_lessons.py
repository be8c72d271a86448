"""A Story's log, the lasting rules and agents' notes, in a real browser."""

import pytest
from playwright.sync_api import expect

from perpetuum.commands.stories import cancel_story
from perpetuum.harness.desk.rules import add_rule, read_rules
from perpetuum.harness.noticed import add_noticed, read_noticed
from perpetuum.harness.stories.store import load_backlog
from tests.done.rig import COMMIT, Outcome, shop_with
from tests.review.logs import logging
from tests.web.rig import PHONE

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_log_is_folded_marks_failures_grows_and_is_searched(shop, board, visit):
    shop.home.extend_environment({"SHOP_TOKEN": "tok-9fK2mQ7xLp4Zr8Vb3Nd6"})
    add = logging(shop, "S-1")
    add("told", "Export the orders.\nAs CSV.")
    add("command", "pytest -q", f"1 failed: test_totals {MARKUP} tok-9fK2mQ7xLp4Zr8Vb3Nd6", failed=True)
    add("edit", "export.py", "@@ -1 +1 @@\n-round(line)\n+round(total)")
    add("used", tokens=12_000)
    logging(shop, "S-1", "implementer-1", task="3")("said", "The totals are right.")
    page = visit(board, "/projects/shop/stories/S-1")
    turn = page.locator(".turn").first
    expect(turn).to_contain_text("1 failed")
    expect(turn).to_contain_text("12k tokens")
    expect(page.locator(".deed")).to_have_count(0)
    turn.locator("summary").click()
    expect(turn.locator(".deed")).to_have_count(3)
    output = turn.locator(".deed.failed pre")
    expect(output).to_be_hidden()
    turn.locator(".deed.failed summary").click()
    expect(output).to_have_text(f"1 failed: test_totals {MARKUP} (secret SHOP_TOKEN)")
    add("said", "It passes now.")
    (shop.runtime / "run.log").write_text("as a run does\n")
    expect(turn.locator(".deed")).to_have_count(4)
    expect(output).to_be_visible()

    page.get_by_label("Search the log").fill("TOTALS")
    expect(page.locator("#log mark:visible")).to_have_count(3)
    expect(page.locator(".deed")).to_have_count(2)
    page.get_by_label("Search the log").fill("9fK2mQ7")
    expect(page.locator("#log")).to_contain_text("Entries found: 0")

    phone = visit(board, "/projects/shop/stories/S-1", locale="zh-CN", **PHONE)
    phone.goto(board.url("/projects/shop/stories/S-1?task=3#log"))
    phone.locator(".turn summary").tap()
    expect(phone.locator(".deed summary")).to_contain_text("回复")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360


def test_rules_are_ticked_and_edited_and_notes_become_stories(home, repo, board, visit):
    shop = shop_with(repo, "merge", home=home)
    project, story = shop.project, Outcome(shop, f"touch one; {COMMIT}").id
    for text in ("Totals drift. See cart.py.", MARKUP):
        add_noticed(project, text, story)
    page = visit(board, f"/projects/shop/stories/{story}")
    expect(page.locator("#noticed")).to_contain_text(MARKUP)
    page.locator("#reopen textarea").fill("Never touch migrations/")
    page.locator("#reopen").get_by_label("Keep as a rule").check()
    page.get_by_role("button", name="Send back").click()
    page.wait_for_url(board.url("/"))
    cancel_story(project, story, "Not now.")

    page.get_by_role("button", name="Make a Story").first.click()
    expect(page.locator("#noticed .count")).to_have_text("1")
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#noticed")).to_have_count(0)
    assert [each.title for each in load_backlog(project).runnable] == ["Totals drift"]
    assert not read_noticed(project)

    page.goto(board.url("/projects/shop/inbox"))
    for text, ticked in (("Write in British English.", True), ("Hurry.", False)):
        expect(page.get_by_label("Keep as a rule")).not_to_be_checked()
        page.locator("#tell textarea").fill(text)
        page.get_by_label("Keep as a rule").set_checked(ticked)
        page.locator("#tell button").click()
        expect(page.locator("#tell textarea")).to_have_value("")

    page.get_by_role("link", name="Rules").click()
    expect(page.locator("#rules li").first).to_contain_text(story)
    editor = page.get_by_label("rules.md")
    editor.fill(editor.input_value().replace("Never touch", "Ask before you touch"))
    add_rule(project, "Came meanwhile.", "I-1")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#rules li").first).to_contain_text("Ask before")
    assert [rule.text for rule in read_rules(project)] == [
        "Ask before you touch migrations/",
        "Write in British English.",
        "Came meanwhile.",
    ]
