"""Where a delivery stands, as the commands, progress.md and the board are shown it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.state import FINAL, Amendment, Decision, FlakyRun, Inheritance, KnownIssue, Review
from perpetuum.delivery.steps import PLAYBOOK, OwnStep
from perpetuum.delivery.unverified import doubts_in
from perpetuum.errors import Refused
from perpetuum.formats.text import clipped
from perpetuum.work.handover import task_id

MOST_AT_ONCE = 5


class TaskState(StrEnum):
    WAITING = "waiting"
    READY = "ready"
    STARTED = "started"
    MERGED = "merged"
    NO_CHANGE = "no change"  # it was merged, with nothing in it
    REVERTED = "reverted"  # it was merged, and the target no longer has its change

    @property
    def settled(self) -> bool:
        """Whether no more work is due on it."""
        return self in {TaskState.MERGED, TaskState.NO_CHANGE, TaskState.REVERTED}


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
    comments: tuple[str, ...] = ()  # with which it was sent back
    reports: tuple[str, ...] = ()  # its workers'
    lost_tests: tuple[str, ...] = ()
    held_by: tuple[str, ...] = ()  # the reverted tasks that it depends on
    merges: int = 0

    @property
    def doubts(self) -> list[str]:
        """What its workers say they have not verified."""
        return doubts_in(self.reports)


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
    changes: tuple[str, ...] = ()  # of approved tasks' titles and acceptance
    amendments: tuple[Amendment, ...] = ()
    inherited: Inheritance = field(default_factory=Inheritance)
    left_behind: Mapping[str, Path] = field(default_factory=dict)  # the worktrees of dropped tasks
    story: str | None = None
    target_gone: bool = False  # its branch was deleted

    @property
    def scopes(self) -> tuple[MilestoneView, ...]:
        return (*self.milestones, self.final)

    @property
    def tasks(self) -> list[TaskView]:
        return [task for scope in self.scopes for task in scope.tasks]

    @property
    def current(self) -> MilestoneView | None:
        """The first milestone that is not closed, or else the final review while that is not."""
        return next((scope for scope in self.scopes if not scope.state.closed), None)

    @property
    def open_issues(self) -> list[KnownIssue]:
        return [issue for issue in self.known_issues if not issue.outcome]

    def tasks_in(self, state: TaskState) -> list[TaskView]:
        return [task for task in self.tasks if task.state is state]

    def task(self, name: str) -> TaskView:
        bare = task_id(name)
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
