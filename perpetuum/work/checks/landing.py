"""Checked merges: the target moves only to a commit on which the checks passed, as merged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.git.program import GitFailed, ask, git, identity
from perpetuum.git.repository import (
    branch_tip,
    checkouts,
    is_ancestor,
    new_commit,
    require_at_rest,
    require_branch,
)
from perpetuum.git.status import in_the_way, name_some
from perpetuum.git.submodules import follow_submodules
from perpetuum.git.worktrees import Worktree, merge_lock
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.readiness import (
    refuse_conflict,
    refuse_markers,
    refuse_untracked,
    require_committed,
    require_sound_history,
)
from perpetuum.work.checks.result import Check, Proof

ATTEMPTS = 3
# Checks the second commit. The first is the target's, which lacks only the work.
Checker = Callable[[str, str], Proof]
_FOR_SIGNING = ("SSH_AUTH_SOCK", "GNUPGHOME", "PATH")


@dataclass(frozen=True)
class Landing:
    """What came of a checked merge. Not merged and no problem means that a check is red."""

    proof: Proof = field(default_factory=Proof)
    commit: str | None = None  # where the target stands, once it holds the work
    base: str = ""  # where it stood before
    problem: str = ""  # what stood in the way, and what to do
    refused: bool = False  # the problem was there before we tried
    needs_human: bool = False  # no agent can mend it
    behind: tuple[
        str, ...
    ] = ()  # submodules of the user's that the merge moved, and that we could not update

    @property
    def merged(self) -> bool:
        return self.commit is not None

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.proof.checks


def land(
    worktree: Worktree,
    check: Checker,
    message: str,
    *,
    began_at: str = "",
    environment: Mapping[str, str] = {},
) -> Landing:
    """Bring the target into the worktree, check the result, and move the target to it.

    `began_at` is the commit from which the work started, and `environment` the checks', for signing.
    """
    try:
        with merge_lock(worktree.checkout):
            signing = signing_variables(worktree.checkout, environment)
            for _ in range(ATTEMPTS):
                if landing := _attempt(worktree, check, message, began_at, signing):
                    return landing
        raise NeedsHuman(
            f"New commits came each time that the checks ran ({ATTEMPTS} times). Try again later."
        )
    except PerpetuumError as error:
        refused, needs_human = isinstance(error, Refused), isinstance(error, NeedsHuman | GitFailed)
        return Landing(problem=str(error), refused=refused, needs_human=needs_human)


def _attempt(
    worktree: Worktree, check: Checker, message: str, began_at: str, signing: Mapping[str, str] | None
) -> Landing | None:
    """None if either branch moved meanwhile, so that the checks say nothing about it."""
    checkout = worktree.checkout
    base = commit = _target_tip(worktree)
    untracked = require_committed(worktree)
    require_sound_history(worktree, began_at)
    tip = branch_tip(checkout, worktree.branch)
    if not is_ancestor(checkout, tip, base):
        _require_room(worktree, git(checkout, "merge-base", base, tip), tip)
    tip = _catch_up(worktree, base, tip, signing)
    if tip != base:
        refuse_markers(worktree, base, tip)
        commit = signed_commit(checkout, tip, [base, tip], message, signing)
    proof = check(base, commit)
    # What the checks write there too is their output, not work that somebody forgot to add.
    refuse_untracked(worktree, [name for name in untracked if name not in proof.made])
    if not proof.passed:
        return Landing(proof, base=base)
    if (base, tip) != (_target_tip(worktree), worktree.tip):
        return None
    return Landing(proof, commit, base, behind=_advance(worktree, base, commit) if commit != base else ())


def _target_tip(worktree: Worktree) -> str:
    """During a rebase the target is checked out nowhere, and its abort would undo our merge."""
    try:
        require_branch(worktree.checkout)
        if holder := _holder(worktree):
            require_at_rest(holder)
        return branch_tip(worktree.checkout, worktree.target)
    except Refused as error:
        raise NeedsHuman(str(error)) from None


def signing_variables(checkout: Path, environment: Mapping[str, str]) -> dict[str, str] | None:
    """The variables to sign with. None where the user does not sign."""
    if ask(checkout, "config", "--type=bool", "commit.gpgSign") != "true":
        return None
    return {name: environment[name] for name in _FOR_SIGNING if name in environment}


def signed_commit(
    checkout: Path, tip: str, parents: list[str], message: str, signing: Mapping[str, str] | None
) -> str:
    try:
        return new_commit(checkout, f"{tip}^{{tree}}", parents, message, signing)
    except GitFailed as error:
        if signing is None:
            raise
        raise NeedsHuman(
            f"commit.gpgSign is set in {checkout}, but the merge could not be signed. Make the key usable "
            "without a prompt, with SSH_AUTH_SOCK or GNUPGHOME in perpetuum's env file, or run "
            f"`git config commit.gpgSign false` there. {error}"
        ) from None


def _catch_up(worktree: Worktree, base: str, tip: str, signing: Mapping[str, str] | None) -> str:
    """Merge the target into the worktree, so that a conflict or a red check is there to be worked on."""
    path = worktree.path
    if is_ancestor(path, base, tip):
        return tip
    if names := in_the_way(path, git(path, "merge-base", base, tip), base):
        raise Refused(
            f"{worktree.target} now has files that would overwrite untracked or ignored ones in {path}: "
            f"{name_some(names)}. Move those away, and try again."
        )
    if signing is not None:
        # A merge that cannot would be left half done.
        signed_commit(worktree.checkout, tip, [tip], "Can we sign?", signing)
    options = ("--ff", "--commit", "--no-squash", "--no-verify-signatures")
    message, variables = (
        f"Bring {worktree.target} into {worktree.branch}",
        {**identity(path), **(signing or {})},
    )
    try:
        git(path, "merge", *options, "-m", message, f"refs/heads/{worktree.target}", variables=variables)
    except GitFailed:
        refuse_conflict(worktree)
        raise
    follow_submodules(path, [worktree.checkout], tip)
    return branch_tip(path, worktree.branch)


def _holder(worktree: Worktree) -> Path | None:
    """The checkout that is on the target, if any."""
    return next(
        (path for path, branch in checkouts(worktree.checkout).items() if branch == worktree.target), None
    )


def _require_room(worktree: Worktree, old: str, new: str) -> None:
    if (holder := _holder(worktree)) and (names := in_the_way(holder, old, new)):
        raise NeedsHuman(
            f"Uncommitted work in {holder} overlaps this merge: {name_some(names)}. Nothing was merged. "
            "Its owner can commit it or move it away; then try again."
        )


def _advance(worktree: Worktree, base: str, commit: str) -> tuple[str, ...]:
    _require_room(worktree, base, commit)
    if not (holder := _holder(worktree)):
        git(worktree.checkout, "update-ref", f"refs/heads/{worktree.target}", commit, base)
        return ()
    options = (
        "--ff-only",
        "--no-squash",
        "--no-autostash",
        "--no-overwrite-ignore",
        "--no-verify-signatures",
    )
    git(holder, "merge", "--quiet", *options, commit)
    try:
        return tuple(follow_submodules(holder, [worktree.path], base))
    except GitFailed:  # The merge stands all the same.
        return (".",)
