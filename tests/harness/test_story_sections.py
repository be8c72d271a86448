"""Listing some Stories, and changing one part of one."""

import json

import pytest

from perpetuum.cli import run
from perpetuum.commands.stories import update_story
from perpetuum.errors import Refused
from perpetuum.harness.noticed import read_noticed
from perpetuum.harness.stories.story import Section, section_text
from tests.benchmarks.prompts import add_done
from tests.shop import Shop

BODY = "Intro.\n\n## Acceptance criteria\n\n- Old.\n\n## Mine\n\n```\n# Scope\n```\n\n## Progress\n\nHalf."


@pytest.fixture
def shop(repo):
    return Shop(repo)


def listed(capsys, *flags):
    assert run(["story", "list", "shop", "--json", *flags]) == 0
    return [story["status"] for story in json.loads(capsys.readouterr().out)]


def test_a_title_makes_a_story_and_the_list_can_be_narrowed(shop, capsys):
    add_done(shop, 25)
    assert run(["story", "create", "shop", "--title", "Export"]) == 0
    dropped = shop.add_story()
    assert run(["story", "cancel", "shop", dropped, "--reason", "Not wanted."]) == 0
    assert not capsys.readouterr().err
    assert "Cancelled: Not wanted." in section_text(shop.story(dropped), Section.DECISIONS)
    assert listed(capsys, "--open") == ["ready"]
    assert listed(capsys, "--status", "cancelled,Done") == ["done"] * 25 + ["cancelled"]
    assert listed(capsys, "--open", "--status", "waiting") == []
    for flags in (["--status", "redy"], ["--open", "--status", "done"]):
        assert run(["story", "list", "shop", *flags]) == Refused.exit_code


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("- New.", "- New."),
        ("# Acceptance criteria\n\n- New.\n", "- New."),
        ("# Speed\n- New.", "### Speed\n- New."),
        ("```\n# open", "```\n# open\n```"),
    ],
)
def test_one_section_changes_and_the_rest_stays(shop, text, kept):
    story = update_story(shop.project, shop.add_story(body=BODY), section="Acceptance criteria", body=text)
    assert story.body.strip() == BODY.replace("- Old.", kept)


def test_a_section_is_added_to_or_made_and_a_slip_loses_nothing(shop):
    id = shop.add_story(body=BODY)
    update = ["story", "update", "shop", id]
    for slip in (
        ["--section", "scope"],
        ["--append", "--body", "x"],
        ["--section", "nowhere", "--body", "x"],
        ["--section", "scope", "--body", "x\n# Progress\ny"],
    ):
        assert run([*update, *slip]) == Refused.exit_code and shop.story(id).body.strip() == BODY
    assert run([*update, "--section", "progress", "--append", "--body", "All."]) == 0
    assert run([*update, "--section", "scope", "--body", "CSV only.", "--reason", "As asked."]) == 0
    story = shop.story(id)
    assert section_text(story, Section.PROGRESS).startswith("Half.") and "> All." in story.body
    assert section_text(story, Section.SCOPE) == "CSV only." and "> As asked." in story.body


def test_an_agent_says_what_blocks_it_and_what_it_noticed(shop, monkeypatch):
    monkeypatch.setenv("PERPETUUM_PROJECT", "shop")
    monkeypatch.setenv("PERPETUUM_STORY", "S-1")
    monkeypatch.setattr("perpetuum.cli.agent.submit", (given := []).append)
    for words in (["No key.", "--blocked"], ["**Blocked:** no key."], ["Blocked users cannot log in now."]):
        assert run(["agent", "report", *words, "--noticed", "Totals\ndrift."]) == 0
    assert [report.blocked for report in given] == [True, True, False]
    assert [note.line for note in read_noticed(shop.project)] == ["S-1: Totals drift."]
