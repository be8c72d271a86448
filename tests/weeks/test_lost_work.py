"""A done Story whose work is not on its target is named, and the manual's restore leaves none."""

import os
import re
import shutil
from pathlib import Path

import pytest

from perpetuum.git.repository import Repository
from perpetuum.harness.stories.record import StoryResult
from perpetuum.work.lost import _lacking, lost_work
from tests.done.rig import COMMIT, Outcome, pending, sh, shop_with
from tests.run.puppets import WORK
from tests.support import git, new_repository, snapshot
from tests.weeks.rig import doctor

pytestmark = pytest.mark.slow
PRUNE = "git reflog expire --expire=now --all; git update-ref -d ORIG_HEAD; git gc -q --prune=now"


def manual(heading):
    """The first block under that heading, without the commands that need a service manager."""
    page = (Path(__file__).parents[2] / "docs/backup.md").read_text()
    block = re.search(rf"(?s)## {heading}\n.*?```sh\n(.*?)```", page)[1]
    return "\n".join(line for line in block.splitlines() if not line.startswith("perpetuum "))


def test_the_manuals_steps_restore_exactly_and_unpacking_over_the_folders_is_noticed(tmp_path, monkeypatch):
    user = Path(os.environ["HOME"])
    monkeypatch.setenv("PERPETUUM_HOME", str(user / ".perpetuum"))
    shop = shop_with(new_repository(user / "shop"), "merge", "test ! -e half || test -e rest")
    waiting = Outcome(shop, f"touch half; {COMMIT}; touch rest").id
    sh(tmp_path, manual("Backing up"))
    saved = snapshot(shop.home.path), snapshot(shop.folder)
    later = Outcome(shop, WORK).id
    assert "lost_work" not in pending(shop)

    sh(tmp_path, "tar -xzpf perpetuum.tgz -C ~")
    assert later in pending(shop)[
        "lost_work"
    ] and f"no longer has the work of what is done: {later}" in doctor(shop)

    sh(tmp_path, manual("Restoring"))
    assert (snapshot(shop.home.path), snapshot(shop.folder)) == saved
    assert "lost_work" not in pending(shop)
    story = shop.story(waiting).path
    story.write_text(story.read_text().replace("status: waiting", "status: ready"))
    assert Outcome(shop, COMMIT, id=waiting).verdict_text == "checked"
    assert git(shop.folder, "ls-files").split() == ["README.md", "half", "rest"]


def test_only_work_that_is_gone_is_named(repo, cli, tmp_path, monkeypatch):
    shop = shop_with(repo, "merge", "true")
    start = git(repo, "rev-parse", "HEAD")
    first = Outcome(shop, "echo 1 > a; git add a; git commit -qm First").id
    second = Outcome(shop, "echo 2 > b; git add b; git commit -qm Second").id
    assert lost_work(shop.project) is None
    note = shop.project.runtime / "landed.json"
    watched = note.read_bytes()
    with monkeypatch.context() as patched:  # Once their times have settled, no record is read again.
        patched.setattr("perpetuum.work.lost._CLOCK_STEP", 0)
        lost_work(shop.project)
        patched.setattr("perpetuum.work.lost.read_record", lambda *_: pytest.fail("a record was read"))
        git(repo, "commit", "-qm", "Later", "--allow-empty")
        assert lost_work(shop.project) is None
        git(repo, "reset", "-q", "HEAD^")
    shutil.copytree(repo, kept := tmp_path / "kept")
    upstream = f"git switch -qc up {start}; touch c; {COMMIT}; git switch -q main"
    for script, lost in {
        f"{upstream}; git rebase -q up; echo 3 > a; {COMMIT}": (),
        f"{upstream}; git rebase -q up; {PRUNE}": (),
        f"git reset -q --soft {start}; git commit -qm All; echo 3 > a; {COMMIT}": (),
        "git revert --no-edit -m 1 HEAD": (),
        f"git reset -q --hard HEAD^; touch c; {COMMIT}": (second,),
        f"git rebase -q --onto {start} HEAD^": (first,),
        f"git reset -q --hard {start}; {PRUNE}": (first, second),
    }.items():
        shutil.rmtree(repo)
        shutil.copytree(kept, repo)
        note.write_bytes(watched)
        sh(repo, script)
        found = lost_work(shop.project)
        assert (found.stories if found else ()) == lost, script

    assert second in cli("project", "accept", "shop").stdout
    note.unlink()
    assert lost_work(shop.project) is None and shop.story(second).status == "done"


def test_a_squash_holds_the_work_of_two_stories_in_whichever_order_they_are_compared(repo):
    start, results = git(repo, "rev-parse", "HEAD"), []
    for name in "ab":
        sh(repo, f"echo 1 > {name}; {COMMIT}")
        commit = git(repo, "rev-parse", "HEAD")
        results.append((name, StoryResult("done", commit=commit, commits=(commit,))))
    sh(repo, f"git reset -q --soft {start}; git commit -qm All; echo 3 > a; git commit -qam Later")
    tip = git(repo, "rev-parse", "HEAD")
    assert [_lacking(Repository(repo), tip, each) for each in (results, results[::-1])] == [set(), set()]
