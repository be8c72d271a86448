"""runtime/forge.json: what we know of the forge, and have done there. It changes together with Stories."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from perpetuum.forge import ledger_path
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryRecord


class PullState(StrEnum):
    UNSENT = "unsent"  # its branch has a name on the forge, but no pull request yet
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


@dataclass
class PullEntry:
    """One Story's latest pull request."""

    branch: str  # on the forge
    base: str
    state: PullState = PullState.UNSENT
    number: int = 0
    url: str = ""
    results: int = 0  # how many of the Story's results have been dealt with
    head: str = ""
    ci: str = ""  # green, red, running or stopped; empty if nothing reports
    stamp: datetime | None = None  # its last change, once its comments up to then are dealt with
    seen: list[str] = field(default_factory=list)
    rounds: int = 0
    stuck: bool = False  # `max_rounds` is used up, and the human has been told
    conflicts: bool = False  # with its base
    cancelled: bool = False  # we cancelled its Story when it was closed
    causes: list[str] = field(default_factory=list)  # of `seen`, those that last sent its Story back
    excused: dict[str, str] = field(default_factory=dict)  # failed checks that are not the Story's, and why
    told: dict[str, str] = field(default_factory=dict)  # what the human knows of `ci` and `push`

    @property
    def is_settled(self) -> bool:
        return self.state in (PullState.MERGED, PullState.CLOSED)

    def published(self, record: StoryRecord) -> str | None:
        """The last commit of ours that it was given."""
        return record.results[self.results - 1].commit if 0 < self.results <= len(record.results) else None


@dataclass
class IssueEntry:
    url: str
    story: str = ""
    stamp: datetime | None = None
    withdrawn: bool = False  # we cancelled its Story
    doubted: bool = False  # a stranger may have changed its text after it was labelled
    gone: bool = False  # deleted, or moved to another repository


@dataclass
class Outage:
    since: datetime
    cause: str
    count: int = 0
    quiet_until: datetime | None = None
    escalated: bool = False


@dataclass
class ForgeLedger:
    place: str = ""  # the repository's address
    label: str = ""
    cursor: datetime | None = None  # the latest change that has been dealt with, by the forge's clock
    issues: dict[str, IssueEntry] = field(default_factory=dict)  # by number
    pulls: dict[str, PullEntry] = field(default_factory=dict)  # by Story
    outage: Outage | None = None


def read_ledger(project: Project) -> ForgeLedger:
    return project.load(ledger_path(project), ForgeLedger, ForgeLedger())


def write_ledger(project: Project, ledger: ForgeLedger) -> None:
    """Only for whoever holds the lock of a sync."""
    with project.changing():
        project.store(ledger_path(project), ledger)
