"""A task's life: `start`, `verify` and `merge`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from perpetuum.delivery.checking import DeliveryChecks, failures, red_note
from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.merges import find_merges, merge_subject, read_merge, with_taken_out, with_undone
from perpetuum.delivery.overview import MOST_AT_ONCE, Overview, TaskState, TaskView, short
from perpetuum.delivery.state import Merge, Work
from perpetuum.delivery.steps import due_checkpoints
from perpetuum.errors import Failed, Refused
from perpetuum.files import unless_read_only
from perpetuum.git.status import changed_at, ignored_since, name_some, read_status, without_caches
from perpetuum.git.worktrees import Worktree, create, retire, work_left
from perpetuum.harness.home import Home
from perpetuum.harness.stories.evidence import PROTECTED
from perpetuum.rights import require_right
from perpetuum.work.checks.result import Check
from perpetuum.work.gates import Candidate
from perpetuum.work.handover import add_report
from perpetuum.work.landing import Destination
from perpetuum.work.merging import Landing, checked_merge, prove
from perpetuum.work.readiness import (
    has_own_commits,
    refuse_conflict,
    refuse_stashed,
    uncommitted_problem,
)


@dataclass(frozen=True)
class Verified:
    checks: Sequence[Check]
    uncommitted: tuple[str, ...]  # the files that helped them, and that a merge would lack
    task: str


@dataclass(frozen=True)
class _Setback:
    """Why a task was not merged."""

    note: str
    message: str


def start(delivery: Delivery, name: str) -> tuple[Path, str]:
    """Give a task its worktree, or complete the one that it has. Return that with the worker's brief."""
    require_right("deliver start")
    with delivery.changing() as session:
        task = session.unmerged(name)
        delivery.checkout.require_branch()
        if task.state is not TaskState.STARTED:
            _begin(session, task)
        worktree = session.worktree(task.id)
        if not worktree.exists:
            session.update_work(task.id, prepared=False)
        create(worktree)
        checks = DeliveryChecks(delivery.checkout, session.state, worktree)
        if not (checks.prover.prepare or checks.prover.copy):
            session.update_work(task.id, prepared=True)
    if not session.state.work[task.id].prepared:
        # `npm ci` fails until some task has added what it installs from.
        known = {issue.command for issue in session.overview.open_issues}
        failed = checks.prover.ready(worktree.repository)
        red = [failed] if failed and failed.command not in known and not session.state.is_empty else []
        with delivery.changing() as session:
            session.update_work(task.id, prepared=not red, note=red_note(red), red=bool(red))
        if red:
            raise Failed(
                f"{failures(red)}\n\nThe worktree {worktree.path} is not prepared. Mend the cause, or "
                f"change the command with `deliver decide … --prepare CMD`, and start task {task.id} again."
            )
    return session.assignment(task.id)


def _begin(session: Session, task: TaskView) -> None:
    """Save it before the worktree is made, so that after a kill the same name is taken up again."""
    if task.state is TaskState.WAITING:
        raise Refused(f"Task {task.id} {task.note}. `perpetuum deliver next` lists what can be done now.")
    if len(started := session.overview.tasks_in(TaskState.STARTED)) >= MOST_AT_ONCE:
        ids = ", ".join(each.id for each in started)
        raise Refused(f"At most {MOST_AT_ONCE} tasks run at once, and these do: {ids}. Merge one first.")
    state = session.state
    base = session.tip or session.delivery.checkout.require_tip(state.target)
    # That the work goes on is the sign that the checkpoints now due were tried.
    tried = (checkpoint.key for checkpoint in due_checkpoints(session.plan, state))
    state = replace(state, checkpoints=(*state.checkpoints, *tried), resting=False)
    session.save(state.with_work(task.id, Work(task.title, _free_name(session, task.id), base)))


def _free_name(session: Session, task: str) -> str:
    """An earlier delivery may have left work under the plain name."""
    plain = task if task.startswith(("fix-", "change-")) else f"task-{task}"
    names = (plain + (f"_{number}" if number > 1 else "") for number in count(1))
    worktrees = (Worktree(session.delivery.checkout, name, session.state.target) for name in names)
    return next(worktree.name for worktree in worktrees if not worktree.tip and not worktree.path.exists())


def verify(delivery: Delivery, name: str) -> Verified:
    """Run the checks in the task's worktree, as it is."""
    session = Session(delivery)
    task = session.started(name)
    worktree = session.worktree(task)
    refuse_conflict(worktree)
    status = read_status(worktree.repository)
    loose = (*status.modified, *without_caches(worktree.repository, status.untracked))
    checks = DeliveryChecks(delivery.checkout, session.state, worktree).try_out(worktree, loose)
    with delivery.changing() as session, unless_read_only():  # A worker may write only its own worktree.
        if not session.state.work[task].merged:
            session.update_work(task, note=red_note(checks) or "checks passed", red=bool(red_note(checks)))
    if red := failures(checks):
        raise Failed(
            f"{red}\n\nTask {task} is red. Mend it in {worktree.path}, and verify again.{_repairs(checks)}"
        )
    return Verified(checks, loose, task)


def merge(delivery: Delivery, name: str, report: str = "") -> tuple[TaskView, Overview, list[str]]:
    """Land a task on the target, and clear its worktree away. For a merged task, only the clearing.

    `report` is its worker's, where no keeper has noted that. Returns warnings last.
    """
    require_right("deliver merge")
    with delivery.checkout.merge_lock():
        session = Session(delivery)
        session.require_open()
        task = session.overview.task(name)
        worktree = None if task.state.settled else session.worktree(session.started(task.id))
        if worktree and task.held_by:
            raise Refused(
                f"Task {task.id} waits for the reverted task {', '.join(task.held_by)}. "
                "See `perpetuum deliver next`."
            )
        add_report(delivery.root, task.id, report)
        checks = DeliveryChecks(delivery.checkout, session.state, worktree)
        landed = _land(session, task, worktree, checks) if worktree else None
        with delivery.changing() as session:
            if (state := checks.noted(session.state)) != session.state:
                session.save(state)
            if isinstance(landed, _Setback):
                session.update_work(task.id, note=landed.note, red=True)
            else:
                _complete(session, task.id, landed)
    if isinstance(landed, _Setback):
        raise Failed("\n\n".join([*checks.warnings, landed.message]))
    return session.overview.task(task.id), session.overview, checks.warnings


def _land(
    session: Session, task: TaskView, worktree: Worktree, checks: DeliveryChecks
) -> Merge | _Setback | None:
    """Return None if the target had its commits already, by no merge of ours."""
    refuse_stashed(worktree, session.state.work[task.id].base)
    if not has_own_commits(worktree):
        raise Refused(
            uncommitted_problem(worktree)
            or f"Task {task.id} has no commits that {worktree.target} lacks. Commit its work in "
            f"{worktree.path}. If nothing is left to do, say why there: `git commit --allow-empty -m WHY`."
            + _ignored(worktree)
        )
    worktree.checkout.require_branch()  # The delivery goes on in this checkout, and would not see the merge.
    destination = Destination(worktree.checkout, worktree.target, Home.current())
    message, base = merge_subject(task.id) + short(task.title), session.state.work[task.id].base
    try:
        landing = checked_merge(worktree, destination, checks, message, began_at=base)
    except Refused as error:
        raise Refused("\n\n".join([*checks.notices, str(error)])) from None
    except Failed as error:
        return _Setback(str(error).partition(". ")[0], str(error))
    if landing.proof.red:
        return _red_setback(session, task.id, landing)
    if landing.behind:
        checks.remarks.append(
            f"Task {task.id} moved the submodule {name_some(landing.behind)}, which could not be updated in "
            f"{worktree.checkout}. Run `git submodule update` there."
        )
    checkout, proof = worktree.checkout, landing.proof
    if landing.commit != landing.base:
        merge = read_merge(checkout, task.id, landing.base, landing.commit)
    elif found := list(find_merges(checkout, [task.id], base, landing.commit)):
        merge = found[-1]  # It landed just before a kill.
        span = (merge.base, merge.commit)
        proof = prove(Candidate(worktree.repository, checkout, *span, (span,)), checks)
    else:
        return None
    lost = tuple(loss.name for loss in (proof.tests.losses if proof.tests else ()) if loss.how != PROTECTED)
    merge = with_undone(checkout, replace(merge, lost_tests=lost), session.state.merges)
    return with_taken_out(checkout, merge, session.state)


def _complete(session: Session, task: str, merge: Merge | None) -> None:
    work = session.state.work[task]
    if not work.merged:
        state = session.state.with_work(task, replace(work, merged=True, note="", red=False))
        state = replace(state, merges=(*state.merges, merge)) if merge else state
        session.save(state.with_issues_closed(f"Task {task} made it green."))
    clear_away(session, task)


def clear_away(session: Session, task: str) -> None:
    """Remove a merged task's worktree, or note what keeps it."""
    worktree, note = session.worktree(task), ""
    if not retire(worktree, keep_branch=False):
        note = f"{worktree.path} was kept, because it holds {work_left(worktree)}"
    session.update_work(task, note=note)


def _red_setback(session: Session, task: str, landing: Landing) -> _Setback:
    red, target, worktree = landing.proof.red, session.state.target, session.worktree(task)
    commands = {check.command for check in red}
    if {*landing.proof.red_on_base} == commands:
        return _Setback(
            f"{target} fails by itself: {red_note(red)}",
            f"{failures(red)}\n\nTask {task} is not merged, because {target} fails by itself: "
            f"the same checks are red at {landing.base[:10]}, without this task. Add a task to plan.md that "
            f"mends {target}, merge that one first, and then merge task {task} again.",
        )
    message = (
        f"{failures(red)}\n\nTask {task} is not merged: the checks fail in a fresh checkout of it "
        f"together with {target}. {worktree.path} now holds both. "
        f"Mend it there, commit, and merge again.{_repairs(red)}{_ignored(worktree)}"
    )
    if any(issue.command in commands for issue in session.overview.open_issues):
        message += (
            " It failed before any work: make it green, or narrow it with `deliver decide … --check CMD`."
        )
    return _Setback(red_note(red), message)


def _repairs(checks: Sequence[Check]) -> str:
    advice = " A check that changes tracked files is red: run it in the worktree, and commit what it changes."
    return advice if any(check.changed for check in checks) else ""


def _ignored(worktree: Worktree) -> str:
    """The files that a worker wrote and git passed over, the newest first."""
    path = worktree.path
    names = ignored_since(worktree.repository, changed_at(path / ".git") or 0)
    names.sort(key=lambda name: -(changed_at(path / name) or 0))
    return (
        f" Git ignores these files there, so no commit holds them: {name_some(names)}. If they are part of "
        "the work, mend .gitignore or `git add --force` them."
    ) * bool(names)
