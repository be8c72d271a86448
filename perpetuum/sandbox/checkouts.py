"""What a folder's own files say about the checkout that it lies in."""

import os
from contextlib import suppress
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.files import read_bytes


def repository_of(folder: Path) -> tuple[Path, tuple[Path, ...]]:
    """The checkout that a folder lies in, and its git folders. Without git, which obeys what it finds."""
    for above in (folder, *folder.parents):
        own = _named_in(above / ".git", "gitdir:") or above / ".git"
        if (own / "HEAD").exists():
            shared = _named_in(own / "commondir") or own
            return above, tuple(dict.fromkeys((shared.resolve(), own.resolve())))
    return folder, ()


def delivery_around(checkout: Path) -> Path | None:
    """Return the checkout of the delivery that this is a task's worktree of, if it is one."""
    return checkout.parents[1] if checkout.parent.name == ".perpetuum-worktrees" else None


def _named_in(file: Path, prefix: str = "") -> Path | None:
    with suppress(OSError, Unreadable):
        return file.parent / os.fsdecode(read_bytes(file)).removeprefix(prefix).strip()
    return None
