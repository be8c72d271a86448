import os
import shutil

import pytest

from perpetuum.errors import Refused
from perpetuum.git.merged import unmerged_branches
from perpetuum.git.repository import git_folders, head, short_status
from perpetuum.git.worktrees import open_worktree, retire
from perpetuum.work.checks.landing import land
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.readiness import uncommitted_problem
from perpetuum.work.checks.result import Proof
from perpetuum.work.checks.runner import CheckRunner
from tests.delivery.site import commit
from tests.support import git


def checking(worktree, command="true"):
    prover = Prover(CheckRunner(os.environ), worktree.checkout, worktree.subfolder)
    return lambda _, commit: prover.prove(commit, [command])


@pytest.fixture
def worktree(repo):
    commit(repo, {".gitignore": "*.env\nbuild/\n__pycache__/\n"})
    worktree = open_worktree(repo, "S-1")
    commit(worktree.path, {"cart.txt": "theirs"})
    return worktree


def test_a_folder_that_is_no_repository_gives_nothing(tmp_path):
    for folder in (tmp_path, tmp_path / "gone"):
        assert (head(folder), short_status(folder), git_folders(folder)) == (None, "", ())
    with pytest.raises(Refused, match="git init"):
        open_worktree(tmp_path, "S-1")


def test_a_commit_from_a_worktree_writes_to_two_git_folders(repo, worktree):
    assert git_folders(repo) == (repo / ".git",)
    assert git_folders(worktree.path) == (repo / ".git", repo / ".git/worktrees/S-1")


def test_green_work_lands_once_and_is_cleared_away(repo, worktree):
    (worktree.path / "__pycache__").mkdir()
    (worktree.path / "__pycache__/cart.pyc").touch()
    for _ in range(2):
        assert land(worktree, checking(worktree, "test -e cart.txt"), "Add the cart").commit == head(repo)
    assert git(repo, "log", "--merges", "--format=%s") == "Add the cart"
    assert retire(worktree, keep_branch=False) and retire(worktree, keep_branch=False)
    assert not worktree.path.exists() and git(repo, "branch", "--format=%(refname:short)") == "main"


def test_red_work_does_not_land(repo, worktree):
    before = head(repo)
    landing = land(worktree, checking(worktree, "false"), "Add the cart")
    assert (landing.merged, landing.problem, landing.checks[0].passed, head(repo)) == (
        False,
        "",
        False,
        before,
    )


def test_the_target_stays_the_same_when_the_user_switches_branch(repo, worktree):
    git(repo, "switch", "-qc", "other")
    assert open_worktree(repo, "S-1") == worktree
    assert land(worktree, checking(worktree), "Add the cart").merged
    assert git(repo, "show", "main:cart.txt") == "theirs" and not (repo / "cart.txt").exists()


def test_a_commit_made_during_the_checks_is_checked_too(repo, worktree):
    def check(*commits):
        if not (repo / "broken").exists():
            commit(repo, {"broken": ""})
        return checking(worktree, "test ! -e broken")(*commits)

    assert not land(worktree, check, "Add the cart").merged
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

    def check(*commits):
        (repo / mine).parent.mkdir(exist_ok=True)
        (repo / mine).write_text("mine")
        return Proof()

    before = head(repo)
    landing = land(worktree, check, "Add the cart")
    assert landing.refused and f"overlaps this merge: {mine}." in landing.problem
    assert (repo / mine).read_text() == "mine" and head(repo) == before


def test_catching_up_overwrites_no_ignored_file_in_the_worktree(repo, worktree):
    commit(repo, {"a.env": "tracked now"})
    (worktree.path / "a.env").write_text("precious")
    assert "a.env" in land(worktree, checking(worktree), "Add the cart").problem
    assert (worktree.path / "a.env").read_text() == "precious"


@pytest.mark.parametrize("name", ["README.md", "new.txt"])
def test_uncommitted_work_neither_lands_nor_is_removed(worktree, name):
    (worktree.path / name).write_text("unsaved")
    assert name in land(worktree, checking(worktree), "Add the cart").problem and name in uncommitted_problem(
        worktree
    )
    assert not retire(worktree, keep_branch=True)
    assert (worktree.path / name).read_text() == "unsaved"


def test_unmerged_commits_stay_on_their_branch(repo, worktree):
    assert not retire(worktree, keep_branch=False)
    assert retire(worktree, keep_branch=True) and not worktree.path.exists()
    assert unmerged_branches(repo) == ["perpetuum/S-1"]
    assert (open_worktree(repo, "S-1").path / "cart.txt").exists()
    git(repo, "merge", "-q", "perpetuum/S-1")
    assert unmerged_branches(repo) == []


def test_commits_on_a_detached_head_keep_their_worktree(worktree):
    git(worktree.path, "checkout", "-q", "--detach")
    commit(worktree.path, {"lost.txt": ""})
    assert "detached HEAD" in land(worktree, checking(worktree), "Add the cart").problem
    assert not retire(worktree, keep_branch=True)


def test_the_users_own_worktree_on_an_absent_disk_is_not_forgotten(repo, worktree, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "usb")
    shutil.move(tmp_path / "usb", tmp_path / "unplugged")
    assert retire(worktree, keep_branch=True)
    assert (repo / ".git/worktrees/usb").exists()


def test_a_project_in_a_subfolder_is_checked_there(repo):
    commit(repo, {"apps/shop 店/a.txt": ""})
    worktree = open_worktree(repo / "apps/shop 店", "S-2")
    commit(worktree.folder, {"b 文.txt": ""})
    assert land(worktree, checking(worktree, "test -e a.txt"), "More").merged
    assert (repo / "apps/shop 店/b 文.txt").exists()
