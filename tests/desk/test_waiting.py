from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.errors import Refused
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.stories.claim import read_claims
from perpetuum.harness.stories.lifecycle import claim_story
from perpetuum.harness.stories.store import add_story, change_story, load_backlog, load_story
from perpetuum.harness.stories.story import Section, Status, WaitingOn, section_text
from perpetuum.harness.waiting import answers_for, refresh, wait_story
from tests.desk.rig import ASK, append, now, waiting_story
from tests.support import snapshot


def status(project, story):
    return load_story(project, story.id).status


def wait(project, story, on):
    return wait_story(
        project, story.id, waiting_on=WaitingOn(on), reason="Why", resume="First this", now=now()
    )


@pytest.fixture
def claimed(project):
    story = add_story(project, title="Export", summary="As CSV")
    claim_story(project, story.id, "R-1")
    return story


def test_waiting_saves_the_reason_and_first_step_and_frees_the_board(project, claimed):
    other, item = add_story(project, title="Other", summary="Work"), desk.ask(project, ASK)
    story = wait(project, claimed, "human")
    assert (story.status, story.waiting_on, story.question_ids) == ("waiting", "human", (item.id,))
    assert "Why" in section_text(story, Section.PROGRESS)
    assert "First this" in section_text(story, Section.RESUME)
    assert read_claims(project) == [] and load_backlog(project).runnable == [other]


@pytest.mark.parametrize(("on", "command"), [("human", "ask"), ("control", "escalate")])
def test_a_story_cannot_wait_for_the_human_without_their_knowing(project, claimed, on, command):
    desk.ask(project, ASK, story="S-another")
    before = snapshot(project.folder)
    with pytest.raises(Refused, match=f"perpetuum {command} shop --story {claimed.id}"):
        wait(project, claimed, on)
    assert snapshot(project.folder) == before


def test_an_answer_that_came_first_is_shown_instead_of_waiting(project, claimed):
    item = desk.ask(project, ASK, story=claimed.id)
    desk.reply(project, item.kind, item.id, "Euros")
    with pytest.raises(Refused, match="closed already: Euros"):
        wait(project, claimed, "human")


def test_only_the_last_open_item_makes_the_story_ready(project, words):
    story, question = waiting_story(project)
    fault = desk.escalate(project, ASK, story=story.id)
    assert "still waits" in words("answer", "shop", question.id, "Euros")
    assert status(project, story) is Status.WAITING
    assert f"{story.id} is ready again" in words("resolve", "shop", fault.id)
    story = load_story(project, story.id)
    assert (story.status, story.waiting_on) == ("ready", None)
    assert [item.reply for item in answers_for(project, story)] == ["Euros", ""]
    assert "Euros" in section_text(story, Section.DECISIONS)


@pytest.mark.parametrize(("on", "file"), [("human", "questions.md"), ("control", "escalations.md")])
def test_a_reply_by_hand_makes_the_story_ready_at_the_next_look(project, words, on, file):
    story, item = waiting_story(project, on)
    append(project.folder / file, f"{item.id}: go on\r\n")
    assert words.json("pending") == []
    assert refresh(project, now()) == [f"{item.id}: the human wrote in the file"]
    assert status(project, story) is Status.READY and refresh(project, now()) == []


def test_a_fault_that_recovers_wakes_its_story(project):
    story, item = waiting_story(project, "control")
    desk.recover(project, item.key, "Gone")
    assert status(project, story) is Status.READY


@pytest.mark.parametrize("later", [Status.DONE, Status.CANDIDATE])
def test_an_answer_revives_no_story_that_has_stopped_waiting(project, later):
    story, item = waiting_story(project)
    change_story(project, story.id, lambda story: replace(story, status=later))
    desk.reply(project, item.kind, item.id, "Euros")
    assert status(project, story) is later


def test_an_old_answer_does_not_end_a_new_wait(project):
    story, item = waiting_story(project)
    desk.reply(project, item.kind, item.id, "Euros")
    claim_story(project, story.id, "R-2")
    wait(project, story, "external")
    desk.absorb(project, item.id, "Used euros")
    refresh(project, now())
    assert status(project, story) is Status.WAITING


@pytest.mark.parametrize(("recheck", "hours"), [(timedelta(hours=2), 2), (None, 6)])
def test_an_external_wait_ends_at_its_recheck(project, recheck, hours):
    story, _ = waiting_story(project, "external", recheck=recheck)
    assert refresh(project, now() + timedelta(hours=hours, minutes=-1)) == []
    assert refresh(project, now() + timedelta(hours=hours, minutes=1)) != []
    assert (status(project, story), load_story(project, story.id).recheck_at) == ("ready", None)


def january(day, hour):
    return datetime(2027, 1, day, hour, tzinfo=UTC)


@pytest.fixture
def weekly(project):
    """Done on Monday the 4th, and repeated on Mondays at 09:00 in Berlin."""
    project.schedule_path.write_text("timezone: Europe/Berlin\ncron: '@hourly'\n")
    body = "# Acceptance criteria\n\nAll are current.\n\n# Evidence\n\nLast week's proof."
    fields = {"status": Status.DONE, "done_at": january(4, 12), "verdict": "checked", "checks": ("true",)}
    return add_story(project, title="Update", summary="Deps", body=body, repeat="0 9 * * 1", **fields)


def copies(project):
    return [story for story in load_backlog(project).stories if story.repeat_of]


def test_a_repeat_is_a_fresh_ready_copy_when_due(project, weekly):
    refresh(project, january(11, 7))
    assert copies(project) == []
    refresh(project, january(11, 8))
    [copy] = copies(project)
    assert (copy.status, copy.title, copy.checks, copy.repeat_of) == ("ready", "Update", ("true",), weekly.id)
    assert (copy.verdict, copy.done_at, copy.repeat) == (None, None, None)
    assert "All are current." in copy.body and "proof" not in copy.body
    assert load_story(project, weekly.id) == weekly


def test_at_most_one_copy_is_open_and_times_that_passed_meanwhile_are_dropped(project, weekly):
    for day in (19, 19, 26):
        refresh(project, january(day, 12))
    [copy] = copies(project)
    change_story(project, copy.id, lambda story: replace(story, status=Status.DONE, done_at=january(26, 13)))
    refresh(project, january(27, 12))
    assert len(copies(project)) == 1
    refresh(project, january(27, 12) + timedelta(days=7))
    assert len(copies(project)) == 2


def test_a_copy_that_cannot_be_read_still_counts_as_open(project, weekly):
    refresh(project, january(12, 0))
    [copy] = copies(project)
    copy.path.write_text(copy.path.read_text().replace("title:", "title: a: b:"))
    assert refresh(project, january(30, 0)) == []


@pytest.mark.parametrize("change", [{"status": Status.CANCELLED}, {"status": Status.READY}, {"repeat": None}])
def test_an_original_that_is_open_cancelled_or_without_repeat_gets_no_copy(project, weekly, change):
    change_story(project, weekly.id, lambda story: replace(story, **change))
    assert refresh(project, january(30, 0)) == []


@pytest.mark.parametrize("on", ["human", "control"])
def test_a_withdrawn_item_frees_its_story_and_leaves_nothing_to_absorb(project, on):
    story, item = waiting_story(project, on)
    assert desk.withdraw(project, item.id, "The branch has merged.").state == "withdrawn"
    story = load_story(project, story.id)
    assert story.status == "ready" and "The branch has merged." in section_text(story, Section.DECISIONS)
    assert desk.open_items(project) == desk.unabsorbed(project) == []
    before = snapshot(project.folder)
    assert desk.withdraw(project, item.id, "Again.") is None and snapshot(project.folder) == before
