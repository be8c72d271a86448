"""A copy of the user's uncommitted work, under a private ref."""

import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.files import MIB
from perpetuum.git.program import GitFailed, git
from perpetuum.git.repository import git_folders, head, new_commit, top_level
from perpetuum.git.status import read_status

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
    if not (checkout := top_level(folder)) or not (names := read_status(checkout).uncommitted):
        return None
    skipped = tuple(name for name in names if name.endswith("/") or _is_huge(checkout / name))
    files = tuple(name for name in dict.fromkeys(names) if name not in skipped)
    staged, tree = _write_trees(checkout, files)
    parents = [commit] if (commit := head(checkout)) else []
    if staged:
        parents.append(new_commit(checkout, staged, parents, f"Staged before {label}"))
    # Named by content, so that a later save under the same label never replaces different work.
    ref = f"refs/perpetuum/saved/{re.sub(r'[^0-9A-Za-z_-]+', '-', label)}-{tree[:8]}{staged[:4]}"
    git(checkout, "update-ref", ref, new_commit(checkout, tree, parents, f"Uncommitted before {label}"))
    return Saved(ref, files, skipped)


def _write_trees(checkout: Path, files: tuple[str, ...]) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        variables = {"GIT_INDEX_FILE": str(index)}
        with suppress(FileNotFoundError):
            shutil.copy2(git_folders(checkout)[-1] / "index", index)
        staged = ""
        with suppress(GitFailed):  # an index in mid-conflict is no tree
            staged = git(checkout, "write-tree", variables=variables)
        names = "".join(f"{name}\0" for name in files)
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git(checkout, *update, stdin=names, variables=variables)
        return staged, git(checkout, "write-tree", variables=variables)


def _is_huge(path: Path) -> bool:
    return path.is_file() and path.lstat().st_size > LARGEST_FILE
