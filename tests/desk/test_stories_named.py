"""An item names Stories, and follows them. A question may offer options."""

from dataclasses import replace

import pytest

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.stories.store import add_story, change_story, load_story
from perpetuum.harness.stories.story import Status, WaitingOn
from perpetuum.harness.waiting import refresh, wait_story
from tests.desk.rig import ASK, append, find_item, flags, now, waiting_story


def cancel_in_the_file(project, story):
    path = load_story(project, story.id).path
    path.write_text(path.read_text().replace("status: waiting", "status: cancelled"))


def test_one_answer_frees_every_story_that_the_question_names(project, words):
    ids = [add_story(project, title=title, summary="Work").id for title in ("Export", "Import")]
    question = words("ask", "shop", *flags(), "--story", ids[0], "--story", ids[1].lower()).strip()
    for id in ids:
        change_story(project, id, lambda story: replace(story, status=Status.IN_PROGRESS))
        wait_story(project, id, waiting_on=WaitingOn.HUMAN, reason="Currency", resume="Set it", now=now())
    [need] = words.json("pending")
    assert (need["item"]["story"], need["item"]["stories"]) == (ids[0], ids)
    assert f"about {ids[0]}, {ids[1]}" in words("pending")
    words("answer", "shop", question, "Euros")
    assert [load_story(project, id).status for id in ids] == ["ready", "ready"]
    assert "S-none" in words.refused("ask", "shop", *flags(), "--story", ids[0], "--story", "S-none")


@pytest.mark.parametrize("on", ["human", "control"])
@pytest.mark.parametrize("way", ["cancel", "update", "file"])
def test_an_item_closes_with_its_story(project, words, on, way):
    story, item = waiting_story(project, on)
    if way == "file":
        cancel_in_the_file(project, story)
    else:
        words("story", way, "shop", story.id, *(["--status", "cancelled"] if way == "update" else []))
    assert words.json("pending") == desk.open_items(project) == desk.unabsorbed(project) == []
    assert refresh(project, now()) == []
    assert "**Withdrawn**" in (project.folder / item.kind.file).read_text()
    assert load_story(project, story.id).status == "cancelled"


def test_an_item_stays_while_one_of_its_stories_does_and_a_typed_answer_is_kept(project):
    story, own = waiting_story(project)
    shared = desk.ask(project, ASK, story=[story.id, add_story(project, title="Import", summary="Work").id])
    append(project.folder / "questions.md", f"\n{own.id}: Euros\n")
    cancel_in_the_file(project, story)
    assert [find_item(project, item.id).state for item in (own, shared)] == ["answered", "open"]


def test_a_question_about_a_cancelled_story_still_reaches_the_human(project, words):
    story = add_story(project, title="Export", summary="Work", status=Status.CANCELLED)
    words("ask", "shop", *flags(), "--story", story.id)
    assert "is cancelled" in words.err and len(desk.open_items(project)) == 1


def test_options_are_kept_as_text_and_shown(project, words):
    options = ["Dollars", "两种都要\n**Your answer:** both"]
    given = [word for option in options for word in ("--option", option)]
    item = find_item(project, words("ask", "shop", *flags(), *given).strip())
    assert (item.state, item.ask, list(item.options)) == ("open", ASK, options)
    assert "Alternative 1: Dollars" in words("pending")
    assert "at most 2" in words.refused("ask", "shop", *flags(), *given, "--option", "Yen")
    assert "empty" in words.refused("ask", "shop", *flags(), "--option", " ")
