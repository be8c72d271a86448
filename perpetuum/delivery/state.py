"""`.arianna/state.json`: what has happened in a delivery. With plan.md and git, it is all that there is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.files import MIB, read_text
from perpetuum.stored import parse_stored

FINAL = "final"
MOST_ROUNDS = 3
# How the comment begins with which a task is sent back to be taken out. It is stored, so it must not change.
TAKE_OUT = "Take all of this task's work out again, and keep later work."


class ReviewVerdict(StrEnum):
    APPROVE = "approve"
    REQUEST_CHANGES = "request-changes"


@dataclass(frozen=True)
class Work:
    """A task that was started."""

    title: str  # at that time
    worktree: str  # its name
    base: str  # the target's commit then
    prepared: bool = False
    merged: bool = False
    note: str = ""  # how its last verify or merge went, or why its worktree was kept
    red: bool = False  # its last prepare, verify or merge failed


@dataclass(frozen=True)
class Merge:
    """One attempt at a task, as it landed."""

    task: str
    base: str  # the target's commit before it
    commit: str  # and after it
    commits: tuple[str, ...]  # the task's own, oldest first
    marks: tuple[str, ...]  # by which those are known after a rebase, once git has pruned them
    files: tuple[str, ...]  # the first of those that it changed
    why: str = ""  # its commits' messages, if it changed nothing
    undoes: tuple[str, ...] = ()  # earlier merges, by commit, of which it left nothing
    lost_tests: tuple[str, ...] = ()
    takes_out: bool = False  # all that it does is remove the task's earlier work

    @property
    def delivers(self) -> bool:
        return bool(self.files) and not self.takes_out


@dataclass(frozen=True)
class Reply:
    """What the human has said of a merged task, on sending it back or on reverting it."""

    task: str
    text: str
    merges: int  # how many the task had then
    reverted: bool = False

    @property
    def asks_to_take_out(self) -> bool:
        return not self.reverted and self.text.startswith(TAKE_OUT)


@dataclass(frozen=True)
class Amendment:
    """What an approval changed since the one before it."""

    stage: str
    lines: tuple[str, ...]  # a diff of the spec, or sentences about the plan
    time: datetime
    touches: tuple[str, ...] | None = ()  # merged tasks; None until the Orchestrator has named them
    reason: str = ""


@dataclass(frozen=True)
class Inheritance:
    """What earlier deliveries in this repository have left to know."""

    architecture: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    deferred: tuple[str, ...] = ()
    mended: tuple[int, ...] = ()  # the numbers of deferred findings, from 1

    @property
    def open(self) -> dict[int, str]:
        return {number: text for number, text in enumerate(self.deferred, 1) if number not in self.mended}


@dataclass(frozen=True)
class Finding:
    title: str
    text: str
    task: str | None = None  # the task that fixes it; with none, it is deferred
    critical: bool = False

    @property
    def line(self) -> str:
        return " ".join(self.text.split()).removeprefix("- ")


@dataclass(frozen=True)
class Review:
    scope: str  # a milestone's id, or FINAL
    round: int
    verdict: ReviewVerdict
    commit: str
    tasks: tuple[str, ...]  # those that it covered
    findings: tuple[Finding, ...]
    components: tuple[str, ...]  # the folders that changed, with how many files in each
    time: datetime

    @property
    def closes(self) -> bool:
        return self.verdict is ReviewVerdict.APPROVE or self.round >= MOST_ROUNDS


@dataclass(frozen=True)
class Decision:
    options: tuple[str, ...]
    choice: str
    reason: str
    trade_off: str
    change: str  # what it did to the checks
    time: datetime


@dataclass(frozen=True)
class FlakyRun:
    """A check that failed, and then passed on the same commit."""

    command: str
    commit: str
    failure: str  # the end of each run's output
    success: str


@dataclass(frozen=True)
class KnownIssue:
    """A check that failed with no task's work in it."""

    command: str
    output: str
    outcome: str = ""  # how it ended; empty while it is open


@dataclass(frozen=True)
class DeliveryState:
    target: str
    base: str
    checks: tuple[str, ...]
    prepare: str | None = None
    approvals: Mapping[str, str] = field(default_factory=dict)  # by stage, a digest of what was approved
    planned: tuple[str, ...] = ()  # the tasks that the human approved
    work: Mapping[str, Work] = field(default_factory=dict)  # by task, oldest first
    reviews: tuple[Review, ...] = ()
    architecture: Mapping[str, str] = field(default_factory=dict)  # by milestone
    decisions: tuple[Decision, ...] = ()
    known_issues: tuple[KnownIssue, ...] = ()
    finished: str | None = None  # the commit that was delivered
    version: int = 1
    planned_titles: Mapping[str, str] = field(default_factory=dict)  # to name a task that was taken out
    planned_checks: tuple[str, ...] = ()  # as they stood when the plan was approved
    began_empty: bool = False  # the base has no file
    checkpoints: tuple[str, ...] = ()  # the keys of those that the work has gone past
    flaky: tuple[FlakyRun, ...] = ()
    remarks: tuple[str, ...] = ()  # what the checks and merges met that the human should know
    cancelled: bool = False  # its Story ended before it did, and no task has been started since
    resting: bool = False  # it was over and is open again, and no task has been started since
    merges: tuple[Merge, ...] = ()  # oldest first
    replies: tuple[Reply, ...] = ()
    story: str | None = None  # the one that it was handed to; None if an earlier release began it
    heard: int = 0  # how many of the comments on that Story have been taken in
    requests: tuple[str, ...] = ()  # those that became the tasks `change-N`
    approved_spec: str | None = None
    planned_acceptance: Mapping[str, str] = field(default_factory=dict)
    amendments: tuple[Amendment, ...] = ()
    inherited: Inheritance = Inheritance()

    @property
    def merged_tasks(self) -> set[str]:
        return {task for task, work in self.work.items() if work.merged}

    @property
    def is_empty(self) -> bool:
        """There is no program yet, so no command can be expected to work."""
        return self.began_empty and not self.merges and not self.merged_tasks

    @property
    def is_over(self) -> bool:
        return bool(self.finished) or self.cancelled

    def reviews_of(self, scope: str) -> tuple[Review, ...]:
        return tuple(review for review in self.reviews if review.scope == scope)

    def merges_of(self, task: str) -> tuple[Merge, ...]:
        return tuple(merge for merge in self.merges if merge.task == task)

    def last_replies(self, task: str) -> tuple[Reply, ...]:
        """Return those that no later merge has answered."""
        replies = (reply for reply in self.replies if reply.task == task)
        return tuple(reply for reply in replies if reply.merges == len(self.merges_of(task)))

    def sent_back(self, task: str) -> tuple[Reply, ...]:
        return tuple(reply for reply in self.replies if reply.task == task and not reply.reverted)

    def comments_on(self, task: str) -> tuple[str, ...]:
        """Return those with which it was sent back. A later one overrules the wish to have it taken out."""
        sent = self.sent_back(task)
        return tuple(reply.text for reply in sent if reply is sent[-1] or not reply.asks_to_take_out)

    def reopened(self) -> "DeliveryState":
        return replace(self, finished=None, cancelled=False, resting=self.resting or self.is_over)

    def with_work(self, task: str, work: Work) -> "DeliveryState":
        return replace(self, work={**self.work, task: work})

    def with_issues_closed(self, outcome: str) -> "DeliveryState":
        issues = tuple(replace(issue, outcome=issue.outcome or outcome) for issue in self.known_issues)
        return replace(self, known_issues=issues)


def read_state(path: Path) -> DeliveryState:
    advice = "Only `perpetuum deliver` writes it: undo the edit."
    state = parse_stored(path, read_text(path, limit=64 * MIB), DeliveryState, advice)
    if state.version != 1:
        raise Unreadable(path, "a newer perpetuum wrote it. Upgrade this one.")
    return state


def now() -> datetime:
    """Return the time as the state keeps it: local, and to the second."""
    return datetime.now().astimezone().replace(microsecond=0)
