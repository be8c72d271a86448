"""Checked merges: the target moves only to a commit on which the checks passed, as merged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from perpetuum.checks.result import Check
from perpetuum.errors import Failed, PerpetuumError, Refused
from perpetuum.git.program import GitFailed, ask, git, identity
from perpetuum.git.repository import (
    branch_tip,
    changed_files,
    checkouts,
    commit_of,
    current_branch,
    is_ancestor,
    new_commit,
    require_branch,
)
from perpetuum.git.status import in_the_way, name_some, read_status, without_caches
from perpetuum.git.worktrees import Worktree, merge_lock, relink, trial

ATTEMPTS = 3
Checker = Callable[[Path], list[Check]]


@dataclass(frozen=True)
class Landing:
    """Not merged and no problem means that a check is red."""

    checks: tuple[Check, ...] = ()
    commit: str | None = None  # where the target stands, once it holds the work
    problem: str = ""  # what stood in the way, and what to do
    refused: bool = False  # the problem was there before we tried

    @property
    def merged(self) -> bool:
        return self.commit is not None


def land(worktree: Worktree, check: Checker, message: str, *, pristine: bool = False) -> Landing:
    """Bring the target into the worktree, check the result, and move the target to it.

    The checks run in the worktree, with whatever was installed there, or if `pristine` in a fresh checkout.
    """
    try:
        with merge_lock(worktree.checkout):
            for _ in range(ATTEMPTS):
                if landing := _attempt(worktree, check, message, pristine):
                    return landing
        raise Failed(f"New commits came each time that the checks ran ({ATTEMPTS} times). Try again later.")
    except PerpetuumError as error:
        return Landing(problem=str(error), refused=isinstance(error, Refused))


def has_own_commits(worktree: Worktree) -> bool:
    """False for a branch that is just a point on the target's line. A landed one is a second parent."""
    tip = branch_tip(worktree.checkout, worktree.branch)
    line = git(
        worktree.checkout, "rev-list", "--first-parent", f"refs/heads/{worktree.target}", "--not", f"{tip}^@"
    )
    return tip not in line.split()


def uncommitted_problem(worktree: Worktree) -> str:
    """Why the branch is not yet the whole work, and what to do. Empty if it is."""
    try:
        _refuse_untracked(worktree, _require_committed(worktree))
    except PerpetuumError as error:
        return str(error)
    return ""


def refuse_conflict(worktree: Worktree) -> None:
    """Checks that pass over an open conflict say nothing."""
    relink(worktree)
    if conflicted := read_status(worktree.path).conflicted:
        raise _conflict(worktree, conflicted)


def _attempt(worktree: Worktree, check: Checker, message: str, pristine: bool) -> Landing | None:
    """None if either branch moved meanwhile, so that the checks say nothing about it."""
    checkout = worktree.checkout
    require_branch(checkout)
    untracked = _require_committed(worktree)
    if not pristine:
        _refuse_untracked(worktree, untracked)
    base, tip = branch_tip(checkout, worktree.target), branch_tip(checkout, worktree.branch)
    commit = base
    if not is_ancestor(checkout, tip, base):
        _require_room(worktree, git(checkout, "merge-base", base, tip), tip)
        tip = _catch_up(worktree, base, tip)
        _refuse_markers(worktree, base, tip)
        commit = new_commit(checkout, f"{tip}^{{tree}}", [base, tip], message)
    if pristine:
        with trial(checkout, commit) as path:
            checks = tuple(check(path / worktree.subfolder))
            # What the checks write here too is their output, not work that somebody forgot to add.
            _refuse_untracked(worktree, [name for name in untracked if not (path / name).exists()])
    else:
        checks = tuple(check(worktree.folder))
    if not all(result.passed for result in checks):
        return Landing(checks)
    if (base, tip) != (branch_tip(checkout, worktree.target), worktree.tip):
        return None
    if commit != base:
        _advance(worktree, base, commit)
    return Landing(checks, commit)


def _require_committed(worktree: Worktree) -> list[str]:
    """Refuse changes to tracked files, and return the untracked ones."""
    path = worktree.path
    if not worktree.exists:
        raise Refused(f"The worktree {path} is gone. Start the work again to get it back from its branch.")
    relink(worktree)
    if current_branch(path) != worktree.branch:
        raise Refused(
            f"{path} has a detached HEAD or is on another branch. Put the work on {worktree.branch}, "
            "switch to it there, and try again."
        )
    status = read_status(path)
    if status.conflicted:
        raise _conflict(worktree, status.conflicted)
    if status.modified or commit_of(path, "MERGE_HEAD"):
        what = name_some(status.modified) or "a merge"
        raise Refused(f"{path} has uncommitted changes: {what}. Commit them there, and try again.")
    return without_caches(path, status.untracked)


def _refuse_untracked(worktree: Worktree, names: Sequence[str]) -> None:
    if names:
        raise Refused(
            f"{worktree.path} has untracked files: {name_some(names)}. "
            "Commit them, list them in .gitignore or move them away, and try again."
        )


def _catch_up(worktree: Worktree, base: str, tip: str) -> str:
    """Merge the target into the worktree, so that a conflict or a red check is there to be worked on."""
    path = worktree.path
    if is_ancestor(path, base, tip):
        return tip
    if names := in_the_way(path, git(path, "merge-base", base, tip), base):
        raise Refused(
            f"{worktree.target} now has files that would overwrite untracked or ignored ones in {path}: "
            f"{name_some(names)}. Move those away, and try again."
        )
    options = ("--no-ff", "--commit", "--no-squash", "--no-gpg-sign", "--no-verify-signatures")
    message = f"Bring {worktree.target} into {worktree.branch}"
    try:
        git(path, "merge", *options, "-m", message, f"refs/heads/{worktree.target}", variables=identity(path))
    except GitFailed:
        refuse_conflict(worktree)
        raise
    return branch_tip(path, worktree.branch)


def _conflict(worktree: Worktree, names: Sequence[str]) -> Failed:
    return Failed(
        f"The work conflicts with {worktree.target} in {name_some(names)}. The conflict is left in "
        f"{worktree.path}: resolve it there, `git add` and `git commit`, and try again."
    )


def _refuse_markers(worktree: Worktree, base: str, tip: str) -> None:
    """Checks do not read every file, so a conflict that was committed unresolved could pass them."""
    marker = f">>>>>>> refs/heads/{worktree.target}"
    names = changed_files(worktree.path, base, tip, f"-S{marker}")
    if names := [name for name in names if marker in (ask(worktree.path, "show", f"{tip}:{name}") or "")]:
        raise Failed(
            f"Conflict markers were committed in {name_some(names)}. "
            f"Resolve them in {worktree.path}, commit, and try again."
        )


def _require_room(worktree: Worktree, old: str, new: str) -> Path | None:
    """The checkout that is on the target, if any, once we know that the merge overwrites nothing in it."""
    on_target = (path for path, branch in checkouts(worktree.checkout).items() if branch == worktree.target)
    if not (holder := next(on_target, None)):
        return None
    if names := in_the_way(holder, old, new):
        raise Refused(
            f"Uncommitted work in {holder} overlaps this merge: {name_some(names)}. Nothing was merged. "
            "Its owner can commit it or move it away; then try again."
        )
    return holder


def _advance(worktree: Worktree, base: str, commit: str) -> None:
    require_branch(worktree.checkout)
    if holder := _require_room(worktree, base, commit):
        options = (
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
        )
        git(holder, "merge", "--quiet", *options, commit)
    else:
        git(worktree.checkout, "update-ref", f"refs/heads/{worktree.target}", commit, base)
