"""Working out a delivery's overview: a pure function of state, plan and target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.moves import allowed_moves
from perpetuum.delivery.overview import MilestoneState, MilestoneView, Overview, TaskState, TaskView
from perpetuum.delivery.plan.parts import Milestone, Plan, Task
from perpetuum.delivery.state import (
    FINAL,
    DeliveryState,
    Review,
    ReviewVerdict,
)
from perpetuum.delivery.steps import OwnStep
from perpetuum.i18n import translate


def with_fixes(plan: Plan, state: DeliveryState) -> tuple[Milestone, ...]:
    """The plan's milestones and then the final review, each with the tasks that its reviews asked for."""
    fixes: dict[str, list[Task]] = {milestone.id: [] for milestone in plan.milestones} | {FINAL: []}
    for review in state.reviews:
        # A milestone that has left the plan leaves its fixes to the final review.
        fixes.get(review.scope, fixes[FINAL]).extend(
            Task(finding.task, finding.title, None, (), finding.text)
            for finding in review.findings
            if finding.task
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
    steps: Sequence[OwnStep] = (),
    language: str = "en",
) -> Overview:
    approved = all(approval is Approval.GIVEN for approval in approvals.values())
    views: list[MilestoneView] = []
    for milestone in with_fixes(plan, state):
        earlier = next((view for view in views if not view.state.closed), None)
        gate = "" if approved and not problem else translate(language, "waits for approval")
        gate = (
            translate(language, "waits for the review of milestone {id}", id=earlier.id) if earlier else gate
        )
        tasks = tuple(_task_view(task, state, gate, worktrees, language) for task in milestone.tasks)
        reviews = state.reviews_of(milestone.id)
        stands = _milestone_state(tasks, reviews, gate, head if milestone.id == FINAL else None)
        architecture = state.architecture.get(milestone.id, "")
        base = _base(milestone, state)
        views.append(MilestoneView(milestone.id, milestone.title, stands, tasks, reviews, architecture, base))
    known = {task.id for view in views for task in view.tasks}
    absent = (task for task in dict.fromkeys((*state.planned, *state.work)) if task not in known)
    dropped = () if problem else tuple(task for task in absent if not _is_merged(task, state))
    titles = {task: work.title for task, work in state.work.items()} | dict(state.planned_titles)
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
        steps=tuple(steps),
        dropped_titles={task: titles[task] for task in dropped if task in titles},
        approved_checks=state.planned_checks,
        checks_changed=_checks_changed(state),
        empty=state.is_empty,
        flaky=state.flaky,
        remarks=state.remarks,
    )
    return replace(overview, moves=tuple(allowed_moves(overview, language)))


def _checks_changed(state: DeliveryState) -> bool:
    if state.planned_checks:
        return set(state.planned_checks) != set(state.checks)
    return any(decision.change.startswith("The checks") for decision in state.decisions)


def _base(milestone: Milestone, state: DeliveryState) -> str:
    ids = {task.id for task in milestone.tasks if milestone.id != FINAL}
    return next((work.base for task, work in state.work.items() if task in ids), state.base)


def _is_merged(task: str, state: DeliveryState) -> bool:
    return task in state.work and state.work[task].merged


def _task_view(task: Task, state: DeliveryState, gate: str, worktrees: Path, language: str) -> TaskView:
    worktree = None
    if work := state.work.get(task.id):
        stands, note = TaskState.MERGED if work.merged else TaskState.STARTED, work.note
        if note == "checks passed":  # as it is stored
            note = translate(language, "checks passed")
        if work.title != task.title:  # a renumbered plan would pass one task's work off as another's
            note = translate(
                language, "was started as “{title}”. {note}", title=work.title, note=note
            ).strip()
        if not work.merged and work.prepared:
            worktree = worktrees / work.worktree
    elif unmet := [needed for needed in task.depends_on if not _is_merged(needed, state)]:
        stands, note = TaskState.WAITING, translate(language, "waits for task {ids}", ids=", ".join(unmet))
    else:
        stands, note = (TaskState.WAITING, gate) if gate else (TaskState.READY, "")
    return TaskView(
        task.id, task.title, task.size, task.depends_on, stands, note, worktree, bool(work and work.red)
    )


def _milestone_state(
    tasks: Sequence[TaskView], reviews: Sequence[Review], gate: str, head: str | None
) -> MilestoneState:
    """A review stands only while it covers every task, and the final one only while the target stays put."""
    last = reviews[-1] if reviews else None
    if any(task.state is not TaskState.MERGED for task in tasks):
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
