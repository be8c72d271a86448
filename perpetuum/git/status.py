"""What a checkout holds that no commit does."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from perpetuum.files import MIB
from perpetuum.git.program import readable
from perpetuum.git.repository import Repository

LARGEST_FILE = 100 * MIB
_CACHE_NAMES = {"__pycache__", "node_modules", ".DS_Store"}
_MOST_FILES = 50_000  # to look at in ignored folders, which may hold a data set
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


def read_status(checkout: Repository) -> CheckoutStatus:
    options = ("--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules=none")
    conflicted, modified, untracked, ignored = [], [], [], []
    for entry in checkout.git("status", "--porcelain", "-z", *options).split("\0")[:-1]:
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


def without_caches(checkout: Repository, names: Sequence[str]) -> list[str]:
    """All but what a tool can make again. Being ignored is not enough: so is a .env, or a database."""
    if caches := {
        path for path in {each for name in names for each in _lineage(name)} if _is_cache(checkout / path)
    }:
        # A folder with tracked files is source, even if somebody made a virtual environment in it.
        folders = {name.rpartition("/")[0] for name in checkout.git("ls-files", "-z").split("\0")}
        caches -= {path for folder in folders if folder for path in _lineage(folder)}
    return [name for name in names if caches.isdisjoint(_lineage(name))]


def unwatched(checkout: Repository) -> list[str]:
    """The files whose edits `git status` was told not to see, by assume-unchanged or skip-worktree."""
    entries = checkout.git("ls-files", "-v", "-z").split("\0")[:-1]
    flagged = (entry[2:] for entry in entries if entry[0] == "S" or entry[0].islower())
    return [name for name in flagged if os.path.lexists(checkout / name)]


def in_the_way(checkout: Repository, old: str, new: str, commits: Repository | None = None) -> list[str]:
    """Return the local files that moving from one commit to another would overwrite, ignored ones included.

    `commits` is the repository that has the two, if this one does not.
    """
    status, commits = read_status(checkout), commits or checkout
    local = status.uncommitted + status.ignored
    changed = set(map(PurePosixPath, commits.changed_files(old, new)))
    folders = {folder for path in changed for folder in path.parents}
    found = [
        name
        for name in local
        if changed.intersection(_lineage(name)) or (not name.endswith("/") and PurePosixPath(name) in folders)
    ]
    if unlisted := tuple(name for name in local if name.endswith("/") and PurePosixPath(name) in folders):
        added = commits.changed_files(old, new, "--diff-filter=A")
        found += [name for name in added if name.startswith(unlisted) and os.path.lexists(checkout / name)]
    return found


def name_some(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(readable(name) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def _lineage(name: str) -> list[PurePosixPath]:
    path = PurePosixPath(name)
    return [path, *path.parents[:-1]]


def hidden_edits(checkout: Repository) -> list[str]:
    """Those of the unwatched files that differ from what is committed."""
    return differing(checkout, "HEAD", unwatched(checkout))


def differing(checkout: Repository, commit: str, names: Sequence[str]) -> list[str]:
    """Those of these files that are not as that commit has them. The index has no say."""
    if not names:
        return []
    with scratch_index(checkout, commit) as variables:
        stage(checkout, names, variables)
        return checkout.changed_files(commit, checkout.git("write-tree", variables=variables))


@contextmanager
def scratch_index(checkout: Repository, commit: str) -> Iterator[dict[str, str]]:
    """The variables that point git at a throw-away index of that commit."""
    with checkout.scratch() as scratch:
        variables = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        checkout.git("read-tree", commit, variables=variables)
        yield variables


def put_files(checkout: Repository, source: str, names: Sequence[str]) -> None:
    """Make these files as that commit has them, which may be absent. The index is left alone."""
    if not names:
        return
    held = set(checkout.git("ls-tree", "-r", "-z", "--name-only", source).split("\0"))
    for name in (name for name in names if name not in held):
        if (checkout / name).parent.resolve() != checkout.path.resolve() / Path(name).parent:
            continue  # What lies behind a link is not the checkout's.
        (checkout / name).unlink(missing_ok=True)
        with suppress(OSError):  # It stops at the first folder that holds more.
            os.removedirs((checkout / name).parent)
    with scratch_index(checkout, source) as variables:
        wanted = "".join(f"{name}\0" for name in names if name in held)
        checkout.git("checkout-index", "--force", "-z", "--stdin", stdin=wanted, variables=variables)


def put_index(checkout: Repository, source: str, names: Sequence[str]) -> None:
    if names:
        options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        checkout.git(
            "reset",
            *options,
            source,
            stdin="\0".join(names),
            variables={"GIT_LITERAL_PATHSPECS": "1"},
        )


def stage(checkout: Repository, names: Sequence[str], variables: Mapping[str, str]) -> None:
    update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    checkout.git(*update, stdin="".join(f"{name}\0" for name in names), variables=variables)


def fits(path: Path) -> bool:
    """Say whether a commit can hold it: a repository is a folder, and a huge file would do harm."""
    return path.is_symlink() or not path.exists() or (path.is_file() and path.stat().st_size <= LARGEST_FILE)


def changed_at(path: Path) -> float | None:
    """When the file was last written or moved into place. None if it is not there."""
    try:
        return path.lstat().st_ctime
    except OSError:
        return None


def ignored_since(checkout: Repository, since: float, most: int = 200) -> list[str]:
    """Ignored files that were written after that time, other than what a tool can make again."""

    def files(name: str) -> Iterator[str]:
        if not name.endswith("/"):
            yield name
        for folder, below, names in os.walk(checkout / name):
            below[:] = [each for each in below if not _is_cache(Path(folder, each))]
            yield from (str(Path(folder, each).relative_to(checkout.path)) for each in names)

    # Hidden folders are tools' own, ours among them.
    listed = [name for name in read_status(checkout).ignored if not (name[0] == "." and "/" in name)]
    found = islice((file for name in without_caches(checkout, listed) for file in files(name)), _MOST_FILES)
    return list(islice((name for name in found if (changed_at(checkout / name) or 0) >= since), most))


def _is_cache(path: Path) -> bool:
    return path.name in _CACHE_NAMES or any((path / mark).exists() for mark in _CACHE_MARKS)
