"""Judgement: `review`, `decide` and `finish`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from perpetuum.delivery.architecture import revised
from perpetuum.delivery.checking import DeliveryChecks, check_commit, failures, with_known_issues
from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.overview import MilestoneState, MilestoneView, Overview, short
from perpetuum.delivery.review.findings import read_findings
from perpetuum.delivery.setup import require_commands
from perpetuum.delivery.state import (
    FINAL,
    MOST_ROUNDS,
    Decision,
    DeliveryState,
    Finding,
    Review,
    ReviewVerdict,
    now,
)
from perpetuum.delivery.tasks import clear_away
from perpetuum.errors import Failed, Refused
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.rights import agent_role, require_right


def review(
    delivery: Delivery,
    name: str,
    verdict: ReviewVerdict,
    findings: str = "",
    architecture: str = "",
    read: str | None = None,
    mended: Sequence[int] = (),
) -> tuple[Review, Overview]:
    """Record a round. The same verdict again is the same round, and may add the architecture summary.

    `mended` has the numbers of findings that an earlier delivery deferred, and that no longer hold.
    """
    require_right("deliver review")
    found = read_findings(findings)
    if verdict is ReviewVerdict.REQUEST_CHANGES and not found:
        raise Refused(
            "request-changes needs findings. Give --findings-file FILE, with one list item for each: "
            "file and line, severity, reason and a suggested fix."
        )
    with delivery.changing() as session:
        if not session.state.finished:
            session.require_open()
        scope, state = session.overview.scope(name), session.state
        if not _repeats(scope, verdict, found):
            head = session.overview.head
            if read and head and delivery.checkout.commit_of(read) != head:
                raise Refused(
                    f"{state.target} is at {head[:12]}, not at {read}. Read `git diff {read} {head[:12]}` "
                    f"too, and give your verdict with --commit {head[:12]}."
                )
            new = _round(session, session.due(name), verdict, found)
            _require_sound(new, bool(scope.architecture or architecture.strip()))
            state = replace(state, reviews=(*state.reviews, new))
        if unknown := [number for number in mended if not 0 < number <= len(state.inherited.deferred)]:
            raise Refused(f"No earlier delivery has deferred a finding {unknown[0]}. progress.md lists them.")
        mended = sorted({*state.inherited.mended, *mended})
        state = replace(state, inherited=replace(state.inherited, mended=tuple(mended)))
        if summary := revised(scope.architecture, architecture):
            state = replace(state, architecture={**state.architecture, scope.id: summary})
        session.save(state)
    return state.reviews_of(scope.id)[-1], session.overview


def _require_sound(new: Review, has_summary: bool) -> None:
    critical = [finding for finding in new.findings if finding.critical]
    if critical and new.closes and new.round < MOST_ROUNDS:
        raise Refused(
            f"A critical finding is not deferred before round {MOST_ROUNDS}, and this is round {new.round}: "
            f"{short(critical[0].title)}\nGive these findings with --verdict request-changes."
        )
    if new.closes and new.scope != FINAL and agent_role() and not has_summary:
        raise Refused(
            f"Milestone {new.scope} does not close without its architecture summary. Give the same verdict "
            'with --architecture "Components: … Connections: … Patterns: … Debt: …".'
        )


def _repeats(scope: MilestoneView, verdict: ReviewVerdict, findings: Sequence[Finding]) -> bool:
    """Once a new round is due, the same words are a new verdict: the fixes did not help."""
    if not scope.reviews or scope.state is MilestoneState.REVIEW_DUE:
        return False
    last = scope.reviews[-1]
    same = not findings or [each.text for each in findings] == [each.text for each in last.findings]
    return last.verdict is verdict and same and (scope.state.closed or not last.closes)


def _round(
    session: Session, scope: MilestoneView, verdict: ReviewVerdict, findings: tuple[Finding, ...]
) -> Review:
    root, state = session.delivery.checkout, session.state
    commit = session.tip or root.require_tip(state.target)  # A later one has not been read.
    tasks = tuple(task.id for task in scope.tasks)
    components = _components(root.changed_files(scope.base, commit))
    new = Review(scope.id, scope.next_round, verdict, commit, tasks, findings, components, now())
    if new.closes:
        return new
    first = 1 + sum(bool(finding.task) for earlier in state.reviews for finding in earlier.findings)
    fixes = tuple(replace(finding, task=f"fix-{number}") for number, finding in enumerate(findings, first))
    return replace(new, findings=fixes)


def _components(files: Sequence[str]) -> tuple[str, ...]:
    folders = ("/".join(PurePosixPath(name).parent.parts[:2]) for name in files)
    counts = Counter(name_some([f"{folder}/"]) if folder else "top level" for folder in folders)
    return tuple(f"{folder} ({count} file{'s' * (count > 1)})" for folder, count in counts.most_common(12))


def decide(
    delivery: Delivery,
    *,
    options: Sequence[str],
    choice: str,
    reason: str,
    trade_off: str,
    checks: Sequence[str] = (),
    prepare: str | None = None,
) -> tuple[int, Overview]:
    """Log a decision, once, and return its number. It is also the only way to change the checks."""
    require_right("deliver decide")
    if not options or not all(option.strip() for option in options):
        raise Refused("An option is missing or empty. Name each that you weighed, with --option TEXT.")
    decision = Decision(tuple(options), choice, reason, trade_off, "", now())
    if not checks and prepare is None:
        with delivery.changing() as session:
            return _log(session, session.state, decision), session.overview
    with delivery.checkout.merge_lock():
        old = delivery.state()
        require_commands(checks or old.checks)
        prepare = old.prepare if prepare is None else prepare or None
        new = replace(old, checks=tuple(checks) or old.checks, prepare=prepare)
        results = check_commit(new, delivery.checkout, delivery.checkout.require_tip(new.target))
        with delivery.changing() as session:
            state = with_known_issues(replace(session.state, checks=new.checks, prepare=new.prepare), results)
            return _log(session, state, replace(decision, change=_change(old, new))), session.overview


def _log(session: Session, state: DeliveryState, decision: Decision) -> int:
    # A decision that changes the checks equals none of these, and so is never a repeat.
    earlier = (replace(each, time=decision.time, change="") for each in state.decisions)
    same = [number for number, each in enumerate(earlier, 1) if each == decision]
    session.save(state if same else replace(state, decisions=(*state.decisions, decision)))
    return same[-1] if same else len(session.state.decisions)


def _change(old: DeliveryState, new: DeliveryState) -> str:
    def listed(commands: Sequence[str | None]) -> str:
        return ", ".join(f"`{command}`" for command in commands if command) or "nothing"

    pairs = (("The checks", old.checks, new.checks), ("Prepare", (old.prepare,), (new.prepare,)))
    return " ".join(
        f"{what} changed from {listed(was)} to {listed(to)}." for what, was, to in pairs if was != to
    )


def finish(delivery: Delivery, here: Path) -> tuple[Overview, list[str]]:
    """Close the delivery, if the target is still the commit of the final review, and is green.

    Returns it with warnings. As a Story's check, it is run `here`, in a checkout of the Story's commit. That
    commit must be green too, although it may have been made after the delivery was closed.
    """
    with delivery.checkout.merge_lock():
        session = Session(delivery)
        checks, commit = DeliveryChecks(delivery.checkout, session.state), session.state.finished
        later = commit and _detached_at(delivery.checkout.at(here))
        if later and later != commit and (red := failures(checks.check(later, later).checks)):
            raise Failed(f"{red}\n\n{later[:10]} is red, and is not the commit that was delivered. Mend it.")
        if not commit:
            commit = _require_reviewed(session)
            if red := failures(checks.check(commit, commit).checks):
                raise Failed(f"{red}\n\n{session.state.target} is red. Add a task to plan.md that mends it.")
        with delivery.changing() as session:
            if not session.state.finished:
                if _require_reviewed(session) != commit:
                    raise Refused(f"{session.state.target} moved while the checks ran. Finish again.")
                session.save(replace(checks.noted(session.state), finished=commit))
            for task, work in session.state.work.items():
                if work.merged and (work.note or session.worktree(task).path.exists()):
                    clear_away(session, task)
    return session.overview, checks.notices


def _require_reviewed(session: Session) -> str:
    session.require_open()
    final = session.overview.final
    if not (first := session.overview.current):
        return final.reviews[-1].commit
    lacks = "not reviewed yet" if first.state is MilestoneState.REVIEW_DUE else "not complete"
    cause = f"{first.name} is {lacks}"
    if first is final and final.reviews and final.reviews[-1].closes:
        cause = f"{session.state.target} has moved since the last one"
    raise Refused(
        f"A delivery finishes only after the final review, and {cause}. See `perpetuum deliver next`."
    )


def _detached_at(checkout: Repository) -> str | None:
    return None if checkout.current_branch() else checkout.head()
