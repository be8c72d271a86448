"""The done rule: from a Validator's acceptance to a result, a rejection, or something for the human."""

from dataclasses import dataclass, field, replace

from perpetuum.errors import PerpetuumError
from perpetuum.git.authorship import marked_commits
from perpetuum.git.changes import files_changed
from perpetuum.git.diffs import diff_files, joined
from perpetuum.git.program import GitFailed, git, readable
from perpetuum.git.repository import branch_tip, commit_of, is_ancestor
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.runtime.records import CheckRecord
from perpetuum.harness.stories.record import StoryResult, TouchedFile
from perpetuum.harness.stories.story import CHECKED, FRESH, JUDGED, PLACE
from perpetuum.harness.team import WorkspaceKind
from perpetuum.work.checks.landing import ATTEMPTS, land
from perpetuum.work.checks.own_files import touched_checks
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.readiness import LooseFiles
from perpetuum.work.checks.result import Check, Proof
from perpetuum.work.inspection import inspect
from perpetuum.work.site import OwnWork, Site
from perpetuum.work.weighing import Scales, Weighed


@dataclass(frozen=True)
class Judgement:
    """With a result the Story is done. Without one, a check is red or there is a problem."""

    weighed: Weighed = field(default_factory=Weighed)
    result: StoryResult | None = None
    problem: str = ""
    needs_human: bool = False
    base: str = ""  # what the work was compared with


def judge(scales: Scales, title: str, users_files: tuple[str, ...] = ()) -> Judgement:
    """With `workspace: merge`, a result means that the work is merged."""
    site = scales.site
    if not site.in_git:
        return _concluded(scales, scales.weigh_in_place("no_git"), StoryResult(JUDGED), OwnWork())
    try:
        for _ in range(ATTEMPTS):
            branch, worktree = _inspected(scales, users_files), site.worktree
            if worktree and site.place.workspace == WorkspaceKind.MERGE:
                return _merged(scales, worktree, title)
            if judgement := _as_it_stands(scales, branch):
                return judgement
        raise NeedsHuman(
            f"The branch moved each time that the checks ran ({ATTEMPTS} times). Try again later."
        )
    except PerpetuumError as error:
        return Judgement(problem=str(error), needs_human=isinstance(error, NeedsHuman | GitFailed))


def touched_files(site: Site, own: OwnWork, checks: tuple[str, ...]) -> tuple[TouchedFile, ...]:
    found = touched_checks(files_changed(site.checkout, own.spans), checks, site.top, site.subfolder)
    return tuple(TouchedFile(readable(file.name), file.status) for file in found)


def check_records(checks: tuple[Check, ...]) -> tuple[CheckRecord, ...]:
    return tuple(CheckRecord(check.command, check.passed, check.summary, check.tail()) for check in checks)


def _inspected(scales: Scales, users_files: tuple[str, ...]) -> str:
    try:
        return inspect(scales.site, users_files)
    except LooseFiles as error:
        if not scales.makes(error.names):
            raise
        scales.site.change(readied=(*scales.site.place.readied, *error.names))
        return inspect(scales.site, users_files)


def _merged(scales: Scales, worktree: Worktree, title: str) -> Judgement:
    site, weighed, own = scales.site, Weighed(), OwnWork()

    def check(base: str, commit: str) -> Proof:
        nonlocal weighed, own
        own, weighed = site.own_work(), scales.weigh(base, commit)
        scales.prover.runner.before_each()  # The run may have ended meanwhile.
        return replace(weighed.proof, made=(*weighed.proof.made, *site.place.readied))

    environment = scales.prover.runner.environment
    landing = land(
        worktree, check, f"{site.story}: {title}", began_at=site.place.base, environment=environment
    )
    if not landing.commit:
        weighed = Weighed() if landing.problem else weighed
        return Judgement(weighed, None, landing.problem, landing.needs_human, landing.base)
    base = own.spans[0][0] if own.spans else landing.base
    result = StoryResult(
        JUDGED, base=base, commit=landing.commit, branch=worktree.target, behind=landing.behind
    )
    return _concluded(scales, weighed, result, own)


def _as_it_stands(scales: Scales, users_branch: str) -> Judgement | None:
    """The tip of the Story's own branch, or of the user's. None if it moved while the checks ran."""
    site, checkout = scales.site, scales.site.checkout
    own, branch = site.own_work(users_branch), site.worktree.branch if site.worktree else users_branch
    commit = commit_of(checkout, f"refs/heads/{branch}") or ""
    if site.worktree:
        base = git(checkout, "merge-base", f"refs/heads/{users_branch}", commit)
    else:
        base = commit_of(checkout, own.spans[0][0]) or "" if own.spans else commit
    result = StoryResult(JUDGED, base=base or None, commit=commit or None, branch=branch)
    if own.commits or site.worktree:
        weighed = scales.weigh(base, commit)
    else:
        result = replace(result, uncommitted=tuple(map(readable, site.leftovers())))
        weighed = scales.weigh_in_place("no_commit", base)
    if commit and weighed.proof.passed:
        tip = branch_tip(checkout, branch)
        if not is_ancestor(checkout, commit, tip) or marked_commits(checkout, site.mark, tip, f"^{commit}"):
            return None
    return _concluded(scales, weighed, result, own)


def _concluded(scales: Scales, weighed: Weighed, result: StoryResult, own: OwnWork) -> Judgement:
    site, proof = scales.site, weighed.proof
    if not proof.passed:
        return Judgement(weighed, base=result.base or "")
    # As `story diff` counts them, so that a file that was only moved is no large change.
    files = [file for span in joined(site.checkout, own.spans) for file in diff_files(site.checkout, span)]
    result = replace(
        result,
        commits=own.commits,
        spans=own.spans,
        files=len({file.name for file in files}),
        insertions=sum(file.insertions for file in files),
        deletions=sum(file.deletions for file in files),
        touched=touched_files(site, own, scales.checks),
        checks=check_records(proof.checks),
        flaky=check_records(proof.flaky),
    )
    if proof.checks:
        where = PLACE if weighed.why_in_place else FRESH
        result = replace(
            result,
            verdict=CHECKED,
            checked_in=where,
            why_in_place=weighed.why_in_place,
            borrowed=proof.borrowed,
        )
    return Judgement(weighed, result)
