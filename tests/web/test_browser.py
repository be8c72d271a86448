"""The board in real Chromium."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect

from perpetuum.commands.desk import answer
from perpetuum.commands.stories import update_story
from perpetuum.harness.desk.actions import ask, unabsorbed
from perpetuum.harness.home import Home
from perpetuum.harness.stories.store import add_story, load_backlog, load_story
from perpetuum.web.guards import BODY_LIMIT
from tests.desk.rig import find_item
from tests.web import sample
from tests.web.rig import PHONE, replying, serving

pytestmark = pytest.mark.sandbox


def card_in(page, status):
    return page.locator(f"#column-{status} #card-S-1")


def compose(page, text):
    """Text as an input method holds it, before a word is chosen. Returns what commits a word."""
    session = page.context.new_cdp_session(page)
    session.send(
        "Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)}
    )
    return lambda word: session.send("Input.insertText", {"text": word})


def test_a_question_is_answered_on_the_front_page_and_its_story_is_ready(visit, board, shop):
    question = sample.waiting_question(shop)
    page = visit(board)
    assert page.url == board.url("/")
    page.get_by_role("button", name="Use the recommendation").click()
    page.keyboard.type(" Go.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toast")).to_contain_text("S-2 is ready again")
    expect(page.locator("#needs article")).to_have_count(0)
    assert find_item(shop, question.id).reply == f"{sample.QUESTION.recommendation} Go."
    assert load_story(shop, "S-2").status == "ready"


def test_a_card_is_dragged_to_another_column(visit, board, shop):
    page = visit(board, "/projects/shop/")
    card_in(page, "ready").drag_to(page.locator("#column-candidate"))
    expect(card_in(page, "candidate")).to_be_visible()
    assert load_story(shop, "S-1").status == "candidate"


def test_a_card_is_moved_and_reprioritised_by_keyboard_and_keeps_the_focus(visit, board, shop):
    add_story(shop, id="S-2", title="Below", summary="")
    page = visit(board, "/projects/shop/")
    page.locator("#title-S-2").focus()
    for key in ("ArrowUp", "m", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(card_in(page, "candidate").get_by_role("link")).to_be_focused()
    page.keyboard.press("0")
    expect(card_in(page, "candidate")).to_contain_text("P0")
    assert (load_story(shop, "S-1").status, load_story(shop, "S-1").priority) == ("candidate", "P0")


def test_moving_the_story_of_a_live_run_asks_first(visit, board, shop):
    sample.record_run(shop, update_story(shop, "S-1", status="in_progress"), live=True)
    page = visit(board, "/projects/shop/")
    for reply, status in (("dismiss", "done"), ("accept", "candidate")):
        replying(
            page, reply, partial(card_in(page, "in_progress").drag_to, page.locator(f"#column-{status}"))
        )
    expect(card_in(page, "candidate")).to_be_visible()


def test_a_card_is_moved_by_touch(visit, board, shop):
    page = visit(board, "/projects/shop/", **PHONE)
    page.get_by_role("button", name="Move or reprioritise S-1").tap()
    page.get_by_role("button", name="Done").tap()
    expect(card_in(page, "done")).to_contain_text("completed by hand")


def test_a_story_is_created_then_edited_and_keeps_what_the_editor_does_not_show(visit, board, shop):
    page = visit(board, "/projects/shop/")
    page.keyboard.press("n")
    page.get_by_label("Title").fill("导出订单")
    page.get_by_label("Summary").fill("给会计用。")
    page.get_by_role("button", name="Create").click()
    page.get_by_role("link", name="导出订单").click()
    [story] = [story for story in load_backlog(shop).stories if story.title == "导出订单"]
    story.path.write_text(story.source.replace("status:", "owner: lin  # ask her\nstatus:"))
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Labels").fill("财务")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#facts")).to_contain_text("财务")
    assert "owner: lin  # ask her" in story.path.read_text() and load_story(shop, story.id).body == story.body


@pytest.mark.parametrize(("size", "refusal"), [(2**20 + 1, "1 MiB"), (BODY_LIMIT + 1, "too large")])
def test_a_huge_paste_is_refused_for_its_size_and_keeps_the_text(visit, board, shop, size, refusal):
    page = visit(board, "/projects/shop/stories/S-1/edit")
    body = page.get_by_label("Body")
    # Hidden, because laying out that much text takes Chromium longer than all the rest.
    # In one step, as a real paste is, or a refresh could come before the form knows that it is a draft.
    paste = """(field, size) => {
        field.style.display = 'none';
        field.value = 'x'.repeat(size);
        field.dispatchEvent(new InputEvent('input', { bubbles: true }));
    }"""
    body.evaluate(paste, size)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text(refusal)
    assert body.evaluate("field => field.value.length") == size
    assert load_story(shop, "S-1").body == "First draft."


def test_an_untouched_editor_follows_the_file(visit, board, shop):
    page = visit(board, "/projects/shop/stories/S-1/edit")
    page.get_by_label("Body").fill("Typed, and taken back.")
    page.get_by_label("Body").fill("First draft.")
    update_story(shop, "S-1", body="Second draft.", status="candidate")
    expect(page.get_by_label("Body")).to_have_value("Second draft.")
    expect(page.get_by_label("Status")).to_have_value("candidate")


def test_a_change_elsewhere_appears_without_breaking_off_an_input_method(visit, board, shop):
    first, second = sample.waiting_question(shop), ask(shop, sample.QUESTION)
    page = visit(board)
    field = page.get_by_label(f"Your answer to {second.id}")
    field.fill("请用")
    commit = compose(page, "lipinka")
    answer(shop, first.id, "By transfer.")
    third = ask(shop, sample.FAULT)
    expect(page.get_by_label(f"Your answer to {third.id}")).to_be_visible()
    expect(page.get_by_label(f"Your answer to {first.id}")).to_have_count(0)
    commit("礼品卡")
    expect(field).to_have_value("请用礼品卡")
    expect(field).to_be_focused()


def test_an_answer_being_typed_outlives_its_question(visit, board, shop):
    question = sample.waiting_question(shop)
    page = visit(board)
    page.get_by_role("textbox").fill("Half a thought")
    answer(shop, question.id, "Answered in the terminal.")
    expect(page.locator(".gone textarea")).to_have_value("Half a thought")


def test_search_narrows_the_board_once_a_word_is_chosen(visit, board, shop):
    add_story(shop, id="S-2", title="导出订单", summary="")
    page = visit(board, "/projects/shop/")
    page.keyboard.press("/")
    commit = compose(page, "dingdan")
    add_story(shop, id="S-3", title="Meanwhile", summary="")
    expect(page.locator(".card")).to_have_count(3)
    commit("订单")
    expect(page.locator(".card .title")).to_have_text(["导出订单"])
    expect(page.get_by_role("searchbox")).to_have_value("订单")


def test_a_hidden_tab_asks_nothing_and_catches_up_when_it_is_shown(visit, board, shop):
    def set_hidden(hidden):
        page.evaluate(f"Object.defineProperty(document, 'hidden', {{value: {hidden}, configurable: true}})")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    page = visit(board, "/projects/shop/")
    page.clock.install()
    set_hidden("true")
    page.evaluate("{ const real = fetch; asked = 0; fetch = (...all) => (asked++, real(...all)); }; 0")
    update_story(shop, "S-1", status="candidate")
    page.clock.run_for("10:00")
    assert page.evaluate("asked") == 0
    set_hidden("false")
    expect(card_in(page, "candidate")).to_be_visible()
    assert page.evaluate("asked") > 0


def test_when_the_server_is_gone_the_page_says_so_and_keeps_the_text(visit, tmp_path):
    shop = sample.new_project(Home.current(), tmp_path / "shop")
    with serving(shop.home) as board:
        page = visit(board, "/projects/shop/inbox")
    page.get_by_label("Tell the team").fill("Do refunds first.")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("alert")).to_contain_text("out of reach")
    expect(page.locator("#offline")).to_contain_text("out of reach")
    expect(page.get_by_label("Tell the team")).to_have_value("Do refunds first.")


def test_two_boards_on_two_ports_stay_signed_in_side_by_side(visit, board, shop):
    page = visit(board)
    with serving(Home.current()) as other:
        page.goto(other.url("/"))
        expect(page.get_by_role("heading")).to_have_text("Not signed in")
        page.goto(other.url(f"/?token={other.token}"))
        assert page.goto(other.url("/")).status == 200
    assert page.goto(board.url("/projects/shop/inbox")).status == 200
    page.get_by_label("Tell the team").fill("Hello.")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_label("Tell the team")).to_have_value("")
    assert [item.reply for item in unabsorbed(shop)] == ["Hello."]


def test_a_browser_that_lost_its_cookie_signs_itself_in_again(visit, board, shop):
    page = visit(board)
    page.context.clear_cookies()
    page.goto(board.url("/projects/shop/"), wait_until="commit")
    expect(card_in(page, "ready")).to_be_visible()
    expect(page).not_to_have_url(re.compile("token"))
