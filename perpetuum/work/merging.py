"""The checked merge: merge, prove, land. A target moves only to a commit that passed, as merged."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

from perpetuum.errors import Refused
from perpetuum.git.lists import join_lists
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.git.status import in_the_way, name_some
from perpetuum.git.submodules import follow_submodules
from perpetuum.git.worktrees import Worktree, undone_if_cut_short
from perpetuum.harness.home import Project
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.result import Proof
from perpetuum.work.gates import GATES, Candidate
from perpetuum.work.landing import Destination
from perpetuum.work.readiness import (
    refuse_conflict,
    refuse_untracked,
    require_committed,
    require_sound_history,
)

ATTEMPTS = 3
Signing = Mapping[str, str] | None  # the variables to sign with; None where the user does not sign
_FOR_SIGNING = ("SSH_AUTH_SOCK", "GNUPGHOME", "PATH")


@dataclass(frozen=True)
class Landing:
    """What came of a checked merge. If it passed and was to land, the destination stands at `commit`."""

    proof: Proof
    base: str  # where it stood before
    commit: str
    behind: tuple[str, ...] = ()  # submodules that the merge moved, and that could not be updated


def checked_merge(
    worktree: Worktree,
    destination: Destination,
    checker: Checker,
    message: str,
    *,
    began_at: str = "",
    spare: Collection[str] = (),
    by_agents: bool = True,
    on_merged: Callable[[str], None] = lambda tip: None,
    lands: bool = True,
) -> Landing:
    """Land a worktree's branch, unless a check is red. Whatever else stands in the way raises.

    `began_at` is the commit from which the work started, and `spare` names files that are no forgotten work.
    Without `lands` it stops after the checks.
    """

    def vet(start: str, tip: str) -> None:
        pass_gates(Candidate.of(worktree, start, tip, by_agents=by_agents), checker.prover.runner.project)

    with ExitStack() as lock:
        lock.enter_context(destination.repository.merge_lock())
        signing = signing_variables(destination.repository, checker.prover.runner.environment)
        for _ in range(ATTEMPTS):
            base = destination.tip()
            if worktree.private and worktree.trusted.tip(destination.branch) != base:
                worktree.private.update()
                base = worktree.trusted.require_tip(destination.branch)
            untracked, tip = require_committed(worktree), worktree.collect()
            require_sound_history(worktree, began_at, tip)
            tip, merged = merge(worktree, destination, base, tip, message, signing, vet)
            # Made again, the same merge has another hash, and what lands must be the commit that passed.
            commit = checker.merges.setdefault((base, tip, message), merged)
            candidate = Candidate.of(worktree, base, commit, by_agents=by_agents)
            on_merged(tip)
            if not lands:
                lock.close()  # These checks hold up no other Story.
            proof = prove(candidate, checker)
            # What the checks write there too is their output, not work that somebody forgot to add.
            refuse_untracked(worktree, untracked, spare=(*proof.made, *spare))
            if not proof.passed or not lands:
                return Landing(proof, base, commit)
            if (base, tip) == (destination.tip(), worktree.tip):  # Or the checks say nothing about it.
                return Landing(proof, base, commit, land(candidate, worktree, destination))
    raise NeedsHuman(
        f"New commits came each time that the checks ran ({ATTEMPTS} times), so nothing was merged into "
        f"{destination.branch}. Try again later."
    )


def merge(
    worktree: Worktree,
    destination: Destination,
    base: str,
    tip: str,
    message: str,
    signing: Signing,
    vet: Callable[[str, str], None],
) -> tuple[str, str]:
    """Return the branch's tip and the commit that would land.

    The worktree gets the base, so that a conflict is there to mend.
    """
    checkout = worktree.trusted
    start = checkout.git("merge-base", base, tip)
    if start != tip:
        try:
            destination.require_room(checkout, start, tip)
        except NeedsHuman:  # If it is their .env that was committed, the user must not be asked to make room.
            vet(start, tip)
            raise
    if start != base:
        tip = _catch_up(worktree, start, base, tip, signing)
    return tip, base if tip == base else signed_commit(checkout, tip, [base, tip], message, signing)


def prove(candidate: Candidate, checker: Checker) -> Proof:
    """Run the gates and the checks. If those are green, `Proof.tests` has what the tests show."""
    from perpetuum.work.evidence.verifying import check_with_evidence

    pass_gates(candidate, checker.prover.runner.project)
    proof = check_with_evidence(candidate, checker, lambda: checker.check(candidate.base, candidate.commit))
    if proof.passed and checker.measure:
        checker.measure(candidate.base, candidate.commit)
    return proof


def pass_gates(candidate: Candidate, project: Project | None) -> None:
    candidate = replace(candidate, project=project)
    for gate in GATES:
        gate(candidate)


def land(candidate: Candidate, worktree: Worktree, destination: Destination) -> tuple[str, ...]:
    """Move the destination from the base to the commit, and return the submodules that stay behind."""
    base, commit = candidate.base, candidate.commit
    if commit == base:
        return ()
    if worktree.private:
        worktree.private.send(commit)
    if not (holder := destination.move(base, commit)):
        return ()
    try:
        return tuple(follow_submodules(holder, [candidate.workplace], base, is_users=True))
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
            "commit.gpgSign is set in your repository, but the merge could not be signed. Make the key "
            "usable without a prompt, with SSH_AUTH_SOCK or GNUPGHOME in perpetuum's env file, or run "
            f"`git config commit.gpgSign false` there. {error}"
        ) from None


def catch_up_message(worktree: Worktree) -> str:
    return f"Bring {worktree.target} into {worktree.branch}"


def _catch_up(worktree: Worktree, start: str, base: str, tip: str, signing: Signing) -> str:
    there = worktree.repository
    if names := in_the_way(there, start, base):
        raise Refused(
            f"{worktree.target} now has files that would overwrite untracked or ignored ones in {there}: "
            f"{name_some(names)}. Move those away, and try again."
        )
    if signing is not None:  # A merge that cannot be signed would be left half done.
        signed_commit(worktree.trusted, tip, [tip], "Can we sign?", signing)
    options = ("--ff", "--commit", "--no-squash", "--no-verify-signatures")
    message = catch_up_message(worktree)
    variables = {**there.identity(), **(signing or {})}
    try:
        with undone_if_cut_short(worktree, tip, base):
            try:
                there.git("merge", *options, "-m", message, base, variables=variables)
            except GitFailed:
                if not join_lists(there):
                    raise
                there.git("commit", "--quiet", "-m", message, variables=variables)
    except GitFailed:
        refuse_conflict(worktree)
        raise
    follow_submodules(there, [worktree.users], tip)
    return worktree.collect()
