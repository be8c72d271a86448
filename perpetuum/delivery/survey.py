"""Working out a delivery's overview from its state, its plan and its target. It asks git nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from perpetuum.delivery.amendments import task_changes
from perpetuum.delivery.approvals import Approval, Stage, awaited_stage
from perpetuum.delivery.merges import lost_tasks
from perpetuum.delivery.moves import allowed_moves
from perpetuum.delivery.overview import MilestoneState, MilestoneView, Overview, TaskState, TaskView
from perpetuum.delivery.plan.parts import Milestone, Plan, Task
from perpetuum.delivery.state import FINAL, TAKE_OUT, DeliveryState, Review, ReviewVerdict
from perpetuum.delivery.steps import held_step, own_steps
from perpetuum.formats.markdown import one_line
from perpetuum.git.worktrees import FOLDER as WORKTREES
from perpetuum.i18n import translate
from perpetuum.work.handover import FOLDER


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


@dataclass(frozen=True)
class Survey:
    """All that an overview is made from."""

    root: Path
    state: DeliveryState
    plan: Plan
    problem: str  # why plan.md cannot be read
    approvals: Mapping[Stage, Approval]
    reports: Mapping[str, Sequence[str]]  # the workers', by task
    tip: str | None  # the target's commit
    gone: Collection[str]  # the commits of the merges whose change the target has lost
    language: str

    @cached_property
    def _merged(self) -> set[str]:
        return self.state.merged_tasks

    @cached_property
    def _lost(self) -> set[str]:
        return lost_tasks(self.state, self.gone)

    def overview(self) -> Overview:
        state, plan, language = self.state, self.plan, self.language
        head = state.finished or self.tip
        delivered, reverted = self._merged - self._lost, self._merged & self._lost
        views = self._milestones(head)
        tasks = {task.id: task for view in views for task in view.tasks}
        absent = (id for id in dict.fromkeys((*state.planned, *state.work)) if id not in tasks)
        dropped = () if self.problem else tuple(id for id in absent if id not in delivered)
        titles = {task: work.title for task, work in state.work.items()} | dict(state.planned_titles)
        unmerged = (task for task in dropped if task in state.work and task not in reverted)
        own = () if state.finished else own_steps(self.root / FOLDER, state, self.approvals, plan, language)
        steps = list(own)
        for task in tasks.values():
            # What waits for a task that is being built again needs no step.
            if not task.state.settled and (ids := [id for id in task.held_by if id in reverted]):
                steps.append(held_step(task.id, ids, language))
        overview = Overview(
            root=self.root,
            target=state.target,
            head=head,
            checks=state.checks,
            prepare=state.prepare,
            approvals=self.approvals,
            finished=state.finished is not None,
            milestones=tuple(views[:-1]),
            final=views[-1],
            decisions=state.decisions,
            known_issues=state.known_issues,
            added=tuple(task.id for task in plan.tasks if state.planned and task.id not in state.planned),
            dropped=dropped,
            problem=self.problem,
            steps=tuple(steps),
            dropped_titles={task: titles[task] for task in dropped if task in titles},
            approved_checks=state.planned_checks,
            checks_changed=_checks_changed(state),
            empty=state.is_empty,
            flaky=state.flaky,
            remarks=state.remarks,
            changes=tuple(task_changes(state, plan, language)),
            amendments=state.amendments,
            inherited=state.inherited,
            left_behind={task: self.root / WORKTREES / state.work[task].worktree for task in unmerged},
            target_gone=not self.tip,
            story=state.story or None,
        )
        return replace(overview, moves=tuple(allowed_moves(overview, language)))

    def _milestones(self, head: str | None) -> list[MilestoneView]:
        state, gettext = self.state, partial(translate, self.language)
        views: list[MilestoneView] = []
        for scope in with_fixes(self.plan, state):
            gate = gettext("waits for approval") if self.problem or awaited_stage(self.approvals) else ""
            if earlier := next((view for view in views if not view.state.closed), None):
                gate = gettext("waits for the review of milestone {id}", id=earlier.id)
            tasks, reviews = tuple(self._task(task, gate) for task in scope.tasks), state.reviews_of(scope.id)
            stands = _milestone_state(tasks, reviews, gate, head if scope.id == FINAL else None)
            architecture, base = state.architecture.get(scope.id, ""), _base(scope, state)
            views.append(MilestoneView(scope.id, scope.title, stands, tasks, reviews, architecture, base))
        return views

    def _task(self, task: Task, gate: str) -> TaskView:
        """`gate` is why no task of its milestone may start, if so."""
        state, gettext = self.state, partial(translate, self.language)
        work, merges = state.work.get(task.id), state.merges_of(task.id)
        held_by = tuple(needed for needed in task.depends_on if needed in self._lost)
        unmet = [needed for needed in task.depends_on if needed not in self._merged]
        if work and work.merged and task.id in self._lost:
            stands, notes = TaskState.REVERTED, [self._why_reverted(task.id), work.note]
            if any(each.delivers and each.commit not in self.gone for each in merges):
                notes.insert(1, gettext("An earlier attempt at it is still on the target."))
        elif work and work.merged and merges and not any(merge.files for merge in merges):
            stands, notes = TaskState.NO_CHANGE, [merges[-1].why, work.note]
        elif work and work.merged:
            stands, notes = TaskState.MERGED, [work.note]
            if merges and not merges[-1].files:
                notes.insert(0, gettext("It was sent back, and nothing changed: {why}", why=merges[-1].why))
        elif work:
            passed = work.note == "checks passed"  # as it is stored
            stands, notes = TaskState.STARTED, [gettext("checks passed") if passed else work.note]
        elif held_by:
            stands, notes = TaskState.WAITING, []
        elif unmet:
            stands, notes = TaskState.WAITING, [gettext("waits for task {ids}", ids=", ".join(unmet))]
        else:
            stands, notes = TaskState.WAITING if gate else TaskState.READY, [gate]
        if held_by and not stands.settled:
            notes.append(gettext("waits for the reverted task {ids}", ids=", ".join(held_by)))
        elif held_by and stands is not TaskState.REVERTED:
            notes.append(gettext("depends on the reverted task {ids}", ids=", ".join(held_by)))
        if work and work.title != task.title:  # a renumbered plan would pass one task's work off as another's
            notes.insert(0, gettext("was started as “{title}”.", title=work.title))
        return TaskView(
            task.id,
            task.title,
            task.size,
            task.depends_on,
            stands,
            " ".join(filter(None, notes)),
            self.root / WORKTREES / work.worktree if work and work.prepared and not work.merged else None,
            red=bool(work and work.red),
            comments=state.comments_on(task.id),
            reports=tuple(self.reports.get(task.id.casefold(), ())),
            lost_tests=tuple(dict.fromkeys(name for merge in merges for name in merge.lost_tests)),
            held_by=held_by,
            merges=len(merges),
        )

    def _why_reverted(self, task: str) -> str:
        state, gettext = self.state, partial(translate, self.language)
        merges = state.merges_of(task)
        if reply := next((each for each in reversed(state.last_replies(task)) if each.reverted), None):
            return one_line(reply.text) or gettext("No reason was given.")
        if merges[-1].takes_out and (comments := state.comments_on(task)):
            return one_line(comments[-1].removeprefix(TAKE_OUT)) or gettext("No reason was given.")
        commits = {merge.commit for merge in merges}
        if other := next((each.task for each in state.merges if commits & {*each.undoes}), None):
            return gettext("Task {id} took it out.", id=other)
        return gettext("Its change is no longer on the target.")


def _checks_changed(state: DeliveryState) -> bool:
    if state.planned_checks:
        return set(state.planned_checks) != set(state.checks)
    return any(decision.change.startswith("The checks") for decision in state.decisions)


def _base(milestone: Milestone, state: DeliveryState) -> str:
    ids = {task.id for task in milestone.tasks if milestone.id != FINAL}
    begun = next((work.base for task, work in state.work.items() if task in ids), state.base)
    return next((merge.base for merge in state.merges if merge.task in ids), begun)


def _milestone_state(
    tasks: Sequence[TaskView], reviews: Sequence[Review], gate: str, head: str | None
) -> MilestoneState:
    """A review stands only while it covers every task, and the final one only while the target stays put."""
    last = reviews[-1] if reviews else None
    if not all(task.state.settled for task in tasks):
        if all(task.state is TaskState.WAITING for task in tasks):
            return MilestoneState.WAITING
        return MilestoneState.FIXING if last and not last.closes else MilestoneState.BUILDING
    covered = last and {task.id for task in tasks} <= set(last.tasks) and head in {None, last.commit}
    if last and last.closes and covered:
        return MilestoneState.APPROVED if last.verdict is ReviewVerdict.APPROVE else MilestoneState.DEFERRED
    return MilestoneState.WAITING if gate else MilestoneState.REVIEW_DUE
