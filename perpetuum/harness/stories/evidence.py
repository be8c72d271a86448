"""What the tests prove about a change: whether the old ones still hold, and whether the new ones need it."""

from dataclasses import dataclass

PASSED, FAILED, SKIPPED, NONE = "passed", "failed", "skipped", "none"
FAIL_ON_BASE, PASS_ON_BASE, CANNOT_LOAD = "fail_on_base", "pass_on_base", "cannot_load"
GONE, EMPTIED, UNTRIED, PROTECTED = "gone", "emptied", "untried", "protected"
HUMAN, VALIDATOR = "human", "validator"


@dataclass(frozen=True)
class Loss:
    """An old test that no longer holds, or a protected file that has changed."""

    name: str  # a test's, a file's, or the command of a check whose tests have no names
    how: str  # FAILED, SKIPPED, GONE, EMPTIED, CANNOT_LOAD, UNTRIED or PROTECTED
    file: str = ""
    before: str = ""  # the test's source, on the base and in the change
    after: str = ""
    diff: str = ""  # of the tests and the checks' files, where its own source does not explain it
    output: str = ""
    count: int = 1  # of the cases or further losses that it stands for
    key: str = ""  # the same for as long as the loss and its cause are. A yes is given to this


@dataclass(frozen=True)
class TestEvidence:
    """`result.tests`. Each list holds its first 200 names."""

    old: str = NONE  # PASSED, FAILED or NONE
    new: str = NONE  # FAIL_ON_BASE, PASS_ON_BASE, CANNOT_LOAD or NONE
    by_name: bool = False  # if not, exit codes are all that was compared
    old_count: int = 0  # that passed on the base
    new_count: int = 0  # that `new` speaks of
    lost: tuple[str, ...] = ()
    moved: tuple[str, ...] = ()  # under their old names
    still_failing: tuple[str, ...] = ()  # on the base and, as they were written, on the change too
    fail_on_base: tuple[str, ...] = ()
    pass_on_base: tuple[str, ...] = ()
    cannot_load: tuple[str, ...] = ()
    timed_out: bool = False  # the new tests, on the old code
    unsure: tuple[str, ...] = ()  # changed files that may make the checks prove less, unseen by us
    losses: tuple[Loss, ...] = ()
    allowed_by: str = ""  # HUMAN or VALIDATOR, if there are losses
    reason: str = ""  # the Executor's, for them


@dataclass(frozen=True)
class HeldChange:
    """The losses of a Story's present attempt, and how far each has come on its way to a yes."""

    losses: tuple[Loss, ...] = ()  # the latest, of which the agents have been told
    approved: tuple[str, ...] = ()  # keys
    question: str = ""  # that asks about `losses`, until its answer has been read
    ready: bool = False  # it is approved, and no try at landing it has been made since
    evidence: str = ""  # the Validator's
    account: str = ""  # the Executor's
    round: int = 0
    key: str = ""  # of the commit that was asked about
    tests: TestEvidence | None = None  # what that commit showed
