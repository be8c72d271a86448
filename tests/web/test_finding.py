"""Finding a Story by what one types, choosing among options, and following an id."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from perpetuum import cli
from perpetuum.commands.stories import update_story
from perpetuum.harness.desk.actions import ask
from perpetuum.harness.history import add_history
from perpetuum.harness.stories.store import add_story, load_story
from perpetuum.web.columns import Filter
from tests.web import sample
from tests.web.rig import words


@pytest.mark.parametrize(
    ("one", "other"),
    [("导入XML", "导入 XML"), ("ＣＳＶ", "CSV"), ("cafe", "Café"), ("Don’t", "Don't"), ("a-b", "a–b")],
)
def test_a_search_finds_what_is_typed_another_way(shop, one, other):
    for typed, title in ((one, other), (other, one)):
        assert Filter(typed).matches(add_story(shop, title=title, summary=""))
        assert not Filter(typed).matches(load_story(shop, "S-1")) or "CSV" in (one, other)


def test_a_dependency_may_be_given_by_its_title(board, home, shop):
    add_story(shop, id="S-2", title="Mail, then print", summary="")
    add_story(shop, id="S-3", title="Ship", summary="")
    sent = {"depends_on": ["export  orders", "Mail, then print"]}
    assert board.request("/projects/shop/stories/S-3", sent).status == 200
    assert load_story(shop, "S-3").depends_on == ("S-1", "S-2")
    update = ["--home", str(home.path), "story", "update", "shop", "S-2"]
    assert cli.run([*update, "--depends-on", "Export orders"]) == 0
    assert load_story(shop, "S-2").depends_on == ("S-1",)
    add_story(shop, id="S-4", title="Export orders", summary="")
    for typed, cause in (("Export orders", "S-1, S-4 have"), ("Import prices", "no Story 'Import prices'")):
        assert cause in board.request("/projects/shop/stories/S-3", {"depends_on": [typed]}).json["error"]


def test_ids_in_the_history_and_in_reports_are_links(board, shop):
    text = "见S-1。 S-9 is gone, and web/S-1 is another's. [S-1](https://example.org/S-1)"
    add_history(shop, "Exported", text, datetime.now(UTC))
    (shop.reports_folder / "2027-01-04.md").write_text(text)
    for tab in ("history", "reports"):
        page = board.request(f"/projects/shop/{tab}").text
        assert page.count('<a href="/projects/shop/stories/S-1">S-1</a>') == 1 and "stories/S-9" not in page


def test_each_total_of_tokens_says_what_it_counts(board, shop):
    sample.record_run(shop, load_story(shop, "S-1"))
    page = words(board, "/projects/shop/stories/S-1")
    assert "Tokens 213k" in page and "By its own agents" in page and "whole run: 213k tokens" in page


@pytest.mark.slow
def test_the_last_choice_counts_and_the_menu_shows_the_filter_in_force(visit, board, shop):
    one, several = (ask(shop, sample.QUESTION, options=["Cash", "Cheque"], several=n) for n in (False, True))
    page = visit(board)
    for item, answer in ((one, "Today:\nCash"), (several, "Today:\nCheque")):
        card = page.locator(f"#item-shop-{item.id}")
        card.locator("textarea").fill("Today:")
        for name in ("Cash", "Cheque", "Cash"):
            card.get_by_role("button", name=name).click()
        expect(card.locator("textarea")).to_have_value(answer)
    card.get_by_role("button", name="Cash").click()
    expect(card.locator("textarea")).to_have_value("Today:\nCheque\nCash")

    update_story(shop, "S-1", labels=["a", "b", "c"])
    page = visit(board, "/projects/shop/")
    menu = page.get_by_label("Label", exact=True)
    menu.select_option("b")
    page.wait_for_url("**/?label=b")
    for labels, options in ((["b", "c"], 3), ([], 2)):
        update_story(shop, "S-1", labels=labels)
        expect(menu.locator("option")).to_have_count(options)
        expect(menu).to_have_value("b")
