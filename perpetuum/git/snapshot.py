"""Copies of uncommitted work under private refs, and putting files back from them."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.files import MIB
from perpetuum.git.program import GitFailed, git
from perpetuum.git.repository import empty_tree, git_folders, head, new_commit, ref_name, top_level
from perpetuum.git.status import hidden_edits, read_status, scratch_index, stage

LARGEST_FILE = 100 * MIB


@dataclass(frozen=True)
class Saved:
    ref: str
    files: tuple[str, ...]
    skipped: tuple[str, ...] = ()  # repositories of their own, and files so large that a copy would do harm


def save_uncommitted(folder: Path, label: str) -> Saved | None:
    """Save changed and untracked files, touching neither index nor work tree. None if there are none.

    As in a stash, the commit's last parent holds what was staged.
    """
    if not (checkout := top_level(folder)):
        return None
    hidden = hidden_edits(checkout) if head(checkout) else []
    if not (names := [*read_status(checkout).uncommitted, *hidden]):
        return None
    skipped = tuple(name for name in names if not fits(checkout / name))
    files = tuple(name for name in dict.fromkeys(names) if name not in skipped)
    staged, tree = _write_trees(checkout, files, hidden)
    parents = [commit] if (commit := head(checkout)) else []
    if staged:
        parents.append(new_commit(checkout, staged, parents, f"Staged before {label}"))
    # Named by content, so that a later save under the same label never replaces different work.
    ref = f"refs/perpetuum/saved/{ref_name(label)}-{tree[:8]}{staged[:4]}"
    git(checkout, "update-ref", ref, new_commit(checkout, tree, parents, f"Uncommitted before {label}"))
    return Saved(ref, files, skipped)


def _write_trees(checkout: Path, files: tuple[str, ...], hidden: Sequence[str]) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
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
