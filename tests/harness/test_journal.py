"""Crashes, full disks and parallel writers."""

import json
import multiprocessing
import os
import resource
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from perpetuum.formats.merge import merge_lines
from perpetuum.harness.history import add_history, read_history
from perpetuum.harness.stories.claim import read_claims, release_claim
from perpetuum.harness.stories.lifecycle import claim_story
from perpetuum.harness.stories.store import (
    add_story,
    backlog_problems,
    change_story,
    load_backlog,
    load_story,
)
from perpetuum.harness.stories.story import Status
from tests.support import snapshot, wait_for

FORK = multiprocessing.get_context("fork")
NOW = datetime(2027, 1, 4, tzinfo=UTC)
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def claimed(project):
    story = add_story(project, title="Export", summary="S", id="S-1")
    claim_story(project, "S-1", "R")
    return story


def complete(project):
    with project.changing():
        add_history(project, "S-1", "It works.", NOW)
        change_story(project, "S-1", lambda story: replace(story, status=Status.DONE))
        release_claim(project, "S-1")


def killed_at(step, work):
    """Do the work in a child that is really killed before its nth rename or deletion. True if it was."""

    def child():
        steps = iter(range(1000))

        def watch(event, _):
            if event in ("os.rename", "os.remove") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        work()

    process = FORK.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def restore(project, files):
    for path in snapshot(project.folder):
        (project.folder / path).unlink()
    for path, content in files.items():
        (project.folder / path).write_bytes(content)


def crashes(project):
    """Stop once after a crash at each step of completing the Story. Yields whether it had been committed."""
    files = snapshot(project.folder)
    for step in range(100):
        restore(project, files)
        if not killed_at(step, lambda: complete(project)):
            return
        yield (project.runtime / "journal.json").exists()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_change_killed_at_any_step_lands_whole_or_not_at_all(project, claimed):
    seen = set()
    for committed in crashes(project):
        done = load_story(project, "S-1").status is Status.DONE
        assert done == committed == ("It works." in read_history(project)) == (read_claims(project) == [])
        seen.add(done)
    assert seen == {True, False}


def test_hand_edits_between_a_crash_and_its_recovery_are_kept_with_our_change(project, claimed):
    for committed in crashes(project):
        edit(claimed.path, "priority: P1", "priority: P0")
        with project.history_path.open("a") as file:
            file.write("\nMy own note.\n")
        # The recovery is killed too, and must not apply anything twice.
        killed_at(1, lambda: load_backlog(project))
        story, history = load_story(project, "S-1"), read_history(project)
        assert (story.priority, history.count("My own note.")) == ("P0", 1)
        assert (story.status is Status.DONE) == committed == history.count("It works.")


def test_a_merge_with_a_hand_edit_that_is_killed_at_any_step_doubles_and_loses_no_line(project):
    path = project.goal_path
    path.write_text("# A\n\na\n\n# B\n\nb\n")

    def change_beside_a_hand_edit():
        with project.changing():
            project.write(path, "# A\n\nours\na\n\n# B\n\n")
            path.write_text(theirs)

    files, theirs, merged = snapshot(project.folder), "a\n\n# B\n\nb\n", "ours\na\n\n# B\n\n"
    for step in range(100):
        restore(project, files)
        was_killed = killed_at(step, change_beside_a_hand_edit)
        committed = not was_killed or (project.runtime / "journal.json").exists()
        assert backlog_problems(project, load_backlog(project)) == []
        assert project.read(path) == (merged if committed else theirs)
        if not was_killed:
            break


def test_a_hand_edit_saved_while_we_hold_the_lock_is_kept_too(project, claimed):
    with project.changing():
        change_story(project, "S-1", lambda story: replace(story, title="Ours"))
        edit(claimed.path, "# Scope", "# Scope\n\nTheirs.")
    story = load_story(project, "S-1")
    assert (story.title, "Theirs." in story.body) == ("Ours", True)


def test_where_a_hand_edit_clashes_it_wins_and_our_version_is_named(project, claimed):
    next(filter(None, crashes(project)))
    edit(claimed.path, "in_progress", "cancelled")
    board = load_backlog(project)
    assert board.get("S-1").status is Status.CANCELLED
    [problem] = backlog_problems(project, board)
    assert str(ours := project.runtime / "unapplied/S-1.md") in problem
    assert "status: done" in ours.read_text()


def test_a_file_resaved_in_another_encoding_after_a_crash_is_not_rewritten(project, claimed):
    next(filter(None, crashes(project)))
    claimed.path.write_bytes(saved := claimed.path.read_text().encode("utf-16"))
    assert len(load_backlog(project).broken) == 1
    assert claimed.path.read_bytes() == saved


def test_merging_keeps_both_appended_texts():
    assert merge_lines("a\n", "a\ntheirs", "a\nours\n") == ("a\ntheirs\nours\n", False)


def test_an_error_discards_the_writes_of_its_own_block_only(project):
    def fail(path):
        with project.changing():
            project.write(path, "lost")
            raise KeyError

    with project.changing():
        project.write(project.goal_path, "kept")
        with pytest.raises(KeyError):
            fail(project.goal_path)
        assert project.goal() == "kept" != project.goal_path.read_text()
    with pytest.raises(KeyError):
        fail(project.goal_path)
    assert project.goal_path.read_text() == "kept"


def test_a_change_keeps_modes_and_symbolic_links(project, claimed, tmp_path):
    project.history_path.rename(tmp_path / "history.md")
    project.history_path.symlink_to(tmp_path / "history.md")
    claimed.path.chmod(0o640)
    complete(project)
    assert "It works." in (tmp_path / "history.md").read_text()
    assert claimed.path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("words", [("--priority", "P0"), ("--status", "cancelled")])
def test_a_disk_that_takes_no_more_truncates_nothing(project, claimed, cli, words):
    before = snapshot(project.folder)
    result = cli(
        *("story", "update", "shop", "S-1", *words),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert "Nothing was changed" in result.stderr
    assert snapshot(project.folder) == before


def test_threads_exclude_each_other(project, claimed):
    def label(number):
        change_story(project, "S-1", lambda story: replace(story, labels=(*story.labels, f"n{number}")))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(label, range(24)))
    assert len(load_story(project, "S-1").labels) == 24


def test_twenty_writers_half_of_them_killed_lose_nothing_and_share_no_id(project, claimed, tmp_path):
    log = tmp_path / "acknowledged"
    log.touch()

    def write(writer):
        for turn in range(6):
            title = f"w{writer}-{turn}"
            with project.changing():
                story = add_story(project, title=title, summary="S")
                change_story(project, "S-1", lambda s, title=title: replace(s, labels=(*s.labels, title)))
            with log.open("a") as file:
                file.write(json.dumps([story.id, title]) + "\n")

    def doomed(writer):
        # Each dies at another step of a write, holding the lock.
        assert killed_at(12 + writer * 3 // 2, lambda: write(writer))

    writers = [FORK.Process(target=doomed if n % 2 else write, args=(n,)) for n in range(20)]
    for process in writers:
        process.start()
    wait_for(lambda: not any(process.is_alive() for process in writers), timeout=200)
    assert [process.exitcode for process in writers] == [0] * 20
    board = load_backlog(project)
    acknowledged = [json.loads(line) for line in log.read_text().splitlines()]
    assert board.broken == ()
    assert len(dict(acknowledged)) == len(acknowledged) >= 60
    assert all(board.get(id).title == title for id, title in acknowledged)
    assert sorted(board.get("S-1").labels) == sorted(s.title for s in board.stories if s.id != "S-1")
