"""Making and removing worktrees, so that a kill at any point loses nothing."""

import filecmp
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import same_file, write_atomic
from perpetuum.git.checkouts import add_checkout, arranging, discard, link_keys, registered
from perpetuum.git.private import PrivateRepository
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.git.status import hidden_edits, name_some, put_files, put_index, read_status, without_caches
from perpetuum.git.submodules import with_own_work

# For a delivery's tasks. Inside the project, which is all that a client's own workers may write; not under
# .git, which clients protect; and with a leading dot, which test runners skip.
FOLDER = ".perpetuum-worktrees"


@dataclass(frozen=True)
class Worktree:
    """A branch of ours in a checkout of its own, and the branch that it is meant for."""

    checkout: Repository  # the one that it is a worktree of
    name: str
    target: str
    subfolder: Path = Path()  # where the project lies, if it is not the whole repository
    place: Path | None = None  # None: inside that checkout
    private: PrivateRepository | None = None  # if that checkout is the agents' own

    @classmethod
    def in_private(cls, private: PrivateRepository, name: str, target: str, subfolder: Path) -> "Worktree":
        """Return one of the agents' own repository, which lies among the project's worktrees in the home."""
        place = private.project.worktrees.resolve() / name
        return cls(private.agents, name, target, subfolder, place, private)

    @property
    def users(self) -> Repository:
        return self.private.users if self.private else self.checkout

    @property
    def trusted(self) -> Repository:
        """The repository whose word counts on commits."""
        return self.private.keeper if self.private else self.checkout

    def collect(self) -> str:
        """Return the branch's commit, which the trusted repository then has."""
        return (self.private and self.private.collect(self.branch)) or self.checkout.require_tip(self.branch)

    @property
    def path(self) -> Path:
        return self.place or self.checkout / FOLDER / self.name

    @property
    def repository(self) -> Repository:
        return self.checkout.at(self.path)

    @property
    def folder(self) -> Path:
        """The project's folder in this worktree."""
        return self.path / self.subfolder

    @property
    def branch(self) -> str:
        return f"perpetuum/{self.name}"

    @property
    def tip(self) -> str | None:
        return self.checkout.tip(self.branch)

    @property
    def exists(self) -> bool:
        return (self.path / ".git").exists() and not _marker(self.path).exists()


def create(worktree: Worktree) -> None:
    """Make the worktree unless it is there. One whose folder was deleted comes back from its branch."""
    checkout, path = worktree.checkout, worktree.path
    with arranging(checkout):
        if worktree.exists:
            relink(worktree)
            if worktree.private and path not in registered(checkout).values():
                register(worktree)
            if not worktree.repository.attempt("rev-parse", "--git-dir"):
                raise Refused(
                    f"{path} is a worktree that {checkout} no longer knows, as after a fresh clone. "
                    "Bring back the old repository with its .git, or move that worktree away to begin anew."
                )
            _undo_merge(worktree)
            return
        if path.exists() and any(path.iterdir()) and not _marker(path).exists():
            raise Refused(f"{path} holds files, but is no worktree. Move it away, and try again.")
        if not worktree.place:
            checkout.exclude(FOLDER)
        path.parent.mkdir(parents=True, exist_ok=True)
        start = None if worktree.tip else checkout.require_tip(worktree.target)
        _merge_note(path).unlink(missing_ok=True)
        with _holding_no_work(path):
            discard(checkout, path)
            if start:
                checkout.git("update-ref", f"refs/heads/{worktree.branch}", start, "")
            for record, place in registered(checkout).items():  # as when the home was moved without it
                if not place.exists() and checkout.at(record).current_branch() == worktree.branch:
                    shutil.rmtree(record)
            add_checkout(checkout, path, worktree.branch, worktree.users)
        worktree.folder.mkdir(parents=True, exist_ok=True)


def keep_from_pruning(worktree: Worktree) -> None:
    """Other Stories' confined agents cannot see its folder, so their `git gc` would take it for gone."""
    for record, place in registered(worktree.checkout).items():
        if same_file(place, worktree.path) and not record.is_symlink():
            _replace(record / "locked", b"perpetuum works here")


def register(worktree: Worktree, earlier: Path | None = None) -> None:
    """Make existing files a worktree of the repository, with the index of any earlier record."""
    record, link = worktree.checkout.git_folders()[0] / "worktrees" / worktree.name, worktree.path / ".git"
    shutil.rmtree(record, ignore_errors=True)
    if earlier:
        shutil.copytree(earlier, record, symlinks=True)
    else:
        record.mkdir(parents=True)
        (record / "HEAD").write_text(f"ref: refs/heads/{worktree.branch}\n")
    _replace(record / "commondir", b"../..")
    _replace(link, b"gitdir: " + bytes(record))
    link_keys(worktree.checkout, record)
    if not earlier:
        worktree.repository.git("reset", "--quiet")
    _replace(record / "gitdir", bytes(link))  # Last, since a record without it is made anew.


def _replace(path: Path, line: bytes) -> None:
    """Write a file whole or not at all, and through no link."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    try:
        draft.write_bytes(line + b"\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def relink(worktree: Worktree) -> None:
    """Mend the links between a worktree and its repository, which are absolute, after either has moved.

    Not `git worktree repair`: in a copy of a project, that takes the worktree from the original.
    """
    link = worktree.path / ".git"
    if not link.is_file():
        return
    linked = worktree.path / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
    record = worktree.checkout.git_folders()[0] / "worktrees" / linked.name
    if not (place := registered(worktree.checkout).get(record)):
        return
    moved = not same_file(linked, record) or not place.exists()
    linked_out = any(path.is_symlink() for path in (link, record, record / "gitdir"))
    if moved and not linked_out and worktree.checkout.at(record).current_branch() == worktree.branch:
        (record / "gitdir").write_bytes(bytes(link) + b"\n")
        link.write_bytes(b"gitdir: " + bytes(record) + b"\n")


@contextmanager
def undone_if_cut_short(worktree: Worktree, tip: str, other: str) -> Iterator[None]:
    """For a merge of `other` into a clean worktree, whose files would else pass for the agents' work.

    A conflict stays. After a kill, `create` undoes it. In the user's own repository, nothing is undone.
    """
    note = _merge_note(worktree.path)
    if worktree.private:
        write_atomic(note, f"{tip} {other}")
    try:
        yield
    except GitFailed:
        if not read_status(worktree.repository).conflicted:
            _undo_merge(worktree)
        note.unlink(missing_ok=True)
        raise
    note.unlink(missing_ok=True)


def _undo_merge(worktree: Worktree) -> None:
    there, note = worktree.repository, _merge_note(worktree.path)
    if not worktree.private or not note.exists():
        return
    tip, other = note.read_text().split()
    if there.head() == tip:
        names = there.changed_files(there.git("merge-base", tip, other), other)
        put_index(there, tip, names)
        put_files(there, tip, names)
    there.git("merge", "--quit")
    note.unlink()


def _merge_note(path: Path) -> Path:
    return path.with_name(f".{path.name}.merging")


def work_left(worktree: Worktree, *, keep_branch: bool = False, spare: Collection[str] = ()) -> str:
    """What would be lost with the worktree, in words. Empty if nothing. `spare` files can be made again."""
    checkout, path = worktree.checkout, worktree.path
    there, tip = worktree.repository, None if keep_branch else worktree.tip
    if tip and not checkout.is_ancestor(tip, f"refs/heads/{worktree.target}"):
        return f"commits that {worktree.target} lacks"
    if _marker(path).exists() or not path.exists():
        return ""
    if not worktree.exists or there.current_branch() != worktree.branch:
        return f"something other than the branch {worktree.branch}"
    if names := with_own_work(there, worktree.users):
        return f"work in the submodules {name_some(names)}"
    status = read_status(there)
    loose = without_caches(there, status.untracked + status.ignored)
    loose = [name for name in loose if name not in spare and not _is_copy(path / name, worktree.users / name)]
    return name_some([*status.conflicted, *status.modified, *hidden_edits(there), *loose])


def _is_copy(path: Path, original: Path) -> bool:
    if path.is_dir() and not path.is_symlink():
        return all(_is_copy(each, original / each.name) for each in path.iterdir())
    return path.is_file() and original.is_file() and filecmp.cmp(path, original, shallow=False)


def retire(worktree: Worktree, *, keep_branch: bool, spare: Collection[str] = ()) -> bool:
    """Remove the worktree, and its branch once merged. False, and nothing removed, if it holds work."""
    checkout, path = worktree.checkout, worktree.path
    with arranging(checkout):
        if work_left(worktree, keep_branch=keep_branch, spare=spare):
            return False
        if path.parent.exists():
            with _holding_no_work(path):
                discard(checkout, path)
        if not keep_branch and (tip := worktree.tip):
            checkout.git("update-ref", "-d", f"refs/heads/{worktree.branch}", tip)
    return True


@contextmanager
def _holding_no_work(path: Path) -> Iterator[None]:
    """Mark a folder as half made or half removed. After a kill the mark stays, and the rest may go."""
    _marker(path).touch()
    yield
    _marker(path).unlink()


def _marker(path: Path) -> Path:
    return path.with_name(f".{path.name}.unfinished")
