import os
import shutil

import pytest

from perpetuum.errors import Refused
from perpetuum.git.merged import is_merged
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import create, retire
from perpetuum.harness.home import Home
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.landing import Destination
from perpetuum.work.merging import checked_merge
from perpetuum.work.readiness import uncommitted_problem
from tests.delivery.driver import commit
from tests.done.rig import sh, worktree_inside
from tests.support import git


def land(worktree, command="true", meanwhile=lambda: None):
    runner = CheckRunner(os.environ, before_each=meanwhile)
    checker = Checker(
        Prover(runner, worktree.checkout, worktree.subfolder, workplace=worktree.repository), (command,)
    )
    return checked_merge(
        worktree, Destination(worktree.checkout, "main", Home.current()), checker, "Add the cart"
    )


def head(repo):
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def worktree(repo):
    commit(repo, {".gitignore": "*.env\nbuild/\n__pycache__/\n"})
    worktree = worktree_inside(repo, "S-1")
    commit(worktree.path, {"cart.txt": "theirs"})
    return worktree


def test_a_folder_outside_git_has_no_repository(tmp_path):
    assert Repository.find(tmp_path) is None and Repository.find(tmp_path / "gone") is None


@pytest.mark.parametrize(
    "damage",
    [
        "echo '[broken' >> .git/config",
        "echo nonsense > .git/refs/heads/perpetuum/S-1",
        "rm -f .git/objects/$(git rev-parse perpetuum/S-1 | sed 's,..,&/,')",
        "rm .git/HEAD",
    ],
)
def test_a_git_that_fails_gives_no_answer(repo, worktree, damage):
    assert not is_merged(worktree.checkout, worktree.branch, "main")
    sh(repo, damage)
    with pytest.raises(GitFailed):
        is_merged(worktree.checkout, worktree.branch, "main")


def test_a_commit_from_a_worktree_writes_to_two_git_folders(repo, worktree):
    assert worktree.checkout.git_folders() == (repo / ".git",)
    assert worktree.repository.git_folders() == (repo / ".git", repo / ".git/worktrees/S-1")


def test_green_work_lands_once_and_is_cleared_away(repo, worktree):
    (worktree.path / "__pycache__").mkdir()
    (worktree.path / "__pycache__/cart.pyc").touch()
    for _ in range(2):
        assert land(worktree, "test -e cart.txt").commit == head(repo)
    assert git(repo, "log", "--merges", "--format=%s") == "Add the cart"
    assert retire(worktree, keep_branch=False) and retire(worktree, keep_branch=False)
    assert not worktree.path.exists() and git(repo, "branch", "--format=%(refname:short)") == "main"


def test_red_work_does_not_land(repo, worktree):
    before = head(repo)
    assert not land(worktree, "false").proof.passed and head(repo) == before


def test_the_target_stays_the_same_when_the_user_switches_branch(repo, worktree):
    git(repo, "switch", "-qc", "other")
    assert land(worktree).proof.passed
    assert git(repo, "show", "main:cart.txt") == "theirs" and not (repo / "cart.txt").exists()


def test_a_commit_made_during_the_checks_is_checked_too(repo, worktree):
    breaking = "test -e broken || { touch broken; git add broken; git commit -qm Broken; }"
    assert not land(worktree, "test ! -e broken", lambda: sh(repo, breaking)).proof.passed
    assert not (repo / "cart.txt").exists()


@pytest.mark.parametrize(
    ("theirs", "mine"),
    [
        ("README.md",) * 2,
        ("new.txt",) * 2,
        ("a.env",) * 2,
        ("build/out",) * 2,
        ("x.env/y", "x.env"),
        ("d", "d/e.env"),
    ],
)
def test_the_users_overlapping_work_refuses_the_merge(repo, worktree, theirs, mine):
    git(repo, "config", "merge.autoStash", "true")
    commit(worktree.path, {theirs: "theirs"})

    before = head(repo)
    with pytest.raises(Refused, match=f"overlaps this merge into main: {mine}."):
        land(worktree, meanwhile=lambda: sh(repo, f"mkdir -p $(dirname {mine}); printf mine > {mine}"))
    assert (repo / mine).read_text() == "mine" and head(repo) == before


def test_catching_up_overwrites_no_ignored_file_in_the_worktree(repo, worktree):
    commit(repo, {"a.env": "tracked now"})
    (worktree.path / "a.env").write_text("precious")
    with pytest.raises(Refused, match=r"a\.env"):
        land(worktree)
    assert (worktree.path / "a.env").read_text() == "precious"


@pytest.mark.parametrize("name", ["README.md", "new.txt"])
def test_uncommitted_work_neither_lands_nor_is_removed(worktree, name):
    (worktree.path / name).write_text("unsaved")
    with pytest.raises(Refused, match=name):
        land(worktree)
    assert name in uncommitted_problem(worktree)
    assert not retire(worktree, keep_branch=True)
    assert (worktree.path / name).read_text() == "unsaved"


def test_unmerged_commits_stay_on_their_branch(repo, worktree):
    assert not retire(worktree, keep_branch=False)
    assert retire(worktree, keep_branch=True) and not worktree.path.exists()
    assert not is_merged(worktree.checkout, worktree.branch, "main")
    create(worktree)
    assert (worktree.path / "cart.txt").exists()
    git(repo, "merge", "-q", "perpetuum/S-1")
    assert is_merged(worktree.checkout, worktree.branch, "main")


def test_commits_on_a_detached_head_keep_their_worktree(worktree):
    git(worktree.path, "checkout", "-q", "--detach")
    commit(worktree.path, {"lost.txt": ""})
    with pytest.raises(Refused, match="detached HEAD"):
        land(worktree)
    assert not retire(worktree, keep_branch=True)


def test_the_users_own_worktree_on_an_absent_disk_is_not_forgotten(repo, worktree, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "usb")
    shutil.move(tmp_path / "usb", tmp_path / "unplugged")
    assert retire(worktree, keep_branch=True)
    assert (repo / ".git/worktrees/usb").exists()


def test_a_project_in_a_subfolder_is_checked_there(repo):
    commit(repo, {"apps/shop 店/a.txt": ""})
    worktree = worktree_inside(repo / "apps/shop 店", "S-2")
    commit(worktree.folder, {"b 文.txt": ""})
    assert land(worktree, "test -e a.txt").proof.passed
    assert (repo / "apps/shop 店/b 文.txt").exists()
