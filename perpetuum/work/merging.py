"""The checked merge: merge, prove, land. A target moves only to a commit that passed, as merged."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from perpetuum.errors import Refused
from perpetuum.git.checkouts import arranging
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.git.status import in_the_way, name_some
from perpetuum.git.submodules import follow_submodules
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.home import Home
from perpetuum.jobs.occupancy import require_vacant
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.result import Proof
from perpetuum.work.gates import GATES, Candidate
from perpetuum.work.readiness import (
    refuse_conflict,
    refuse_untracked,
    require_committed,
    require_sound_history,
)

ATTEMPTS = 3
Signing = Mapping[str, str] | None  # the variables to sign with; None where the user does not sign
_FOR_SIGNING = ("SSH_AUTH_SOCK", "GNUPGHOME", "PATH")
_FORWARD = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")


@dataclass(frozen=True)
class Landing:
    """What came of a checked merge. If the proof passed, the destination stands at `commit`."""

    proof: Proof
    base: str  # where it stood before
    commit: str
    behind: tuple[str, ...] = ()  # submodules that the merge moved, and that could not be updated


@dataclass(frozen=True)
class Destination:
    """A branch that is to get a checked commit, with the files of any checkout that is on it."""

    repository: Repository
    branch: str
    home: Home

    def tip(self) -> str:
        """During a rebase the branch is checked out nowhere, and its abort would undo our merge."""
        try:
            self.repository.require_branch()
            if holder := self._holder():
                holder.require_at_rest()
            return self.repository.require_tip(self.branch)
        except Refused as error:
            raise NeedsHuman(str(error)) from None

    def require_room(self, old: str, new: str) -> Repository | None:
        """Refuse a move under a job or over uncommitted work. Return the checkout that is on the branch."""
        holder = self._holder()
        try:
            require_vacant(self.home, (holder or self.repository).path)
        except Refused as error:
            raise NeedsHuman(str(error)) from None
        if holder and (names := in_the_way(holder, old, new)):
            raise NeedsHuman(
                f"Uncommitted work in {holder} overlaps this merge: {name_some(names)}. Nothing was merged. "
                "Its owner can commit it or move it away; then try again."
            )
        return holder

    def _holder(self) -> Repository | None:
        paths = (path for path, branch in self.repository.checkouts().items() if branch == self.branch)
        return next(map(self.repository.at, paths), None)


def checked_merge(
    worktree: Worktree,
    destination: Destination,
    checker: Checker,
    message: str,
    *,
    began_at: str = "",
    spare: Collection[str] = (),
    by_agents: bool = True,
    on_merged: Callable[[], None] = lambda: None,
) -> Landing:
    """Land a worktree's branch, unless a check is red. Whatever else stands in the way raises.

    `began_at` is the commit from which the work started, and `spare` names files that are no forgotten work.
    """
    with destination.repository.merge_lock():
        signing = signing_variables(destination.repository, checker.prover.runner.environment)
        for _ in range(ATTEMPTS):
            base = destination.tip()
            untracked = require_committed(worktree)
            require_sound_history(worktree, began_at)
            candidate = replace(merge(worktree, destination, base, message, signing), by_agents=by_agents)
            tip = worktree.tip
            on_merged()
            proof = prove(candidate, checker)
            # What the checks write there too is their output, not work that somebody forgot to add.
            refuse_untracked(worktree, [name for name in untracked if name not in (*proof.made, *spare)])
            if not proof.passed:
                return Landing(proof, base, candidate.commit)
            if (base, tip) == (destination.tip(), worktree.tip):  # Or the checks say nothing about it.
                return Landing(proof, base, candidate.commit, land(candidate, destination))
    raise NeedsHuman(f"New commits came each time that the checks ran ({ATTEMPTS} times). Try again later.")


def merge(
    worktree: Worktree, destination: Destination, base: str, message: str, signing: Signing
) -> Candidate:
    """Return the commit that would land. The worktree gets the base, so that a conflict is there to mend."""
    checkout, tip = worktree.checkout, worktree.checkout.require_tip(worktree.branch)
    if not checkout.is_ancestor(tip, base):
        destination.require_room(checkout.git("merge-base", base, tip), tip)
    if not checkout.is_ancestor(base, tip):
        tip = _catch_up(worktree, base, tip, signing)
    commit = base if tip == base else signed_commit(checkout, tip, [base, tip], message, signing)
    return Candidate(worktree.repository, checkout, base, commit, ((base, commit),))


def prove(candidate: Candidate, checker: Checker) -> Proof:
    candidate = replace(candidate, project=checker.prover.runner.project)
    for gate in GATES:
        gate(candidate)
    return checker.check(candidate.base, candidate.commit)


def land(candidate: Candidate, destination: Destination) -> tuple[str, ...]:
    """Move the destination from the base to the commit, and return the submodules that stay behind."""
    base, commit, repository = candidate.base, candidate.commit, destination.repository
    if commit == base:
        return ()
    with arranging(repository):  # No job starts meanwhile.
        if not (holder := destination.require_room(base, commit)):
            repository.git("update-ref", f"refs/heads/{destination.branch}", commit, base)
            return ()
        holder.git("merge", "--quiet", *_FORWARD, commit)
    try:
        return tuple(follow_submodules(holder, [candidate.workplace], base))
    except GitFailed:  # The merge stands all the same.
        return (".",)


def signing_variables(checkout: Repository, environment: Mapping[str, str]) -> Signing:
    if checkout.query("config", "--type=bool", "commit.gpgSign") != "true":
        return None
    return {name: environment[name] for name in _FOR_SIGNING if name in environment}


def signed_commit(checkout: Repository, tip: str, parents: list[str], message: str, signing: Signing) -> str:
    try:
        return checkout.new_commit(f"{tip}^{{tree}}", parents, message, signing)
    except GitFailed as error:
        if signing is None:
            raise
        raise NeedsHuman(
            f"commit.gpgSign is set in {checkout}, but the merge could not be signed. Make the key usable "
            "without a prompt, with SSH_AUTH_SOCK or GNUPGHOME in perpetuum's env file, or run "
            f"`git config commit.gpgSign false` there. {error}"
        ) from None


def _catch_up(worktree: Worktree, base: str, tip: str, signing: Signing) -> str:
    there = worktree.repository
    if names := in_the_way(there, there.git("merge-base", base, tip), base):
        raise Refused(
            f"{worktree.target} now has files that would overwrite untracked or ignored ones in {there}: "
            f"{name_some(names)}. Move those away, and try again."
        )
    if signing is not None:  # A merge that cannot be signed would be left half done.
        signed_commit(worktree.checkout, tip, [tip], "Can we sign?", signing)
    options = ("--ff", "--commit", "--no-squash", "--no-verify-signatures")
    message = f"Bring {worktree.target} into {worktree.branch}"
    variables = {**there.identity(), **(signing or {})}
    try:
        there.git("merge", *options, "-m", message, f"refs/heads/{worktree.target}", variables=variables)
    except GitFailed:
        refuse_conflict(worktree)
        raise
    follow_submodules(there, [worktree.checkout], tip)
    return there.require_tip(worktree.branch)
