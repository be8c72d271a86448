"""The done rule: from a Validator's acceptance to a result, a rejection, or something for the human."""

from dataclasses import dataclass, field, replace

from perpetuum.errors import PerpetuumError
from perpetuum.git.changes import files_changed
from perpetuum.git.diffs import diff_files, joined
from perpetuum.git.program import GitFailed, readable
from perpetuum.harness.runtime.records import CheckRecord
from perpetuum.harness.stories.evidence import TestEvidence
from perpetuum.harness.stories.record import StoryResult, TouchedFile
from perpetuum.harness.stories.story import CHECKED, FRESH, JUDGED, PLACE
from perpetuum.secrecy.known import mask_secrets
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.own_files import touched_checks
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.result import Check, Proof
from perpetuum.work.merging import ATTEMPTS
from perpetuum.work.readiness import LooseFiles
from perpetuum.work.workspaces.base import Outcome, OwnWork, Workspace


@dataclass(frozen=True)
class Judgement:
    """With a result the work has passed. Without one, a check is red or there is a problem."""

    proof: Proof = field(default_factory=Proof)
    result: StoryResult | None = None
    problem: str = ""
    needs_human: bool = False
    base: str = ""  # what the work was compared with
    loose: tuple[str, ...] = ()  # uncommitted files that it was refused for, or that the Validator must judge


def judge(
    workspace: Workspace,
    checker: Checker,
    title: str,
    users_files: tuple[str, ...] = (),
    *,
    lands: bool = True,
    disputed: tuple[str, ...] = (),
) -> Judgement:
    """Run the gates and checks. With `lands`, a result means that the work is merged or published.

    `disputed` names uncommitted files that are let through, since they may be the user's.
    """
    checker.since = workspace.record.prepared or workspace.record.began
    try:
        for _ in range(ATTEMPTS):
            loose = _inspect(workspace, checker, users_files, disputed)
            if outcome := workspace.prove(checker, f"{workspace.story}: {title}", lands=lands):
                result = _result(workspace, outcome, checker.commands) if outcome.proof.passed else None
                return Judgement(outcome.proof, result, base=outcome.base, loose=loose)
        raise NeedsHuman(
            f"The branch moved each time that the checks ran ({ATTEMPTS} times). Try again later."
        )
    except PerpetuumError as error:
        problem = mask_secrets(workspace.project, str(error))  # It may quote a commit, or a file's name.
        loose = tuple(error.names) if isinstance(error, LooseFiles) else ()
        return Judgement(problem=problem, needs_human=isinstance(error, NeedsHuman | GitFailed), loose=loose)
    finally:
        _spare(workspace, checker)


def touched_files(workspace: Workspace, own: OwnWork, checks: tuple[str, ...]) -> tuple[TouchedFile, ...]:
    changed = files_changed(workspace.records, own.spans)
    found = touched_checks(changed, checks, workspace.top.path, workspace.subfolder)
    return tuple(TouchedFile(readable(file.name), file.status) for file in found)


def check_records(checks: tuple[Check, ...]) -> tuple[CheckRecord, ...]:
    return tuple(CheckRecord(check.command, check.passed, check.summary, check.tail()) for check in checks)


def _inspect(
    workspace: Workspace, checker: Checker, users_files: tuple[str, ...], disputed: tuple[str, ...]
) -> tuple[str, ...]:
    """Refuse work that is not whole, and return the disputed files that are still there."""
    try:
        workspace.inspect(users_files)
    except LooseFiles as error:
        if {*error.names} <= {*disputed}:
            return tuple(error.names)
        if not checker.makes(error.names):
            raise
        checker.made.update(error.names)
        _spare(workspace, checker)
        workspace.inspect(users_files)
    return ()


def _spare(workspace: Workspace, checker: Checker) -> None:
    """What the checks write is no forgotten work."""
    if made := sorted(checker.made - {*workspace.record.readied}):
        workspace.change(readied=(*workspace.record.readied, *made))


def _result(workspace: Workspace, outcome: Outcome, checks: tuple[str, ...]) -> StoryResult:
    checkout, proof, own = workspace.records, outcome.proof, outcome.own
    # As `story diff` counts them, so that a file that was only moved is no large change.
    files = [file for span in joined(checkout, own.spans) for file in diff_files(checkout, span)]
    result = StoryResult(
        JUDGED,
        base=outcome.base or None,
        commit=outcome.commit or None,
        branch=outcome.branch or None,
        commits=own.commits,
        spans=own.spans,
        files=len({file.name for file in files}),
        insertions=sum(file.insertions for file in files),
        deletions=sum(file.deletions for file in files),
        uncommitted=outcome.uncommitted,
        touched=touched_files(workspace, own, checks),
        checks=check_records(proof.checks),
        flaky=check_records(proof.flaky),
        behind=outcome.behind,
        tests=proof.tests or TestEvidence(),
    )
    if not proof.checks:
        return result
    where = PLACE if proof.why_in_place else FRESH
    return replace(
        result, verdict=CHECKED, checked_in=where, why_in_place=proof.why_in_place, borrowed=proof.borrowed
    )
