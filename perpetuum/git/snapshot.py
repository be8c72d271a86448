"""Copies of uncommitted work under private refs, and putting files back from them."""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.files import MIB
from perpetuum.git.program import GitFailed, git, scratch_for
from perpetuum.git.repository import commit_of, empty_tree, git_folders, head, new_commit, ref_name, top_level
from perpetuum.git.status import hidden_edits, read_status, scratch_index, stage, without_caches

SAVED = "refs/perpetuum/saved"
LARGEST_FILE = 100 * MIB
_MOST_UNTRACKED = 1000
_KEPT_COPIES, _KEPT_DAYS = 200, 90


@dataclass(frozen=True)
class Saved:
    ref: str
    files: tuple[str, ...]
    skipped: tuple[str, ...] = ()  # repositories of their own, and files so large that a copy would do harm


def save_uncommitted(folder: Path, label: str, *, modest: bool = False) -> Saved | None:
    """Save changed and untracked files, touching neither index nor work tree. None if there are none.

    As in a stash, the commit's last parent holds what was staged. A `modest` copy is one that is made often:
    it leaves out caches, and untracked files in bulk.
    """
    if not (checkout := top_level(folder)):
        return None
    status, commit = read_status(checkout), head(checkout)
    hidden = hidden_edits(checkout) if commit else []
    untracked = _few(checkout, status.untracked) if modest else status.untracked
    if not (names := [*status.conflicted, *status.modified, *untracked, *hidden]):
        return None
    fitting = {name: fits(checkout / name) for name in names}
    files, skipped = (tuple(name for name in fitting if fitting[name] is fit) for fit in (True, False))
    staged, tree = _write_trees(checkout, files, hidden)
    # Named by content, so that a later save under the same label never replaces different work.
    ref = f"{SAVED}/{ref_name(label)}-{tree[:8]}{staged[:4]}"
    parents = [commit] if commit else []
    if commit and (earlier := commit_of(checkout, f"{ref}^")):
        if earlier == commit:
            return Saved(ref, files, skipped)
        ref += commit[:4]
    if staged:
        parents.append(new_commit(checkout, staged, parents, f"Staged before {label}"))
    git(checkout, "update-ref", ref, new_commit(checkout, tree, parents, f"Uncommitted before {label}"))
    return Saved(ref, files, skipped)


def expire_saved(checkout: Path) -> None:
    """Delete the copies that are both old and far from the newest, much as git expires its reflogs."""
    form = "--format=%(committerdate:unix) %(refname)"
    rows = git(checkout, "for-each-ref", "--sort=-committerdate", form, SAVED).splitlines()[_KEPT_COPIES:]
    limit = time.time() - _KEPT_DAYS * 24 * 3600
    if old := [ref for made, _, ref in (row.partition(" ") for row in rows) if made and int(made) < limit]:
        git(checkout, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in old))


def _few(checkout: Path, untracked: Sequence[str]) -> Sequence[str]:
    """Without caches. Of a data set that nobody has ignored, only the files that were written last."""
    found = []
    for name in without_caches(checkout, untracked):
        with suppress(OSError):
            found.append((name, (checkout / name).lstat()))
    room, names = LARGEST_FILE, []
    for name, facts in sorted(found, key=lambda each: -each[1].st_ctime)[:_MOST_UNTRACKED]:
        if facts.st_size <= room:
            room -= facts.st_size
            names.append(name)
    return sorted(names)


def _write_trees(checkout: Path, files: tuple[str, ...], hidden: Sequence[str]) -> tuple[str, str]:
    with scratch_for(checkout) as scratch:
        index = Path(scratch, "index")
        variables = {"GIT_INDEX_FILE": str(index)}
        with suppress(FileNotFoundError):
            shutil.copy2(git_folders(checkout)[-1] / "index", index)
        staged = ""
        with suppress(GitFailed):  # an index in mid-conflict is no tree
            staged = git(checkout, "write-tree", variables=variables)
        # An edit that the index is told not to see is the user's work too.
        names = "".join(f"{name}\0" for name in hidden)
        for flag in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
            git(checkout, "update-index", flag, "-z", "--stdin", stdin=names, variables=variables)
        stage(checkout, files, variables)
        return staged, git(checkout, "write-tree", variables=variables)


def fits(path: Path) -> bool:
    """Whether a copy can hold it: a repository of its own is a folder, and a huge file would do harm."""
    return path.is_symlink() or not path.exists() or (path.is_file() and path.stat().st_size <= LARGEST_FILE)


def save_files(checkout: Path, names: Sequence[str], ref: str, message: str) -> None:
    """Save just these files as they are, in a commit on top of HEAD."""
    parents = [commit] if (commit := head(checkout)) else []
    with scratch_index(checkout, commit or empty_tree(checkout)) as variables:
        stage(checkout, names, variables)
        tree = git(checkout, "write-tree", variables=variables)
    git(checkout, "update-ref", ref, new_commit(checkout, tree, parents, message))


def put_files(checkout: Path, source: str, names: Sequence[str]) -> None:
    """Make these files as that commit has them, which may be absent. The index is left alone."""
    if not names:
        return
    held = set(git(checkout, "ls-tree", "-r", "-z", "--name-only", source).split("\0"))
    for name in (name for name in names if name not in held):
        if (checkout / name).parent.resolve() != checkout.resolve() / Path(name).parent:
            continue  # What lies behind a link is not the checkout's.
        (checkout / name).unlink(missing_ok=True)
        with suppress(OSError):  # It stops at the first folder that holds more.
            os.removedirs((checkout / name).parent)
    with scratch_index(checkout, source) as variables:
        wanted = "".join(f"{name}\0" for name in names if name in held)
        git(checkout, "checkout-index", "--force", "-z", "--stdin", stdin=wanted, variables=variables)


def put_index(checkout: Path, source: str, names: Sequence[str]) -> None:
    if names:
        options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        git(
            checkout,
            "reset",
            *options,
            source,
            stdin="\0".join(names),
            variables={"GIT_LITERAL_PATHSPECS": "1"},
        )


def staged_in(checkout: Path, saved: str) -> str:
    """The commit that holds what was staged when that copy was made."""
    return git(checkout, "rev-parse", f"{saved}^@").split()[-1]
