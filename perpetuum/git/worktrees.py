"""Making and removing worktrees, so that a kill at any point loses nothing."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.git.program import ask, git, locked_folder
from perpetuum.git.repository import (
    branch_tip,
    commit_of,
    current_branch,
    exclude,
    git_folders,
    is_ancestor,
    require_branch,
    top_level,
)
from perpetuum.git.status import name_some, read_status, unwatched, without_caches

# Inside the project, which is all that a sandboxed agent may write; not under .git, which clients protect;
# and with a leading dot, which test runners skip.
FOLDER = ".perpetuum-worktrees"
_TRIAL = ".trial-"


@dataclass(frozen=True)
class Worktree:
    checkout: Path  # the user's own
    name: str
    target: str
    subfolder: Path = Path()  # where the project lies, if it is not the whole repository

    @property
    def path(self) -> Path:
        return self.checkout / FOLDER / self.name

    @property
    def folder(self) -> Path:
        """The project's folder in this worktree."""
        return self.path / self.subfolder

    @property
    def branch(self) -> str:
        return f"perpetuum/{self.name}"

    @property
    def tip(self) -> str | None:
        return commit_of(self.checkout, f"refs/heads/{self.branch}")

    @property
    def exists(self) -> bool:
        return (self.path / ".git").exists() and not _marker(self.path).exists()


def open_worktree(repo: Path, name: str) -> Worktree:
    """The worktree of that name, made from the current branch if it is new. That branch stays its target."""
    if not (checkout := top_level(repo)):
        raise Refused(f"{repo} is not in a git repository. Run `git init` there, and make a first commit.")
    name = re.sub(r"[^\w-]+", "-", name)
    key = f"perpetuum.{name}.target"
    target = ask(checkout, "config", "--local", key)
    if not target or not commit_of(checkout, f"refs/heads/perpetuum/{name}"):
        branch_tip(checkout, target := require_branch(checkout))
        git(checkout, "config", "--local", key, target)
    worktree = Worktree(checkout, name, target, repo.resolve().relative_to(checkout))
    create(worktree)
    worktree.folder.mkdir(parents=True, exist_ok=True)
    return worktree


def create(worktree: Worktree) -> None:
    """Make the worktree unless it is there. One whose folder was deleted comes back from its branch."""
    checkout, path = worktree.checkout, worktree.path
    with _arranging(checkout):
        if worktree.exists:
            relink(worktree)
            return
        if path.exists() and any(path.iterdir()) and not _marker(path).exists():
            raise Refused(f"{path} holds files, but is no worktree. Move it away, and try again.")
        start = None if worktree.tip else branch_tip(checkout, worktree.target)
        with _holding_no_work(path):
            _discard(checkout, path)
            if start:
                git(checkout, "update-ref", f"refs/heads/{worktree.branch}", start, "")
            git(checkout, "worktree", "add", "--quiet", path, worktree.branch)


def relink(worktree: Worktree) -> None:
    """Git links by absolute paths, so in a moved or copied project a worktree still belongs to the old one.

    Not `git worktree repair`: in a copy, that takes the worktree from the original.
    """
    link = worktree.path / ".git"
    if not link.is_file():
        return
    linked = worktree.path / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
    record = git_folders(worktree.checkout)[0] / "worktrees" / linked.name
    if linked.resolve() != record.resolve() and record.is_dir() and current_branch(record) == worktree.branch:
        (record / "gitdir").write_bytes(bytes(link) + b"\n")
        link.write_bytes(b"gitdir: " + bytes(record) + b"\n")


def retire(worktree: Worktree, *, keep_branch: bool) -> bool:
    """Remove the worktree, and its branch once merged. False, and nothing removed, if it holds work."""
    checkout, path = worktree.checkout, worktree.path
    with _arranging(checkout):
        if work_left(worktree, keep_branch=keep_branch):
            return False
        with _holding_no_work(path):
            _discard(checkout, path)
        if not keep_branch and (tip := worktree.tip):
            git(checkout, "update-ref", "-d", f"refs/heads/{worktree.branch}", tip)
        if not keep_branch:
            ask(checkout, "config", "--local", "--remove-section", f"perpetuum.{worktree.name}")
    return True


def work_left(worktree: Worktree, *, keep_branch: bool = False) -> str:
    """What would be lost with the worktree, in words. Empty if nothing."""
    checkout, path = worktree.checkout, worktree.path
    tip = None if keep_branch else worktree.tip
    if tip and not is_ancestor(checkout, tip, f"refs/heads/{worktree.target}"):
        return f"commits that {worktree.target} lacks"
    if _marker(path).exists() or not path.exists():
        return ""
    if not worktree.exists or current_branch(path) != worktree.branch:
        return f"something other than the branch {worktree.branch}"
    if (git_folders(path)[-1] / "modules").exists():
        return "submodules, which may have commits of their own"
    status = read_status(path)
    loose = without_caches(path, status.untracked + status.ignored)
    return name_some([*status.conflicted, *status.modified, *unwatched(path), *loose])


def unmerged_branches(folder: Path) -> list[str]:
    """Our branches with commits that neither their target nor the current branch has."""

    def is_merged(name: str) -> bool:
        targets = ("HEAD", ask(folder, "config", "--local", f"perpetuum.{name}.target"))
        return any(is_ancestor(folder, f"refs/heads/perpetuum/{name}", each) for each in targets if each)

    names = ask(folder, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/perpetuum/") or ""
    return [f"perpetuum/{name}" for name in names.split() if not is_merged(name)]


@contextmanager
def merge_lock(checkout: Path) -> Iterator[None]:
    """One merge at a time in a repository, whoever asks."""
    with locked_folder(git_folders(checkout)[0]):
        yield


@contextmanager
def trial(checkout: Path, commit: str) -> Iterator[Path]:
    """A throw-away checkout of a commit, where no uncommitted or ignored file can make a check pass."""
    with merge_lock(checkout):
        # A new name each time: the checks of a killed command may still be writing to the old one.
        path = checkout / FOLDER / f"{_TRIAL}{os.urandom(4).hex()}"
        try:
            with _arranging(checkout):
                path.mkdir()
                git(checkout, "worktree", "add", "--quiet", "--detach", path, commit)
            yield path
        finally:
            with _arranging(checkout):
                for leftover in path.parent.glob(f"{_TRIAL}*"):
                    _discard(checkout, leftover)


@contextmanager
def _arranging(checkout: Path) -> Iterator[None]:
    (checkout / FOLDER).mkdir(exist_ok=True)
    with locked_folder(checkout / FOLDER):
        exclude(checkout, FOLDER)
        yield


@contextmanager
def _holding_no_work(path: Path) -> Iterator[None]:
    """Mark a folder as half made or half removed. After a kill the mark stays, and the rest may go."""
    _marker(path).touch()
    yield
    _marker(path).unlink()


def _marker(path: Path) -> Path:
    return path.with_name(f".{path.name}.unfinished")


def _discard(checkout: Path, path: Path) -> None:
    # Not `git worktree prune`: that also forgets the user's worktrees on a disk that we cannot see just now.
    for record in git_folders(checkout)[0].glob("worktrees/*/gitdir"):
        with suppress(FileNotFoundError):
            if (record.parent / os.fsdecode(record.read_bytes()).rstrip("\n")).resolve() == path / ".git":
                shutil.rmtree(record.parent)
    shutil.rmtree(path, ignore_errors=True)
