"""Where a delivery stands, and the moves allowed now: a pure function of state, plan and target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.plan.parts import Milestone, Plan, Task
from perpetuum.delivery.state import (
    FINAL,
    MOST_ROUNDS,
    Decision,
    DeliveryState,
    FlakyRun,
    KnownIssue,
    Review,
    ReviewVerdict,
)
from perpetuum.delivery.steps import PLAYBOOK, STAGE_GUIDES, OwnStep
from perpetuum.errors import Refused
from perpetuum.formats.text import clipped

MOST_AT_ONCE = 5


class TaskState(StrEnum):
    WAITING = "waiting"
    READY = "ready"
    STARTED = "started"
    MERGED = "merged"


class MilestoneState(StrEnum):
    WAITING = "waiting"  # for an earlier one's review
    BUILDING = "building"
    FIXING = "fixing"
    REVIEW_DUE = "review due"
    APPROVED = "approved"
    DEFERRED = "closed, with findings deferred"

    @property
    def closed(self) -> bool:
        return self in {MilestoneState.APPROVED, MilestoneState.DEFERRED}


@dataclass(frozen=True)
class TaskView:
    id: str
    title: str
    size: str | None
    depends_on: tuple[str, ...]
    state: TaskState
    note: str  # what it waits for, or how its last verify or merge went
    worktree: Path | None  # once it is ready to work in, and until the merge
    red: bool = False  # its last prepare, verify or merge failed


@dataclass(frozen=True)
class MilestoneView:
    id: str
    title: str
    state: MilestoneState
    tasks: tuple[TaskView, ...]
    reviews: tuple[Review, ...]
    architecture: str
    base: str  # the target's commit before any work on it

    @property
    def name(self) -> str:
        return "the whole codebase" if self.id == FINAL else f"milestone {self.id}"

    @property
    def next_round(self) -> int:
        """A review that reopens a closed milestone has three rounds of its own."""
        return 1 if not self.reviews or self.reviews[-1].closes else self.reviews[-1].round + 1


@dataclass(frozen=True)
class Move:
    command: str
    why: str
    guide: Path = PLAYBOOK  # the page of the skill that explains it


@dataclass(frozen=True)
class Overview:
    root: Path
    target: str
    head: str | None  # the target's commit
    checks: tuple[str, ...]
    prepare: str | None
    approvals: Mapping[Stage, Approval]
    finished: bool
    milestones: tuple[MilestoneView, ...]
    final: MilestoneView  # the review of the whole codebase, and its fixes
    decisions: tuple[Decision, ...]
    known_issues: tuple[KnownIssue, ...]
    added: tuple[str, ...]  # tasks that entered the plan after its approval
    dropped: tuple[str, ...]  # and those that left it unmerged
    problem: str  # why plan.md cannot be read
    moves: tuple[Move, ...] = ()
    steps: tuple[OwnStep, ...] = ()  # to be done before the moves
    dropped_titles: Mapping[str, str] = field(default_factory=dict)
    approved_checks: tuple[str, ...] = ()  # empty if that was not recorded
    checks_changed: bool = False  # since the plan was approved
    empty: bool = False  # there is no program yet
    flaky: tuple[FlakyRun, ...] = ()
    remarks: tuple[str, ...] = ()

    @property
    def scopes(self) -> tuple[MilestoneView, ...]:
        return (*self.milestones, self.final)

    @property
    def tasks(self) -> list[TaskView]:
        return [task for scope in self.scopes for task in scope.tasks]

    @property
    def open_issues(self) -> list[KnownIssue]:
        return [issue for issue in self.known_issues if not issue.outcome]

    def tasks_in(self, state: TaskState) -> list[TaskView]:
        return [task for task in self.tasks if task.state is state]

    def task(self, name: str) -> TaskView:
        bare = name.strip().casefold().removeprefix("task").lstrip(" -#")
        if task := next((task for task in self.tasks if task.id.casefold() == bare), None):
            return task
        ids = [task.id for task in self.tasks]
        known = ", ".join(ids) if len(ids) <= 30 else "see `perpetuum deliver plan`"
        raise Refused(f"Unknown task {name!r}: the plan has no such id. Its tasks: {known}.")

    def scope(self, name: str) -> MilestoneView:
        bare = name.strip().casefold().removeprefix("milestone").lstrip(" -m")
        if scope := next((scope for scope in self.scopes if scope.id == bare), None):
            return scope
        raise Refused(
            f"Unknown milestone {name!r}. Name one of: {', '.join(each.id for each in self.scopes)}."
        )


def short(title: str) -> str:
    """A task's title for a line of its own or a commit's subject. A finding's may be a paragraph."""
    return clipped(title, 90)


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
) -> Overview:
    approved = all(approval is Approval.GIVEN for approval in approvals.values())
    views: list[MilestoneView] = []
    for milestone in with_fixes(plan, state):
        earlier = next((view for view in views if not view.state.closed), None)
        gate = f"the review of {earlier.name}" if earlier else "" if approved and not problem else "approval"
        tasks = tuple(_task_view(task, state, gate, worktrees) for task in milestone.tasks)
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
    return replace(overview, moves=tuple(_moves(overview)))


def _checks_changed(state: DeliveryState) -> bool:
    if state.planned_checks:
        return set(state.planned_checks) != set(state.checks)
    return any(decision.change.startswith("The checks") for decision in state.decisions)


def _base(milestone: Milestone, state: DeliveryState) -> str:
    ids = {task.id for task in milestone.tasks if milestone.id != FINAL}
    return next((work.base for task, work in state.work.items() if task in ids), state.base)


def _is_merged(task: str, state: DeliveryState) -> bool:
    return task in state.work and state.work[task].merged


def _task_view(task: Task, state: DeliveryState, gate: str, worktrees: Path) -> TaskView:
    worktree = None
    if work := state.work.get(task.id):
        stands, note = TaskState.MERGED if work.merged else TaskState.STARTED, work.note
        if work.title != task.title:  # a renumbered plan would pass one task's work off as another's
            note = f"was started as “{work.title}”. {note}".strip()
        if not work.merged and work.prepared:
            worktree = worktrees / work.worktree
    elif unmet := [needed for needed in task.depends_on if not _is_merged(needed, state)]:
        stands, note = TaskState.WAITING, f"waits for task {', '.join(unmet)}"
    else:
        stands, note = (TaskState.WAITING, f"waits for {gate}") if gate else (TaskState.READY, "")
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


def _moves(overview: Overview) -> Iterator[Move]:
    def move(words: str, why: str, guide: Path = PLAYBOOK) -> Move:
        return Move(f"perpetuum deliver {words}", why, guide)

    if overview.finished:
        return
    for stage, approval in overview.approvals.items():
        if approval is not Approval.GIVEN and not (stage is Stage.PLAN and overview.problem):
            again = "spec.md has changed: " if approval is Approval.VOID else ""
            also = "; ask too whether to build it here or unattended" if stage is Stage.PLAN else ""
            why = f"{again}show the {stage} to the human, and ask{also}"
            yield move(f"approve {stage} --answer TEXT", why, STAGE_GUIDES[stage])
            return
    if overview.problem:
        yield move("plan", "write or mend plan.md until this reads it", STAGE_GUIDES[Stage.PLAN])
        return
    started = overview.tasks_in(TaskState.STARTED)
    for task in started:
        if task.worktree:
            yield move(
                f"merge {task.id}",
                "once it is mended and committed" if task.red else "once its worker has committed",
            )
        else:
            yield move(f"start {task.id}", "again: its worktree is not ready")
    for task in overview.tasks_in(TaskState.READY)[: max(0, MOST_AT_ONCE - len(started))]:
        yield move(f"start {task.id}", short(task.title))
    for scope in overview.scopes:
        if scope.state is MilestoneState.REVIEW_DUE:
            head = (overview.head or overview.target)[:12]
            why = f"round {scope.next_round} of {MOST_ROUNDS}, by a separate reviewer"
            verdict = "--verdict approve|request-changes"
            yield move(
                f"review {scope.id} --commit {head} {verdict}", f"{why}: git diff {scope.base[:12]} {head}"
            )
    if all(scope.state.closed for scope in overview.scopes):
        yield move("finish", "everything is merged and reviewed")
