"""What agents noticed stays until it becomes a Story, or the human dismisses it."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.cli import run
from perpetuum.commands.stories import cancel_story
from perpetuum.harness import noticed
from perpetuum.harness.noticed import add_noticed, mark_explored, noticed_for_explorer, read_noticed
from perpetuum.health.pending import Timers
from perpetuum.report.facts import gather
from perpetuum.report.page import Page
from tests.run.puppets import WORK, doing, play
from tests.shop import Shop

NOTE = "cart.py rounds each line, so totals drift. See `total()`."


@pytest.fixture
def shop(repo):
    return Shop(repo)


def test_a_note_that_the_explorer_passes_over_reaches_the_human(shop, capsys):
    project, story, now = shop.project, shop.add_story(), datetime.now(UTC)
    _, crew = play(shop, executor=doing(lambda me: (me.sh(WORK), add_noticed(project, NOTE, me.story))))
    [note] = read_noticed(project)
    assert f"{note.id} {story}: {NOTE}" in crew.launches["explorer-1"].prompt
    assert not noticed_for_explorer(project)
    report = Page(gather(project, [], now - timedelta(days=1), now), "en", ZoneInfo("UTC"), Timers.ABSENT)
    assert f"- {note.id} · {story}: {NOTE}" in report.render(None)

    def said(*words):
        capsys.readouterr()
        assert run(list(words)) == 0
        return capsys.readouterr().out.strip()

    assert json.loads(said("review", "--json"))[0]["noticed"] == [
        {"id": note.id, "story": story, "text": NOTE}
    ]
    said("story", "approve", "shop", story)
    assert NOTE in said("review") and json.loads(said("note", "list", "--json"))[0]["project"] == "shop"
    made = shop.story(said("note", "story", "shop", note.id))
    assert (made.title, made.status) == ("cart.py rounds each line, so totals drift", "ready")
    assert NOTE in made.body and story in made.body
    assert run(["note", "story", "shop", note.id]) == 2 and NOTE not in said("review")


def test_one_wrong_id_dismisses_nothing(shop):
    for text in ("One.", "Two.", "Three."):
        add_noticed(shop.project, text)
    one, *rest = read_noticed(shop.project)
    assert run(["note", "dismiss", "shop"]) == run(["note", "dismiss", "shop", one.id, "N-0"]) == 2
    assert run(["note", "dismiss", "shop", one.id]) == 0 and read_noticed(shop.project) == rest
    assert run(["note", "dismiss", "shop", "--all"]) == 0 and not read_noticed(shop.project)


def test_an_explorer_only_puts_a_note_into_an_open_story(shop, monkeypatch):
    add_noticed(shop.project, NOTE)
    [note], story, closed = read_noticed(shop.project), shop.add_story(), shop.add_story()
    cancel_story(shop.project, closed, "Not now.")
    monkeypatch.setenv("PERPETUUM_ROLE", "explorer")
    for words in (["dismiss"], ["story"], ["story", "--into", closed]):
        assert run(["note", words[0], "shop", note.id, *words[1:]]) == 2
    assert run(["note", "story", "shop", note.id, "--into", story]) == 0
    assert NOTE in shop.story(story).body and not read_noticed(shop.project)


def test_each_explorer_gets_the_next_twenty_and_a_full_file_loses_none(shop, monkeypatch):
    project = shop.project
    (project.folder / "noticed.md").write_text("".join(f"- Note {number}.\n" for number in range(30)))
    mark_explored(project, noticed_for_explorer(project))
    assert [note.text for note in noticed_for_explorer(project)] == [f"Note {n}." for n in range(20, 30)]
    monkeypatch.setattr(noticed, "MOST_BYTES", 100)
    add_noticed(project, "Note 30.")
    [archived] = (project.folder / "archive").iterdir()
    assert (len(archived.read_text().splitlines()), len(read_noticed(project))) == (15, 16)
