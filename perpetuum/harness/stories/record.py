"""runtime/stories/ID.json: where a Story is worked on, its verdicts and its results. It is never pruned."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import CheckRecord, Stint, Verdict
from perpetuum.harness.stories.evidence import HeldChange, TestEvidence
from perpetuum.harness.stories.measurements import Measurement

KEPT_VERDICTS = 50


@dataclass(frozen=True)
class WorkspaceRecord:
    """The attempt that is under way, from a Story's first claim until it is done. Times are Unix times."""

    workspace: str
    began: float
    claimed: float  # the latest claim
    target: str = ""  # the user's branch; empty outside git
    base: str = ""  # its commit when the work began; empty if it had none
    worktree: str = ""  # its name, and after `perpetuum/` its branch; empty in the user's folder
    inside: bool = False  # the worktree lies in the user's checkout, as in format 1
    prepared: float = 0
    readied: tuple[str, ...] = ()  # what `prepare` and the checks make that git does not track
    saved: str = ""  # the ref of the user's uncommitted work, at the latest claim
    users_files: tuple[str, ...] = ()
    disowned: tuple[str, ...] = ()  # files that a Validator has said are the user's
    turns: tuple[tuple[float, float | None], ...] = ()  # when an Executor was at work
    put_away: bool = False
    team_checks: tuple[str, ...] = ()  # at the latest claim
    team_digest: str = ""  # of team.md, when the last run ended
    resaved: tuple[tuple[str, tuple[str, ...]], ...] = ()  # later refs, each with the user's new files in it
    accepted: bool = False  # it has its result, even if the human moves the Story before the run ends
    job_files: tuple[str, ...] = ()  # of `users_files`, those written while a job ran, and so perhaps by it
    private: bool = False  # the worktree is of the private repository; in formats 1 and 2, of the user's
    published: str = ""  # where its branch stood in the user's repository, when we last put or found it
    unsaved: tuple[str, ...] = ()  # the user's files and folders that `saved` could not hold
    held: HeldChange | None = None


@dataclass(frozen=True)
class TouchedFile:
    name: str
    status: str  # added, changed or deleted


@dataclass(frozen=True)
class StoryResult:
    """What one acceptance made of a Story. A reopened Story gains another."""

    verdict: str
    checked_in: str | None = None
    why_in_place: str = ""  # no_git, no_commit, no_prepare or borrowed
    borrowed: str = ""
    base: str | None = None
    commit: str | None = None
    branch: str | None = None
    commits: tuple[str, ...] = ()  # its own, oldest first
    # From and to: together they are its change, and none of the user's.
    spans: tuple[tuple[str, str], ...] = ()
    files: int = 0
    insertions: int = 0
    deletions: int = 0
    uncommitted: tuple[str, ...] = ()  # what a Story that committed nothing left in the user's folder
    touched: tuple[TouchedFile, ...] = ()  # tests, and the checks' own files
    checks: tuple[CheckRecord, ...] = ()
    flaky: tuple[CheckRecord, ...] = ()  # the first, red runs of checks that passed on a rerun
    behind: tuple[str, ...] = ()  # submodules that the user must update
    evidence: str = ""  # the Validator's
    account: str = ""  # the Executor's last report
    agents: tuple[Stint, ...] = ()  # those that built and judged it
    own_judge: str = ""  # a client that did both, though team.md gives the two roles different ones
    rounds: int = 0
    run: str = ""
    time: datetime | None = None
    merged: str = ""  # the commit by which `story merge` landed its branch, or its merged pull request's head
    marks: tuple[str, ...] = ()  # by which its commits are known after a rebase, once git has pruned them
    metrics: tuple[Measurement, ...] = ()  # the one that it improves comes first
    given_up: bool = False  # the target has lost its work, and the human does without
    tests: TestEvidence | None = None

    @property
    def changed_nothing(self) -> bool:
        """Outside git that is unknown."""
        return self.branch is not None and not self.files and not self.uncommitted


@dataclass(frozen=True)
class SentBack:
    """The human's comment on reopening."""

    text: str
    time: datetime
    results: int  # how many the Story had then
    by_forge: bool = False  # it came from the Story's pull request


@dataclass(frozen=True)
class Reversal:
    """One `story revert`."""

    time: datetime
    reason: str = ""
    commit: str = ""  # empty if there was nothing to take out
    commits: tuple[str, ...] = ()  # the Story's, which it took out
    spans: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class StoryRecord:
    workplace: WorkspaceRecord | None = None
    results: tuple[StoryResult, ...] = ()  # oldest first
    verdicts: tuple[Verdict, ...] = ()
    undone: dict[str, Any] | None = None  # the keys of a done Story that was moved out, until it is claimed
    sent_back: tuple[SentBack, ...] = ()
    reversals: tuple[Reversal, ...] = ()
    stated_criteria: str = ""  # as an Executor wrote them, for a Story that had none

    @property
    def comments(self) -> tuple[str, ...]:
        """What the human asked for on reopening, until a result answers it."""
        return tuple(each.text for each in self.sent_back if each.results == len(self.results))

    @property
    def to_review(self) -> StoryResult | None:
        """The last result, with what earlier attempts touched, lost and left in doubt: that still stands."""
        if not self.result:
            return None
        touched = {file.name: file for each in self._unreverted for file in each.touched}
        shown = [each.tests for each in self.attempts if each.tests]
        if tests := self.result.tests:
            tests = replace(
                tests,
                unsure=tuple(dict.fromkeys(name for each in shown for name in each.unsure)),
                still_failing=tuple(dict.fromkeys(name for each in shown for name in each.still_failing)),
            )
        if tests and (lossy := [each for each in shown if each.losses]):
            losses = tuple(dict.fromkeys(loss for each in lossy for loss in each.losses))
            by = max(each.allowed_by for each in lossy)  # the Validator, if it allowed any
            tests = replace(tests, losses=losses, allowed_by=by, reason=lossy[-1].reason)
        return replace(self.result, touched=tuple(touched.values()), tests=tests)

    @property
    def attempts(self) -> tuple[StoryResult, ...]:
        """The results that make up its change, oldest first. One on a branch of ours holds all of that."""
        parts = {
            each.branch if (each.branch or "").startswith("perpetuum/") else number: each
            for number, each in enumerate(self._unreverted)
        }
        return tuple(each for each in parts.values() if each.files or each is self.result)

    @property
    def is_unmoved(self) -> bool:
        """Whether it was sent back, and is done again with no new work."""
        if len(self.results) < 2 or all(each.results != len(self.results) - 1 for each in self.sent_back):
            return False
        before, last = self.results[-2:]
        return last.changed_nothing or bool(last.commits and last.commits == before.commits)

    @property
    def _unreverted(self) -> list[StoryResult]:
        gone = {commit for reversal in self.reversals for commit in reversal.commits}
        return [each for each in self.results if not gone & set(each.commits)]

    @property
    def result(self) -> StoryResult | None:
        return self.results[-1] if self.results else None


def read_record(project: Project, story: str) -> StoryRecord:
    return project.load(_path(project, story), StoryRecord, StoryRecord())


def change_record(project: Project, story: str, **changes: Any) -> StoryRecord:
    with project.changing():
        record = replace(read_record(project, story), **changes)
        project.store(_path(project, story), replace(record, verdicts=record.verdicts[-KEPT_VERDICTS:]))
    return record


def _path(project: Project, story: str) -> Path:
    return project.runtime / "stories" / f"{story}.json"
