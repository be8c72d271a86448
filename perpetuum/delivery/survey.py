"""Working out a delivery's overview: a pure function of state, plan and target."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from perpetuum.delivery.amendments import task_changes
from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.merges import lost_tasks
from perpetuum.delivery.moves import allowed_moves
from perpetuum.delivery.overview import MilestoneState, MilestoneView, Overview, TaskState, TaskView
from perpetuum.delivery.plan.parts import Milestone, Plan, Task
from perpetuum.delivery.state import (
    FINAL,
    TAKE_OUT,
    DeliveryState,
    Review,
    ReviewVerdict,
)
from perpetuum.delivery.steps import OwnStep, held_steps
from perpetuum.formats.markdown import one_line
from perpetuum.i18n import N_, translate


def with_fixes(plan: Plan, state: DeliveryState) -> tuple[Milestone, ...]:
    """The plan's milestones and then the final review, each with the tasks that were asked for since."""
    fixes: dict[str, list[Task]] = {milestone.id: [] for milestone in plan.milestones} | {FINAL: []}
    for review in state.reviews:
        # A milestone that has left the plan leaves its fixes to the final review.
        fixes.get(review.scope, fixes[FINAL]).extend(
            Task(finding.task, finding.title, None, (), finding.text)
            for finding in review.findings
            if finding.task
        )
    fixes[FINAL] += (
        Task(f"change-{number}", one_line(text), None, (), f"The delivery was sent back:\n\n{text}")
        for number, text in enumerate(state.requests, 1)
    )
    scopes = (*plan.milestones, Milestone(FINAL, "Final review", ()))
    return tuple(replace(scope, tasks=(*scope.tasks, *fixes[scope.id])) for scope in scopes)


def survey(
    root: Path,
    worktrees: Path,
    state: DeliveryState,
    plan: Plan,
    *,
    approvals: Mapping[Stage, Approval],
    head: str | None,
    problem: str,
    gone: Collection[str],
    target_gone: bool,
    reports: Mapping[str, Sequence[str]],
    steps: Sequence[OwnStep] = (),
    language: str = "en",
) -> Overview:
    """`gone` has the commits of the merges whose change the target has lost."""
    lost = lost_tasks(state, gone)
    reverted = {task for task in lost if _is_merged(task, state)}
    approved = all(approval is Approval.GIVEN for approval in approvals.values())
    views: list[MilestoneView] = []
    for milestone in with_fixes(plan, state):
        earlier = next((view for view in views if not view.state.closed), None)
        gate = "" if approved and not problem else translate(language, "waits for approval")
        gate = (
            translate(language, "waits for the review of milestone {id}", id=earlier.id) if earlier else gate
        )
        found = (_task_view(task, state, gate, worktrees, gone, lost, language) for task in milestone.tasks)
        tasks = tuple(replace(task, reports=tuple(reports.get(task.id.casefold(), ()))) for task in found)
        reviews = state.reviews_of(milestone.id)
        stands = _milestone_state(tasks, reviews, gate, head if milestone.id == FINAL else None)
        architecture = state.architecture.get(milestone.id, "")
        base = _base(milestone, state)
        views.append(MilestoneView(milestone.id, milestone.title, stands, tasks, reviews, architecture, base))
    known = {task.id for view in views for task in view.tasks}
    absent = (task for task in dict.fromkeys((*state.planned, *state.work)) if task not in known)
    dropped = (
        () if problem else tuple(each for each in absent if each in reverted or not _is_merged(each, state))
    )
    titles = {task: work.title for task, work in state.work.items()} | dict(state.planned_titles)
    # What waits for a task that is being built again needs no step.
    waiting = (task for view in views for task in view.tasks if not task.state.settled)
    held = [(task.id, ids) for task in waiting if (ids := [id for id in task.held_by if id in reverted])]
    unmerged = (task for task in dropped if task in state.work and task not in reverted)
    overview = Overview(
        root=root,
        target=state.target,
        head=head,
        checks=state.checks,
        prepare=state.prepare,
        approvals=approvals,
        finished=state.finished is not None,
        milestones=tuple(views[:-1]),
        final=views[-1],
        decisions=state.decisions,
        known_issues=state.known_issues,
        added=tuple(task.id for task in plan.tasks if state.planned and task.id not in state.planned),
        dropped=dropped,
        problem=problem,
        steps=(*steps, *held_steps(held, language)),
        dropped_titles={task: titles[task] for task in dropped if task in titles},
        approved_checks=state.planned_checks,
        checks_changed=_checks_changed(state),
        empty=state.is_empty,
        flaky=state.flaky,
        remarks=state.remarks,
        changes=tuple(task_changes(state, plan, language)),
        amendments=state.amendments,
        inherited=state.inherited,
        left_behind={task: worktrees / state.work[task].worktree for task in unmerged},
        target_gone=target_gone,
        story=state.story or None,
    )
    return replace(overview, moves=tuple(allowed_moves(overview, language)))


def _checks_changed(state: DeliveryState) -> bool:
    if state.planned_checks:
        return set(state.planned_checks) != set(state.checks)
    return any(decision.change.startswith("The checks") for decision in state.decisions)


def _base(milestone: Milestone, state: DeliveryState) -> str:
    ids = {task.id for task in milestone.tasks if milestone.id != FINAL}
    begun = next((work.base for task, work in state.work.items() if task in ids), state.base)
    return next((merge.base for merge in state.merges if merge.task in ids), begun)


def _is_merged(task: str, state: DeliveryState) -> bool:
    return task in state.work and state.work[task].merged


def _task_view(
    task: Task,
    state: DeliveryState,
    gate: str,
    worktrees: Path,
    gone: Collection[str],
    lost: Collection[str],
    language: str,
) -> TaskView:
    work, merges = state.work.get(task.id), state.merges_of(task.id)
    held_by = tuple(needed for needed in task.depends_on if needed in lost)
    unmet = [needed for needed in task.depends_on if not _is_merged(needed, state)]
    notes = [work.note] if work else []
    if work and work.merged:
        stands, why = _merged_state(task.id, state, task.id in lost, language)
        notes.insert(0, why)
        if task.id in lost and any(each.delivers and each.commit not in gone for each in merges):
            notes.insert(1, translate(language, "An earlier attempt at it is still on the target."))
    elif work:
        stands = TaskState.STARTED
        if work.note == "checks passed":  # as it is stored
            notes = [translate(language, "checks passed")]
    elif unmet and not held_by:
        stands, notes = TaskState.WAITING, [translate(language, "waits for task {ids}", ids=", ".join(unmet))]
    else:
        stands, notes = TaskState.WAITING if gate or held_by else TaskState.READY, [] if held_by else [gate]
    if held_by and stands is not TaskState.REVERTED:
        message = (
            N_("depends on the reverted task {ids}")
            if stands.settled
            else N_("waits for the reverted task {ids}")
        )
        notes.append(translate(language, message, ids=", ".join(held_by)))
    if work and work.title != task.title:  # a renumbered plan would pass one task's work off as another's
        notes.insert(0, translate(language, "was started as “{title}”.", title=work.title))
    return TaskView(
        task.id,
        task.title,
        task.size,
        task.depends_on,
        stands,
        " ".join(filter(None, notes)),
        worktrees / work.worktree if work and work.prepared and not work.merged else None,
        red=bool(work and work.red),
        comments=state.comments_on(task.id),
        lost_tests=tuple(dict.fromkeys(name for merge in merges for name in merge.lost_tests)),
        held_by=held_by,
        merges=len(merges),
    )


def _merged_state(task: str, state: DeliveryState, reverted: bool, language: str) -> tuple[TaskState, str]:
    """Return how a task stands that has been merged, and why if its change is not on the target."""
    merges = state.merges_of(task)
    if reverted:
        commits = {merge.commit for merge in merges}
        if reply := next((each for each in reversed(state.last_replies(task)) if each.reverted), None):
            why = one_line(reply.text) or translate(language, "No reason was given.")
        elif merges[-1].takes_out and (comments := state.comments_on(task)):
            why = one_line(comments[-1].removeprefix(TAKE_OUT)) or translate(language, "No reason was given.")
        elif other := next((each.task for each in state.merges if commits & {*each.undoes}), None):
            why = translate(language, "Task {id} took it out.", id=other)
        else:
            why = translate(language, "Its change is no longer on the target.")
        return TaskState.REVERTED, why
    if merges and not any(merge.files for merge in merges):
        return TaskState.NO_CHANGE, merges[-1].why
    if merges and not merges[-1].files:
        why = translate(language, "It was sent back, and nothing changed: {why}", why=merges[-1].why)
        return TaskState.MERGED, why
    return TaskState.MERGED, ""


def _milestone_state(
    tasks: Sequence[TaskView], reviews: Sequence[Review], gate: str, head: str | None
) -> MilestoneState:
    """A review stands only while it covers every task, and the final one only while the target stays put."""
    last = reviews[-1] if reviews else None
    if not all(task.state.settled for task in tasks):
        if all(task.state is TaskState.WAITING for task in tasks):
            return MilestoneState.WAITING
        return MilestoneState.FIXING if last and not last.closes else MilestoneState.BUILDING
    if (
        last
        and last.closes
        and {task.id for task in tasks} <= set(last.tasks)
        and head in {None, last.commit}
    ):
        return MilestoneState.APPROVED if last.verdict is ReviewVerdict.APPROVE else MilestoneState.DEFERRED
    return MilestoneState.WAITING if gate else MilestoneState.REVIEW_DUE
