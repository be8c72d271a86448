"""What an agent may change in a Story through our commands."""

import pytest

from perpetuum.commands import desk
from perpetuum.commands.stories import update_story
from perpetuum.errors import Refused
from perpetuum.harness.history import lasting_notes
from tests.shop import Shop

BODY = "# Scope\n\nAll.\n\n# Acceptance criteria\n\n- It is fast."


@pytest.mark.parametrize(
    ("role", "status", "change", "said"),
    [
        ("explorer", "ready", {"status": "done"}, "Only the Validator"),
        ("explorer", "candidate", {"checks": ["true"]}, "its checks stay"),
        ("explorer", "ready", {"kind": "delivery"}, "only the human changes it"),
        ("explorer", "ready", {"body": "Anything goes."}, "with --reason"),
        ("executor", "ready", {"body": "Anything goes.", "reason": "Too hard"}, "do not change its criteria"),
        ("explorer", "done", {"title": "Something else"}, "stays as it is"),
        ("explorer", "done", {"section": "scope", "body": "Less."}, "stays as it is"),
    ],
)
def test_an_agent_cannot_make_a_story_easier(repo, monkeypatch, role, status, change, said):
    shop = Shop(repo)
    id = shop.add_story(status=status, checks=("make test",), body=BODY)
    before = shop.story(id).path.read_text()
    monkeypatch.setenv("PERPETUUM_ROLE", role)
    with pytest.raises(Refused, match=said):
        update_story(shop.project, id, **change)
    assert shop.story(id).path.read_text() == before


def test_an_agent_notes_progress_adds_checks_and_reshapes(repo, monkeypatch):
    shop = Shop(repo)
    id = shop.add_story(checks=("make test",), body=BODY)
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    update_story(shop.project, id, section="progress", append=True, body="# Acceptance criteria\n\nHalf way.")
    monkeypatch.setenv("PERPETUUM_ROLE", "explorer")
    update_story(shop.project, id, checks=["make test", "make lint"], section="scope", body="The export.")
    story = update_story(shop.project, id, section="acceptance", body="- Under 1 s.", reason="Measurable")
    assert story.checks == ("make test", "make lint")
    assert all(text in story.body for text in ("Half way.", "The export.", "Under 1 s.", "Measurable"))


def test_a_standing_note_is_kept_only_with_what_was_absorbed(repo, cli):
    shop = Shop(repo)
    item = cli("tell", "shop", "Always use tabs.").stdout
    id = next(word.strip(".:") for word in item.split() if word.startswith("I-"))
    with pytest.raises(Refused):
        desk.absorb(shop.project, "I-20200101-01", "Noted.", "Use spaces.")
    cli("absorb", "shop", id, "Noted.", "--remember", "Use\ntabs.")
    assert lasting_notes(shop.project) == "- Use tabs."
