"""The index of finished Stories makes reading cheaper, and changes no result."""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.harness.stories import index, store
from perpetuum.harness.stories.store import change_story, load_backlog
from perpetuum.harness.stories.story import Status
from perpetuum.harness.waiting import next_due, refresh
from tests.shop import Shop


def write(project, id, head):
    (path := project.stories_folder / f"{id}.md").write_text(f"---\ntitle: One\n{head}\n---\n")
    return path


@pytest.fixture
def project(repo, monkeypatch):
    project = Shop(repo).project
    for number in range(30):
        write(project, f"S-{number}", f"status: done\npriority: P{number % 4}")
    monkeypatch.setattr(index, "_has_settled", lambda stamp, now: True)
    assert not load_backlog(project, history=False).stories
    return project


def test_a_finished_story_is_read_only_when_something_needs_it(project, monkeypatch):
    write(project, "S-next", "depends_on: [s-3]")
    read, parse = [], store.parse_story
    monkeypatch.setattr(store, "parse_story", lambda path, text: read.append(path.stem) or parse(path, text))
    backlog = load_backlog(project, history=False)
    assert backlog.has_done and read == ["S-next"]
    assert [story.id for story in backlog.runnable] == ["S-next"] and read == ["S-next", "S-3"]
    assert backlog.revisions() == [story.revision for story in load_backlog(project).stories]


def test_every_edit_shows_even_one_that_keeps_the_size_and_the_date(project):
    before = (path := project.stories_folder / "S-0.md").stat()
    path.write_text(path.read_text().replace("status: done\npriority: P0", "status: ready\npriority: P"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    (project.stories_folder / "S-1.md").unlink()
    write(project, "S-2", "status: done\nprioritty: P1")
    with project.changing():
        change_story(project, "S-3", lambda story: replace(story, status=Status.READY))
        backlog = load_backlog(project, history=False)
    assert [story.id for story in backlog.stories] == ["S-3", "S-2"] and backlog.get("S-1") is None
    assert [error.path for error in backlog.broken] == [path]


def test_a_damaged_index_is_made_anew(project):
    (path := project.runtime / "finished.json").write_text('{"S-1.md": [')
    assert len(load_backlog(project, history=False).notes) == 30 and "S-29" in path.read_text()


def test_a_repeat_counts_from_its_newest_copy(project):
    write(project, "S-daily", "status: done\nrepeat: 0 2 * * *\ndone_at: 2027-01-01T03:00:00Z")
    for day in range(2, 28):
        write(project, f"S-c{day}", f"status: done\nrepeat_of: S-daily\ndone_at: 2027-01-{day:02}T03:00:00Z")
    due = datetime(2027, 1, 28, 2, tzinfo=UTC)
    assert next_due(project, load_backlog(project, history=False)) == due
    assert not refresh(project, due - timedelta(seconds=1)) and refresh(project, due)
