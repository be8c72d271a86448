"""Moving a branch, and any checkout that is on it, to a checked commit. One cut short is finished later."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import psutil

from perpetuum.errors import Refused
from perpetuum.files import unless_read_only
from perpetuum.git.checkouts import arranging
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.git.status import (
    changed_at,
    differing,
    in_the_way,
    name_some,
    put_files,
    put_index,
)
from perpetuum.harness.home import Home
from perpetuum.jobs.occupancy import require_vacant
from perpetuum.sandbox import is_inside
from perpetuum.stored import read_stored, write_stored
from perpetuum.work.checks.proving import NeedsHuman

_FORWARD = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")


@dataclass(frozen=True)
class _Move:
    """A file in landings/, for as long as a checkout may be half way between two commits."""

    checkout: str
    branch: str
    old: str
    new: str
    began: float


@dataclass(frozen=True)
class Destination:
    """A branch that is to get a checked commit."""

    repository: Repository
    branch: str
    home: Home

    def tip(self) -> str:
        """During a rebase the branch is checked out nowhere, and its abort would undo our merge."""
        finish_landings(self.home, self.repository)
        try:
            if holder := self._holder():
                holder.refuse_half_done()
            elif reworking := self.repository.reworking(self.branch):
                reworking.require_at_rest()
            return self.repository.require_tip(self.branch)
        except Refused as error:
            raise NeedsHuman(f"Nothing was merged into {self.branch}. {error}") from None

    def require_room(self, changes: Repository, old: str, new: str) -> Repository | None:
        """Refuse a move under a job or over uncommitted work. Return the checkout that is on the branch."""
        if not (holder := self._holder()):
            return None
        try:
            require_vacant(self.home, holder.path)
        except Refused as error:
            raise NeedsHuman(str(error)) from None
        if names := in_the_way(holder, old, new, changes):
            raise NeedsHuman(
                f"Uncommitted work in {holder} overlaps this merge into {self.branch}: {name_some(names)}. "
                "Nothing was merged. Its owner can commit it or move it away; then try again."
            )
        return holder

    def move(self, old: str, new: str) -> Repository | None:
        """Return the checkout that has moved with it. `old` is empty for a new branch."""
        with arranging(self.repository):  # No job starts meanwhile.
            holder = self.require_room(self.repository, old, new) if old else None
            if not holder:
                # No file moves, so the note is only for the lock that a killed git would leave.
                note = self._note(_Move(str(self.repository), self.branch, new, new, time.time()))
                self.repository.git("update-ref", f"refs/heads/{self.branch}", new, old)
            else:
                note = self._note(_Move(str(holder), self.branch, old, new, time.time()))
                paths = [holder / name for name in holder.changed_files(old, new)]
                before = list(map(changed_at, paths))
                try:
                    holder.git("merge", "--quiet", *_FORWARD, new)
                except GitFailed:
                    if before == list(map(changed_at, paths)) and note.exists():  # git refused to begin.
                        note.unlink()
                    raise
            if note.exists():
                note.unlink()
        return holder

    def _note(self, move: _Move) -> Path:
        note = self.home.landings / f"{sha256(os.fsencode(move.checkout)).hexdigest()[:16]}.json"
        if self.home.path.is_dir() and not is_inside():
            with unless_read_only():  # as for an Orchestrator in its client's own sandbox
                write_stored(note, move)
        return note

    def _holder(self) -> Repository | None:
        paths = (path for path, branch in self.repository.checkouts().items() if branch == self.branch)
        return next(map(self.repository.at, paths), None)


def finish_landings(home: Home, only: Repository | None = None) -> None:
    """Complete each move that a kill or a crash has cut short, in every repository or in one."""
    for note in sorted(home.landings.glob("*.json")):
        with suppress(FileNotFoundError):  # It was under way, and has ended.
            checkout = Repository.find(Path(read_stored(note, _Move).checkout))
            if checkout and (not only or only.git_folders()[0] == checkout.git_folders()[0]):
                with arranging(checkout):
                    _finish(checkout, read_stored(note, _Move), note)
                    note.unlink()


def _finish(checkout: Repository, move: _Move, note: Path) -> None:
    _remove_our_locks(checkout, move)
    if move.old == move.new or checkout.current_branch() != move.branch or not (head := checkout.head()):
        return
    if head != move.old:
        if checkout.commit_of(move.new) and not checkout.is_ancestor(move.new, head):
            _take_back(checkout, move, head)
        return
    names = checkout.changed_files(move.old, move.new)
    files = [name for name in names if (checkout / name).is_file() or (checkout / name).is_symlink()]
    neither = differing(checkout, move.new, differing(checkout, move.old, files))
    if edited := [name for name in neither if not _is_half_written(checkout, move.new, name)]:
        raise NeedsHuman(
            f"A merge into {move.branch} was cut short in {checkout}, and {name_some(edited)} has been "
            "edited since. Move that away, and the merge is finished. Or delete "
            f"{note}, and put the checkout in order yourself."
        )
    put_index(checkout, move.new, names)
    put_files(checkout, move.new, names)
    checkout.git("update-index", "-q", "--unmerged", "--refresh")
    checkout.git("update-ref", "-m", "merge: finished", f"refs/heads/{move.branch}", move.new, move.old)


def _take_back(checkout: Repository, move: _Move, head: str) -> None:
    """The user has committed first, so the files that our git wrote would pass for their uncommitted work."""
    names = {*checkout.changed_files(move.old, move.new)} - {*checkout.changed_files(move.old, head)}
    files = [name for name in names if (checkout / name).is_symlink() or not (checkout / name).is_dir()]
    ours = sorted({*files} - {*differing(checkout, move.new, files)})
    put_index(checkout, head, ours)
    put_files(checkout, head, ours)


def _is_half_written(checkout: Repository, commit: str, name: str) -> bool:
    if not checkout.resolve(f"{commit}:{name}"):
        return False
    whole = checkout.git("cat-file", "blob", f"{commit}:{name}").encode(errors="surrogateescape")
    return whole.startswith((checkout / name).read_bytes())


def _remove_our_locks(checkout: Repository, move: _Move) -> None:
    """Our git has ended, or we would not hold the lock that it inherits. The user's may be running."""
    shared, own = checkout.git_folders()[0], checkout.git_folders()[-1]
    locks = [
        *(own / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")),
        shared / f"refs/heads/{move.branch}.lock",
    ]
    if not (locks := [lock for lock in locks if lock.exists() and lock.stat().st_mtime >= move.began - 2]):
        return
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "git" and Path(process.cwd()).is_relative_to(checkout.path):
                raise NeedsHuman(
                    f"A merge into {move.branch} was cut short in {checkout}. It is finished once no git "
                    "runs there."
                )
    for lock in locks:
        lock.unlink()
