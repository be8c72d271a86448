"""What a checkout holds that no commit does."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from perpetuum.git.program import git
from perpetuum.git.repository import changed_files

_CACHE_NAMES = {"__pycache__", "node_modules", ".DS_Store"}
_CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


@dataclass(frozen=True)
class CheckoutStatus:
    """Paths from the top of the checkout. A whole folder ends in a slash."""

    conflicted: tuple[str, ...]
    modified: tuple[str, ...]
    untracked: tuple[str, ...]
    ignored: tuple[str, ...]

    @property
    def uncommitted(self) -> tuple[str, ...]:
        return self.conflicted + self.modified + self.untracked


def read_status(checkout: Path) -> CheckoutStatus:
    options = ("--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules=none")
    conflicted, modified, untracked, ignored = [], [], [], []
    for entry in git(checkout, "status", "--porcelain", "-z", *options).split("\0")[:-1]:
        code, name = entry[:2], entry[3:]
        if code == "??":
            untracked.append(name)
        elif code == "!!":
            ignored.append(name)
        elif "U" in code or code in {"AA", "DD"}:
            conflicted.append(name)
        else:
            modified.append(name)
    return CheckoutStatus(tuple(conflicted), tuple(modified), tuple(untracked), tuple(ignored))


def without_caches(checkout: Path, names: Sequence[str]) -> list[str]:
    """All but what a tool can make again. Being ignored is not enough: so is a .env, or a database."""

    def is_cache(path: PurePosixPath) -> bool:
        return path.name in _CACHE_NAMES or any((checkout / path / mark).exists() for mark in _CACHE_MARKS)

    if caches := set(filter(is_cache, {path for name in names for path in _lineage(name)})):
        # A folder with tracked files is source, even if somebody made a virtual environment in it.
        folders = {name.rpartition("/")[0] for name in git(checkout, "ls-files", "-z").split("\0")}
        caches -= {path for folder in folders if folder for path in _lineage(folder)}
    return [name for name in names if caches.isdisjoint(_lineage(name))]


def unwatched(checkout: Path) -> list[str]:
    """The files whose edits `git status` was told not to see, by assume-unchanged or skip-worktree."""
    entries = git(checkout, "ls-files", "-v", "-z").split("\0")[:-1]
    flagged = (entry[2:] for entry in entries if entry[0] == "S" or entry[0].islower())
    return [name for name in flagged if os.path.lexists(checkout / name)]


def in_the_way(checkout: Path, old: str, new: str) -> list[str]:
    """The local files that moving from one commit to another would overwrite, ignored ones included."""
    status = read_status(checkout)
    local = status.uncommitted + status.ignored
    changed = set(map(PurePosixPath, changed_files(checkout, old, new)))
    folders = {folder for path in changed for folder in path.parents}
    found = [
        name
        for name in local
        if changed.intersection(_lineage(name)) or (not name.endswith("/") and PurePosixPath(name) in folders)
    ]
    if unlisted := tuple(name for name in local if name.endswith("/") and PurePosixPath(name) in folders):
        added = changed_files(checkout, old, new, "--diff-filter=A")
        found += [name for name in added if name.startswith(unlisted) and os.path.lexists(checkout / name)]
    return found


def name_some(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(os.fsencode(name).decode(errors="replace") for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def _lineage(name: str) -> list[PurePosixPath]:
    path = PurePosixPath(name)
    return [path, *path.parents[:-1]]
