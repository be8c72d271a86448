"""Pictures and files, and taking a Story over, in a real browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from perpetuum.harness.stories.attachments import Upload, attachments_of, store_attachments
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_backlog
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.support import PNG
from tests.web.rig import replying, words

pytestmark = pytest.mark.slow
_SEND = """(target, [type, name, bytes]) => {
  const transfer = new DataTransfer(), options = { bubbles: true, cancelable: true };
  transfer.items.add(new File([new Uint8Array(bytes)], name));
  target.dispatchEvent(type === "paste"
    ? new ClipboardEvent(type, { ...options, clipboardData: transfer })
    : new DragEvent(type, { ...options, dataTransfer: transfer }));
}"""
PAGE = b"<svg xmlns='http://www.w3.org/2000/svg'><script>localStorage.clear()</script></svg>"


def send(target, how, name, content):
    """Paste or drop a file. A number stands for that many bytes."""
    target.evaluate(_SEND, [how, name, content if isinstance(content, int) else list(content)])


def test_files_are_pasted_dropped_and_reviewed_and_a_story_is_taken_over(home, repo, board, visit):
    shop = shop_with(repo, "merge", "true", home=home)
    page = visit(board, "/projects/shop/new-story")
    page.wait_for_load_state()
    page.fill("[name=title]", "A new page")
    page.fill("[name=summary]", "As in the picture.")
    send(page.locator("[name=body]"), "paste", "image.png", PNG)
    expect(page.locator(".chip canvas")).to_have_count(1)
    send(page.locator("main"), "drop", "huge.bin", 10 * 1024 * 1024)
    expect(page.locator("#toast")).to_contain_text("At most 10 MiB")
    page.get_by_role("button", name="Create").click()
    page.get_by_role("link", name="A new page").click()
    [story] = load_backlog(shop.project).stories
    expect(page.locator("#attachments img")).to_have_js_property("naturalWidth", 8)

    page.wait_for_load_state()
    send(page.locator("main"), "drop", "trap.png", PAGE)
    with page.expect_download() as download:
        page.get_by_role("link", name="trap.png").click()
    assert Path(download.value.path()).read_bytes() == PAGE and page.locator("#attachments img").count() == 1
    replying(page, "accept", page.get_by_label("Remove trap.png?").click)
    expect(page.locator("#attachments figure")).to_have_count(1)
    assert board.request(f"/projects/shop/stories/{story.id}/attachments/..%2Fgoal.md").status == 404

    with page.expect_response(lambda response: response.request.method == "POST"):  # The clone is whole.
        replying(page, "accept", page.get_by_role("button", name="Take over").click)
    folder = page.locator("#taken code").inner_text()
    assert "taken by you" in words(board, "/projects/shop/") and "story give" in words(board, "/")
    sh(folder, f"echo mine > page.html; {COMMIT}")
    page.fill("#taken textarea", "Add a footer.")
    shot = page.screenshot()
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name="Give it back").click()
    expect(page.locator("#taken")).to_have_count(0)
    assert read_record(shop.project, story.id).comments == ("Add a footer.",)

    Outcome(
        shop,
        lambda me: store_attachments(shop.project, story, [Upload("page.png", shot)], "executor"),
        id=story.id,
    )
    evidence = page.locator("#result figure", has_text="Executor").locator("img")
    expect(evidence).to_have_js_property("naturalWidth", 1360)
    page.fill("#reopen textarea", "Like this.")
    send(page.locator("#reopen textarea"), "paste", "image.png", PNG + b"2")
    expect(page.locator("#reopen .chip")).to_have_count(1)
    page.get_by_role("button", name="Send back").click()
    page.wait_for_url(board.url("/"))
    assert [each.name for each in attachments_of(shop.project, story)] == [
        "image.png",
        "image-2.png",
        "page.png",
    ]
    assert (repo / "page.html").read_text() == "mine\n"
