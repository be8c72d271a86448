"""What can happen to a run, besides the clients' signals."""

from collections.abc import Mapping

from msgspec import Struct

from perpetuum.agents.signals import Signal
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.evidence import HeldChange
from perpetuum.run.rules.commands import Request
from perpetuum.work.checks.result import Check


class Began(Struct, frozen=True):
    pass


class Approved(Struct, frozen=True):
    """In place of Began: the human has approved this Story's losses, so it only needs landing."""

    story: str
    held: HeldChange


class BacklogSummary(Struct, frozen=True):
    """What the rules need to know of the Stories."""

    runnable: tuple[str, ...] = ()
    deliveries: tuple[str, ...] = ()
    rejections: Mapping[str, int] = {}  # of Stories whose last run closed early
    prepares: bool = False  # whether a Story's worktree takes time to get ready
    unabsorbed: bool = False  # whether the human has written
    changed: bool = False  # since the last exploration. It is asked only when no Story can run


class SearchState(Struct, frozen=True):
    """What the rules need to know of an improving Story when its Executor reports."""

    objection: str = ""  # why it may not
    has_ended: bool = False


class Asked(Struct, frozen=True):
    """An agent's command."""

    request: Request
    backlog: BacklogSummary = BacklogSummary()
    search: SearchState | None = None


class Surveyed(Struct, frozen=True):
    backlog: BacklogSummary


class LaunchFailed(Struct, frozen=True):
    """An agent that the rules asked for has not started."""

    agent: str
    problem: str
    request: Request | None = None  # its parent's
    refused: bool = False  # the command was at fault, as when it names a task that is not started


class Prepared(Struct, frozen=True):
    """The Story's worktree is as ready as `prepare` could make it."""


class Checked(Struct, frozen=True):
    checks: tuple[Check, ...]
    problem: str = ""  # what kept the work from landing, other than a red check
    remarks: str = ""  # what may explain a red one
    base_is_red: bool = False  # so often by now that the human must be asked
    needs_approval: bool = False  # it has losses that the Executor stands by, and only the human can allow
    collided_with: tuple[str, ...] = ()  # Stories that landed first, if that is why it failed
    first_losses: bool = False  # `problem` tells of losses, and none were known before. They may be meant

    @property
    def faults(self) -> list[str]:
        red = [check.summary for check in self.checks if not check.passed]
        return [*red, self.problem] if self.problem else red


class Obstructed(Struct, frozen=True):
    """The checks or the merge met something that no agent may change, such as the user's own edits."""

    problem: str


class HumanWrote(Struct, frozen=True):
    text: str


class TryBegan(Struct, frozen=True):
    request: Request


class TryTakesLong(Struct, frozen=True):
    id: str  # of its request


class Tried(Struct, frozen=True):
    account: str  # the verdict, and what to do next


class JobStarted(Struct, frozen=True):
    job: str
    agent: str


class JobEnded(Struct, frozen=True):
    job: str
    account: str  # its state, duration and last output
    cancelled_by: str | None = None  # an agent, which knows of it already


class Outlasted(Struct, frozen=True):
    """Only jobs have been at work for so long that the agents need not stay."""


class Halted(Struct, frozen=True):
    """The run must end for a reason outside the tree: the human, the service manager, a budget, the disk."""

    outcome: Outcome
    reason: str


Event = (
    Signal
    | Began
    | Approved
    | Asked
    | Surveyed
    | LaunchFailed
    | Prepared
    | Checked
    | Obstructed
    | HumanWrote
    | Halted
    | TryBegan
    | TryTakesLong
    | Tried
    | JobStarted
    | JobEnded
    | Outlasted
)
