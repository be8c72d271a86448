"""What came of running checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from perpetuum.formats.durations import describe_duration
from perpetuum.harness.stories.evidence import Loss, TestEvidence


@dataclass(frozen=True)
class TestOutcome:
    state: str  # PASSED, SKIPPED, FAILED or CANNOT_LOAD
    message: str = ""


@dataclass(frozen=True)
class Check:
    """One command's outcome, with the end of its output."""

    command: str
    status: int | None  # None: it ran out of time
    output: str
    seconds: float
    changed: bool = False  # it changed tracked files, so what it tested is not what was committed
    tests: Mapping[str, TestOutcome] = field(default_factory=dict, compare=False, repr=False)  # by name

    @property
    def passed(self) -> bool:
        return self.status == 0 and not self.changed

    @property
    def summary(self) -> str:
        if self.status is None:
            return f"`{self.command}` timed out after {describe_duration(timedelta(seconds=self.seconds))}"
        if self.changed and not self.status:
            return f"`{self.command}` changed tracked files"
        return f"`{self.command}` passed" if self.passed else f"`{self.command}` failed (exit {self.status})"

    def tail(self, lines: int = 40) -> str:
        """The end of the output. After a change of files that is a diff, which is short and kept whole."""
        return "\n".join(self.output.rstrip().splitlines()[0 if self.changed else -lines :])[-4000:]


@dataclass(frozen=True)
class Proof:
    """What came of running all the checks on one commit."""

    checks: tuple[Check, ...] = ()
    flaky: tuple[Check, ...] = ()  # the first, red outcomes of those that passed when run again
    borrowed: str = ""  # what they took from the user's own checkout
    made: tuple[str, ...] = ()  # the untracked files that they wrote
    why_in_place: str = ""  # empty if they ran in a fresh checkout
    red_on_base: tuple[str, ...] = ()  # commands that fail without the work too
    ignored: tuple[str, ...] = ()  # new files that no commit holds, and that may be why they are red
    on_users_copy: bool = False  # they reach the user's checkout from wherever they run
    tests: TestEvidence | None = None  # once they are green
    held: tuple[Loss, ...] = ()  # its losses that keep the commit from landing
    key: str = ""  # of all that `tests` rests on

    @property
    def red(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.passed)

    @property
    def passed(self) -> bool:
        return not self.red and not self.held
