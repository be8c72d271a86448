"""What a kill or a full disk leaves in the private repositories, the next run gets over by itself."""

import resource
import subprocess
import sys
from contextlib import contextmanager, suppress
from unittest.mock import patch

import pytest

from perpetuum.commands.stories import update_story
from perpetuum.git import worktrees
from perpetuum.git.branches import reserve_branch
from perpetuum.git.checkouts import copy_ignored
from perpetuum.git.private import PrivateRepository
from perpetuum.git.repository import Repository
from perpetuum.git.stale_locks import remove_stale_locks
from perpetuum.harness.home import Home
from perpetuum.sandbox.dirs import private_dirs
from perpetuum.sandbox.git_files import frozen_git_files
from perpetuum.work.landing import Destination, finish_landings
from perpetuum.work.workspaces import open_workspace, take_workspace
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.support import git, wait_for

pytestmark = pytest.mark.slow


def begun(repo, script=f"touch first; {COMMIT}", **team):
    """A project, and the worktree of its Story that lacks the file `second`."""
    shop = shop_with(repo, "merge", "test -e second", **team)
    id = Outcome(shop, script).id
    update_story(shop.project, id, status="ready")
    return shop, open_workspace(shop.project, id).worktree


def finished(shop, id, first=":"):
    outcome = Outcome(shop, f"{first}; touch second; git add second; git commit -qm Second", id=id)
    assert outcome.verdict_text == "checked" and not outcome.rejections, outcome.log
    assert "warning" not in outcome.log and not list(shop.project.worktrees.iterdir()), outcome.log
    return outcome


@contextmanager
def no_room():
    """No file can grow, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_locks_of_killed_gits_are_removed(repo):
    shop, worktree = begun(repo)
    name, agents, keeper = worktree.name, worktree.checkout / ".git", shop.project.keeper_repository
    both = ("packed-refs.lock", "packed-refs.new", "HEAD.lock", "refs/heads/main.lock")
    locks = [folder / each for folder in (agents, keeper) for each in both]
    locks += [keeper / f"refs/stories/{name}.lock", agents / f"refs/heads/perpetuum/{name}.lock"]
    locks += [
        agents / "index.lock",
        *(agents / f"worktrees/{name}/{each}.lock" for each in ("index", "HEAD")),
    ]
    for lock in locks:
        lock.touch()
    sh(repo, f"touch mine; {COMMIT}")
    finished(shop, name)
    assert not [lock for lock in locks if lock.exists()]


def test_a_lock_that_is_left_during_a_run_is_gone_in_the_next_round(repo):
    shop = shop_with(repo, "merge", "test -e a", max_rounds=2)
    outcome = Outcome(shop, "touch a $(git rev-parse --git-path index.lock)", COMMIT)
    assert outcome.verdict_text == "checked"


def test_a_landing_that_a_commit_of_the_user_overtakes_leaves_no_file_behind(repo, tmp_path):
    (armed := tmp_path / "armed").touch()
    commit = "git update-ref refs/heads/main $(git commit-tree -p main -m Mine main^{tree})"
    smudge = f'[ "$PWD" != {repo} ] || ! rm {armed} 2>/dev/null || {commit}; cat'
    git(repo, "config", "filter.race.smudge", smudge)
    shop = shop_with(repo, "merge", "true", start="echo 'm filter=race' > .gitattributes; touch gone")
    first = Outcome(shop, f"for f in a m README.md; do echo new > $f; done; rm gone; {COMMIT}")
    assert first.verdict_text == "waiting" and git(repo, "log", "-1", "--format=%s") == "Mine"
    finish_landings(shop.home)
    assert not git(repo, "status", "--porcelain")


def test_the_lock_of_a_live_git_stays_and_so_does_one_behind_a_link(repo, tmp_path):
    shop, worktree = begun(repo)
    agents, go = worktree.checkout, tmp_path / "go"
    (users := repo / ".git/refs/heads/main.lock").touch()
    (agents / ".git/refs/linked").symlink_to(users.parent)
    (stale := agents / ".git/index.lock").touch()
    (worktree.path / "first").write_text("More.")
    editor = f"core.editor=until test -e {go}; do sleep 0.05; done; echo Slow >"
    words = ["env", "-u", "GIT_EDITOR", "git", "-c", editor, "commit", "-qa"]
    with subprocess.Popen(words, cwd=worktree.path) as committing:
        try:
            wait_for((live := agents / f".git/worktrees/{worktree.name}/index.lock").exists)
            remove_stale_locks(agents, shop.project)
            assert (live.exists(), users.exists(), stale.exists()) == (True, True, False)
        finally:
            go.touch()
    assert committing.returncode == 0


@pytest.mark.parametrize("keeper_too", [False, True])
def test_a_merge_into_the_worktree_that_is_killed_half_way_is_undone(repo, tmp_path, keeper_too):
    armed = tmp_path / "armed"
    victims = "$PPID" + " $(ps -o ppid= -p $PPID)" * keeper_too
    smudge = f"case $PWD in */worktrees/*) ! rm {armed} 2>/dev/null || kill -9 {victims};; esac; cat"
    git(repo, "config", "filter.fatal.smudge", smudge)
    shop, worktree = begun(repo, start="echo 'm filter=fatal' > .gitattributes; echo old > b")
    sh(repo, f"for f in a b m z; do echo new > $f; done; {COMMIT}")
    armed.touch()
    script = (
        "from tests.done.rig import *; from perpetuum.harness.home import Home; shop = Shop.__new__(Shop); "
        f"shop.project = Home.current().project('shop'); Outcome(shop, ':', id='{worktree.name}')"
    )
    status = subprocess.run([sys.executable, "-c", script], cwd=__file__.rpartition("/tests/")[0]).returncode
    assert status == -9 * keeper_too and not armed.exists()
    assert (worktree.path / "a").exists() and not (worktree.path / "z").exists()
    if not keeper_too:
        update_story(shop.project, worktree.name, status="ready")
    finished(shop, worktree.name)
    assert sh(repo, "cat a b m z first").split() == ["new"] * 4


def test_a_start_that_is_cut_short_keeps_its_branch_and_its_base(repo):
    shop = shop_with(repo, "merge", "test -e second", target="main")
    project, id = shop.project, shop.add_story()
    reserve_branch(project, Repository(repo), id, "main")
    with (
        patch.object(worktrees, "add_checkout", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        take_workspace(project, project.team(), repo, shop.story(id), resumed=False)
    sh(repo, f"touch mine; {COMMIT}")
    finished(shop, id, f'test "$(git branch --show-current)" = perpetuum/{id} || exit')


def test_a_full_disk_leaves_no_half_copy(repo, tmp_path):
    sh(repo, "echo .env > .gitignore")
    (to := tmp_path / "to").mkdir()
    script = (
        "from perpetuum.git import checkouts as c; from pathlib import Path; import resource; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
        f"c.copy_ignored(c.Repository(Path('{repo}')), Path('{to}'), ['.env'])"
    )
    (repo / ".env").write_text(text := "A=1\n" * 1000)
    assert b"too large" in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr
    copy_ignored(Repository(repo), to, [".env"])
    assert [path.read_text() for path in to.iterdir()] == [text]


def test_a_full_disk_leaves_no_empty_file_that_git_would_stop_at(repo):
    shop, worktree = begun(repo)
    dirs = private_dirs(shop.project)
    for step in (lambda: frozen_git_files(dirs, None), lambda: worktrees.register(worktree)):
        with suppress(OSError), no_room():
            step()
    PrivateRepository.of(shop.project).update()
    finished(shop, worktree.name)


def test_a_kill_while_a_branch_that_is_checked_out_nowhere_moves_leaves_no_lock(repo, monkeypatch):
    (home := Home.current()).path.mkdir()
    lock, real = repo / ".git/refs/heads/elsewhere.lock", Repository.git

    def killed(self, *words, **options):
        if words[0] == "update-ref":
            lock.touch()
            raise KeyboardInterrupt
        return real(self, *words, **options)

    monkeypatch.setattr(Repository, "git", killed)
    with pytest.raises(KeyboardInterrupt):
        Destination(Repository(repo), "elsewhere", home).move("", git(repo, "rev-parse", "HEAD"))
    finish_landings(home)
    assert not lock.exists() and not list(home.landings.iterdir())
