"""A morning's reviewing: what changed since a comment, the way through the queue, and its receipts."""

import json
import re

import pytest
from playwright.sync_api import expect

from perpetuum import cli
from perpetuum.commands.review.replies import reopen_story
from perpetuum.harness.stories.record import StoryResult
from perpetuum.harness.stories.reviewing import add_result, unseen_ids
from perpetuum.harness.stories.store import add_story
from perpetuum.harness.stories.story import Status
from perpetuum.web.changes import LineComment, split_comment
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.web import sample
from tests.web.rig import words

COMMENT = "Be careful.\n\na.txt:20\n> 20\nSpell <b>it</b>.\n\nb.txt:1\n> 1\nDrop this file."


def finished(project, *ids):
    for id in ids:
        add_story(project, id=id, title=id, summary="", status=Status.DONE, verdict="checked")
        add_result(project, id, StoryResult("checked"))


def test_a_comment_is_split_as_the_page_joined_it():
    assert split_comment("a b.py:3 (removed line)\n> x = 1\nKeep it.\n\nReally.") == (
        "",
        [LineComment("a b.py", 3, "x = 1", "Keep it.\n\nReally.")],
    )
    assert split_comment("See a.py:3\nfirst.") == ("See a.py:3\nfirst.", [])


@pytest.mark.slow
@pytest.mark.parametrize("workspace", ["folder", "merge", "branch"])
def test_a_story_that_is_done_again_shows_what_is_new_beside_the_comments(
    board, home, repo, capsys, workspace
):
    def latest():
        capsys.readouterr()
        assert cli.run(["--home", str(home.path), "story", "diff", "shop", id, "--latest", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    shop = shop_with(repo, workspace, home=home)
    id = Outcome(shop, f"seq 40 > a.txt; seq 3 > b.txt; {COMMIT}").id
    assert "never sent back" in latest()["notes"][0]
    reopen_story(shop.project, id, COMMENT)
    assert latest()["files"] == []
    sh(repo, "touch mine.txt; git add mine.txt; git commit -qm Mine")
    rebase = "git rebase -q main; " * (workspace == "branch")
    Outcome(shop, f"{rebase}seq 40 | sed s/20/twenty/ > a.txt; git commit -qam Spell", id=id)

    found = latest()
    assert [(file["name"], file["insertions"]) for file in found["files"]] == [("a.txt", 1)]
    assert [commit["subject"] for commit in found["commits"]] == ["Spell"]
    path = f"/projects/shop/stories/{id}"
    page = words(board, path)
    assert "19 20 twenty You, on line 20 Spell <b>it</b>. 21" in page and "38 39 40" not in page
    assert "b.txt has not changed since you wrote, on line 1: Drop this file." in page
    source = re.search('data-source="([^"]*/change[^"]*)"', board.request(path).text)[1]
    assert "twenty" in words(board, source.replace("&amp;", "&") + "&file=0")
    assert "38 39 40" in words(board, f"{path}?whole")


def test_receipts_name_the_project_and_a_skipped_story_comes_round_again(board, home, shop, tmp_path):
    finished(shop, "S-2", "S-3")
    finished(sample.new_project(home, tmp_path / "site", "site", "Web site"), "S-2")
    assert board.request("/projects/shop/stories/S-2/next").headers["Location"].endswith("shop/stories/S-3")
    reply = board.request("/projects/shop/stories/S-3/approve", {}).json
    assert (reply["message"], reply["location"]) == ("Shop · S-3 is approved.", "/projects/site/stories/S-2")
    reply = board.request("/projects/site/stories/S-2/reopen", {"comment": "No."}).json
    assert reply["message"].startswith("Web site · S-2") and reply["location"] == "/projects/shop/stories/S-2"
    assert cli.run(["--home", str(home.path), "story", "approve", "shop", "S-3", "--undo"]) == 0
    assert set(unseen_ids(shop)) == {"S-2", "S-3"}
    assert board.request("/projects/shop/stories/S-1/unapprove", {}).status == 422


@pytest.mark.slow
def test_a_second_click_approves_no_second_story_and_the_first_can_be_undone(visit, board, shop):
    finished(shop, "S-2", "S-3")
    page = visit(board, "/projects/shop/stories/S-2")
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.get_by_role("button", name="Approve").click()
    page.wait_for_url("**/S-3")
    approve = page.get_by_role("button", name="Approve")
    for _ in range(3):
        expect(approve).to_be_disabled()
        approve.click(force=True)
        page.clock.run_for(2000)
    page.clock.run_for(2000)
    expect(approve).to_be_enabled()
    assert unseen_ids(shop) == ("S-3",)
    page.get_by_role("button", name="Undo").click()
    page.wait_for_url("**/S-2")
    assert unseen_ids(shop) == ("S-2", "S-3")
    page.keyboard.press("s")
    page.wait_for_url("**/S-3")
