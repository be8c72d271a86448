"""At a phone's width, in both languages, no page overflows and nothing on it is cut off."""

import pytest
from playwright.sync_api import expect

from perpetuum.harness.stories.store import add_story
from tests.web import crowded
from tests.web.rig import PHONE
from tests.web.screenshots import pages

# What sticks out of the screen or of a box that clips it, unless a finger can scroll there.
STICKING_OUT = """() => {
  const isOut = (element) => {
    const { left, right, width } = element.getBoundingClientRect();
    const isMeant = element.closest(".unseen, .skip, .gist, svg *");
    if (width < 2 || !element.checkVisibility() || isMeant) return false;
    for (let box = element.parentElement; box; box = box.parentElement) {
      const { overflowX } = getComputedStyle(box), edges = box.getBoundingClientRect();
      if (["auto", "scroll"].includes(overflowX) && !box.matches(".replies")) return false;
      const clips = overflowX !== "visible" || box === document.body;
      if (clips && (right > edges.right + 1 || left < edges.left - 1)) return true;
    }
    return false;
  };
  const found = [...document.querySelectorAll("#page *")].filter(isOut);
  const wide = document.documentElement.scrollWidth > screen.width ? ["the page"] : [];
  return [...wide, ...found.slice(0, 3).map((element) => element.outerHTML.slice(0, 120))];
}"""
UNFOLD = "document.querySelectorAll('details').forEach((each) => (each.open = true))"


@pytest.mark.slow
def test_no_page_overflows(visit, board, home, tmp_path):
    crowded_paths, faults = crowded.fill(home, tmp_path), {}
    shop = home.project("shop")
    add_story(shop, title="x" * 300, summary="很长" * 200, labels=("y" * 80,))
    with_plain_ones = dict.fromkeys([*crowded_paths, *pages(shop)])
    for locale, paths in (("en-GB", with_plain_ones), ("zh-CN", crowded_paths)):
        page = visit(board, locale=locale, **PHONE)
        for path in paths:
            assert page.goto(board.url(path)).ok, path
            page.evaluate(UNFOLD)
            expect(page.locator(".turn:not(:has(.deed))")).to_have_count(0)
            if found := page.evaluate(STICKING_OUT):
                faults[locale, path] = found
        page.close()
    assert not faults
