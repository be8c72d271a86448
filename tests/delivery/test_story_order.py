"""An order between Stories that only their words state."""

from dataclasses import replace
from pathlib import Path

import pytest

from perpetuum.harness.stories.file import parse_story
from perpetuum.harness.stories.stated_order import order_words, unkept_order
from tests.shop import Shop


def story(id, body="", head=""):
    return parse_story(Path(f"{id}.md"), f"---\ntitle: A\ncreated_at: 2026-01-01\n{head}\n---\n{body}\n")


def warnings(subject, *others):
    lookup = {each.id: each for each in (subject, *others)}.get
    found = unkept_order(subject, lookup)
    assert len(unkept_order(replace(subject, body=order_words(subject)), lookup)) == len(found)
    return found


@pytest.mark.parametrize(
    "body",
    [
        "Depends on: S-1",
        "**Depends on:** `S-1`",
        "## Dependencies\n\n- S-1",
        "This is blocked by [S-1](S-1.md).",
        "Do not start until S-1 is done.",
        "Start after Story S-1.",
        "S-1 must be done first.",
        "依赖：S-1",
        "在 S-1 完成后开始",
    ],
)
def test_it_is_named_until_the_front_matter_keeps_it_or_it_is_over(body):
    (warning,) = warnings(story("S-2", body), story("S-1"))
    assert "If S-2 must wait, add S-1 to its `depends_on`" in warning
    assert unkept_order(story("S-2", body)) == (warning,)
    assert not warnings(story("S-2", body, "depends_on: [S-1]"), story("S-1"))
    assert not warnings(story("S-2", body, "depends_on: [S-3]"), story("S-3", head="depends_on: [S-1]"))
    assert not warnings(story("S-2", body), story("S-1", head="status: done"))
    assert not warnings(story("S-2", body, "status: done"), story("S-1"))


def test_a_list_a_key_and_the_other_direction():
    assert len(warnings(story("S-2", "Depends on: S-1 (the table), S-3 and S-4"))) == 3
    assert warnings(story("S-2", head="blocked_by: [S-1]"))
    assert "If S-1 must wait, add S-2" in warnings(story("S-2", "Blocks S-1."), story("S-1"))[0]
    assert not warnings(story("S-2", "Blocks S-1."), story("S-1", head="depends_on: [S-2]"))


@pytest.mark.parametrize(
    "body",
    [
        "See S-1.",
        "It does not depend on S-1.",
        "不依赖 S-1",
        "S-3 depends on S-1.",
        "> Rejected after S-1 landed.",
        "```\ndepends_on: S-1\n```",
        "It needs S-shaped curves.",
        "Depends on: nothing\n\nS-1 is similar.",
    ],
)
def test_other_words_about_a_story_give_no_warning(body):
    assert not warnings(story("S-2", body), story("S-1"))


@pytest.mark.slow
def test_story_list_story_show_and_pending_name_it(repo, cli):
    folder = Shop(repo).project.stories_folder
    folder.mkdir(exist_ok=True)
    for each in (story("S-1"), story("S-2", "Depends on: S-1")):
        (folder / each.path).write_text(each.source)
    for words in (("story", "list", "shop"), ("story", "show", "shop", "S-2"), ("pending",)):
        result = cli(*words, status=None)
        assert "states an order" in result.stdout + result.stderr
