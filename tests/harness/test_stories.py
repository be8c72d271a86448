"""The Story commands, the claim and the body's notes."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from perpetuum.commands.stories import StaleStory, cancel_story, create_story, update_story
from perpetuum.errors import Refused
from perpetuum.files import MIB
from perpetuum.harness.history import add_history, read_history
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.stories.claim import read_claims
from perpetuum.harness.stories.lifecycle import claim_story
from perpetuum.harness.stories.store import (
    backlog_problems,
    change_story,
    load_backlog,
    load_story,
)
from perpetuum.harness.stories.story import Section, emptied, noted, section_text
from tests.support import snapshot

NOW = datetime(2027, 1, 4, 2, 30, tzinfo=UTC)


@pytest.fixture
def new(project):
    return lambda id=None, **fields: create_story(project, id=id, title="T", summary="S", **fields)


def test_a_story_is_created_listed_shown_updated_and_cancelled(project, command, tmp_path):
    (body := tmp_path / "body.md").write_text("# Outcome\r\n\r\n导出\r\n", encoding="utf-8-sig")
    flags = ("--title", "Export", "--summary", "As CSV.", "--label", "a", "--label", "b", "--body-file", body)
    id = command("story", "create", "shop", *flags).out.strip()
    assert id.endswith("-001")
    shown = command("story", "show", "shop", id, "--json").json()
    assert shown["body"] == "# Outcome\n\n导出"
    assert shown["metadata"].items() >= {"status": "ready", "priority": "P1", "labels": ["a", "b"]}.items()
    assert command("story", "list", "shop", "--json").json() == [shown["metadata"] | {"path": shown["path"]}]
    command(
        "story", "update", "shop", id.lower(), "--priority", "p0", "--label", "", "--waiting-on", "External"
    )
    assert "waiting on external  P0" in command("story", "list", "shop").out
    command("story", "cancel", "shop", id)
    story = load_story(project, id)
    assert (story.status, story.waiting_on, story.labels, story.body) == (
        "cancelled",
        None,
        (),
        shown["body"],
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("list", "shpo"), "The projects are: shop"),
        (("show", "shop", "../goal"), "has no Story"),
        (("update", "shop", "S-1"), "Say what to change"),
        (("update", "shop", "S-1", "--title", " "), "title is empty"),
        (("update", "shop", "S-1", "--status", "doing"), "status 'doing' is not one of"),
        (("update", "shop", "S-1", "--repeat", "61 * * * *"), "61"),
        (("update", "shop", "S-1", "--kind", "epic"), "delivery"),
        (("update", "shop", "S-1", "--depends-on", "S-7"), "no Story S-7"),
        (("update", "shop", "S-1", "--depends-on", "S-1"), "S-1 -> S-1"),
        (("update", "shop", "S-1", "--depends-on", "S-2"), "S-1 -> S-2 -> S-1"),
        (("update", "shop", "S-1", "--status", "in_progress"), "S-2 is already in progress"),
        (("update", "shop", "S-1", "--status", "ready", "--waiting-on", "human"), "waits on nobody"),
        (("update", "shop", "S-1", "--body", "x" * MIB), "larger than 1 MiB"),
        (
            ("create", "shop", "--title", "T", "--summary", "S", "--status", "in_progress"),
            "already in progress",
        ),
        (("create", "shop", "--title", "T", "--summary", "S", "--id", "S-../x"), "cannot be a Story id"),
        (("create", "shop", "--title", "T", "--summary", "\udcff"), "not UTF-8"),
        (("create", "shop", "--summary", "S"), "--title is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_refusal_names_its_cause_and_changes_nothing(project, new, command, words, cause):
    new("S-1")
    new("S-2", status="in_progress", depends_on=["S-1"])
    before = snapshot(project.folder)
    assert cause in command("story", *words, status=2).err
    assert snapshot(project.folder) == before


def test_an_id_is_never_reused(project, new, typed):
    first = new()
    first.path.unlink()
    typed("broken", first.id[:-1] + "2")
    assert new().id.endswith("-003")
    by_hand = typed("---\ntitle: T\n---\n", "S-mine")
    cancel_story(project, "S-mine")
    by_hand.unlink()
    for id in (first.id, "S-MINE"):
        with pytest.raises(Refused, match="never reused"):
            new(id)


def test_an_edit_of_an_older_revision_is_refused(project, new):
    story = new("S-1")
    newer = update_story(project, "S-1", revision=story.revision, title="Newer")
    with pytest.raises(StaleStory):
        update_story(project, "S-1", revision=story.revision, title="Lost")
    assert load_story(project, "S-1") == newer


@pytest.mark.parametrize("status", ["done", "In Progress", "waiting"])
def test_an_agent_cannot_set_what_the_keeper_sets(project, new, monkeypatch, status):
    new("S-1")
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    with pytest.raises(Refused, match="Only"):
        update_story(project, "S-1", status=status)
    with pytest.raises(Refused, match="Only"):
        new(status=status)
    assert update_story(project, "S-1", status="candidate").status == "candidate"


def test_criteria_are_changed_by_no_worker_and_never_in_silence(project, new, monkeypatch):
    def rewrite(role, body, **flags):
        monkeypatch.setenv("PERPETUUM_ROLE", role)
        return update_story(project, "S-1", section="acceptance", body=body, **flags)

    new("S-1")
    rewrite("story-supervisor", "- It opens.")
    for role, refusal in (("executor", "judge"), ("validator", "judge"), ("explorer", "--reason")):
        with pytest.raises(Refused, match=refusal):
            rewrite(role, "- It exists.")
    assert section_text(load_story(project, "S-1"), Section.ACCEPTANCE) == "- It opens."
    assert "Asked in I-7." in rewrite("explorer", "- It sings.", reason="Asked in I-7.").body


def test_an_agent_may_edit_the_claimed_story_but_not_move_it_or_thaw_its_checks(project, new, monkeypatch):
    project.team_path.write_text("---\nchecks: [lint, test]\n---\n")
    new("S-1", checks=["test", "own"])
    claim = claim_story(project, "S-1", "R")
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    with pytest.raises(Refused, match="only the human"):
        cancel_story(project, "S-1")
    update_story(project, "S-1", status="in_progress", body="Progress")
    change_story(project, "S-1", lambda story: replace(story, checks=()))  # as an edit of the file would
    assert claim_story(project, "S-1", "R") == read_claims(project)[0] == claim
    assert claim.checks == ("lint", "test", "own")


def test_the_human_completes_a_claimed_story_even_if_its_file_already_says_done(project, new):
    story = new("S-1")
    claim_story(project, "S-1", "R")
    story.path.write_text(story.path.read_text().replace("in_progress", "done"))
    done = update_story(project, "S-1", status="done")
    assert (done.verdict, bool(done.done_at), read_claims(project)) == ("completed by hand", True, [])
    reopened = update_story(project, "S-1", status="ready")
    assert (reopened.verdict, reopened.done_at) == (None, None)


def test_only_a_runnable_story_can_be_claimed_and_work_in_progress_goes_first(project, new):
    new("S-1")
    new("S-2", depends_on=["S-1"], priority="P0")
    new("S-3", status="candidate")
    new("S-4", priority="P0")
    assert [story.id for story in load_backlog(project).runnable] == ["S-4", "S-1"]
    for id, cause in [
        ("S-2", "waits for S-1. Pick one that can run: S-4, S-1"),
        ("S-3", "candidate, not ready"),
    ]:
        with pytest.raises(Refused, match=cause):
            claim_story(project, id, "R")
    claim_story(project, "S-1", "R")
    with pytest.raises(Refused, match="S-1 is already in progress"):
        claim_story(project, "S-4", "later")
    assert claim_story(project, "S-1", "later").run == "later"


def test_dependencies_that_can_never_be_met_are_named(project, typed):
    for id, line in {
        "S-1": "depends_on: [S-gone, S-broken, S-off]",
        "S-2": "depends_on: S-3",
        "S-3": "depends_on: S-2",
        "S-4": "depends_on: S-2",
        "S-off": "status: cancelled\ndepends_on: S-gone",
        "S-broken": "labels: [@x]",
    }.items():
        typed(f"---\ntitle: T\n{line}\n---\n", id)
    assert load_backlog(project).dependency_problems() == [
        ("S-1", "depends on S-gone, which does not exist"),
        ("S-1", "depends on S-broken, which cannot be read"),
        ("S-1", "depends on S-off, which is cancelled"),
        ("S-2", "depends on itself: S-2 -> S-3 -> S-2"),
    ]


def test_an_outline_is_the_board_without_bodies(project, typed):
    for number in range(120):
        typed(f"---\ntitle: T{number}\n---\nBody" if number % 50 else "broken", f"S-{number}")
    board, outline = load_backlog(project), load_backlog(project, bodies=False)
    assert (len(outline.stories), len(outline.broken)) == (117, 3)
    assert [story.metadata() for story in outline.stories] == [story.metadata() for story in board.stories]
    assert not any("Body" in story.body + story.source for story in outline.stories)


def test_show_gives_verdict_rounds_and_tokens_and_never_zero_for_unknown(project, new, command):
    def facts():
        return " ".join(command("story", "show", "shop", "S-1").out.split())

    new("S-1", status="done")
    change_story(project, "S-1", lambda story: replace(story, verdict="judged, no checks", rounds=2))
    assert "Verdict judged, no checks Rounds 2 Tokens unknown" in facts()
    spend(project, date(2027, 1, 4), tokens=Tokens(310_000), story="S-1")
    assert "Tokens 310k" in facts()
    spend(project, date(2027, 1, 4), tokens=Tokens(unknown=True), story="S-1")
    assert "Tokens unknown" in facts()


NOTE = "**2027-01-04 02:30 UTC**\n\n> Seen.\n> # Evidence\n> ```"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# 当前进展\n\nOld\n\n# 证据", f"# 当前进展\n\nOld\n\n{NOTE}\n\n# 证据"),
        ("## progress:\n### Day 1\n## Other", f"## progress:\n### Day 1\n\n{NOTE}\n\n## Other"),
        ("## Scope", f"## Scope\n\n## Progress\n\n{NOTE}"),
        ("```\n# Progress", f"```\n# Progress\n```\n\n# Progress\n\n{NOTE}"),
        ("", f"# Progress\n\n{NOTE}"),
    ],
)
def test_a_note_goes_under_its_heading_and_stays_text(new, before, after):
    text = "\x1b[31mSeen.\r# Evidence\u2028```"
    assert noted(new(body=before), Section.PROGRESS, text, language="en", now=NOW).body == after


def test_a_section_is_found_in_either_language(new):
    story = new(body="# 证据\n\nLog\n## Part\nx\n\n# Other")
    assert section_text(story, Section.EVIDENCE) == "Log\n## Part\nx"
    assert section_text(story, Section.RESUME) == ""


def test_emptying_sections_keeps_their_headings_and_the_rest():
    body = "# Scope\n\nAll\n\n# 当前进展\n\nOld\n## Day 1\nx\n\n# Evidence\n\nLog"
    assert emptied(body, [Section.PROGRESS, Section.EVIDENCE]) == "# Scope\n\nAll\n\n# 当前进展\n\n# Evidence"


def test_history_grows_past_the_limit_of_other_files(project):
    project.history_path.write_text("x" * MIB)
    add_history(project, "One\n# two", "a", NOW)
    add_history(project, "Three", "## b", NOW)
    assert read_history(project)[MIB:] == (
        "\n\n## One # two · 2027-01-04 02:30 UTC\n\n> a\n\n## Three · 2027-01-04 02:30 UTC\n\n> ## b\n"
    )


@pytest.mark.parametrize("first", ["ready", "in_progress", "done"])
@pytest.mark.parametrize(
    "holds",
    [
        {},
        {"behind_jobs": {"S-1": "J-1"}},
        {"held": frozenset({"S-1", "S-2"})},
        {"unmerged": frozenset({"S-1"})},
    ],
)
def test_the_runnable_stories_are_just_those_whose_claim_succeeds(project, new, first, holds):
    new("S-1", status=first)
    new("S-2")
    new("S-3", depends_on=["S-1"])
    full = new("S-4").path
    full.write_text(full.read_text().ljust(MIB, "x"))
    backlog, claimed = replace(load_backlog(project), **holds), []
    for story in backlog.stories:
        with suppress(Refused, KeyError), project.changing():
            claimed.append(claim_story(project, story.id, "R", backlog=backlog).story)
            raise KeyError  # Takes the claim back.
    assert [story.id for story in backlog.runnable] == claimed and "S-4" not in claimed
    assert ("S-2" in claimed) == (first != "in_progress" and "held" not in holds)
    assert "S-4.md: it is nearly 1 MiB" in "".join(backlog_problems(project, backlog))
