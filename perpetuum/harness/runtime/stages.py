"""How far a run and each of its agents have got, and how a run ended."""

from enum import StrEnum


class Phase(StrEnum):
    CHOOSING = "choosing"
    PLANNING = "planning"
    EXECUTING = "executing"
    VALIDATING = "validating"
    CHECKING = "checking"
    EXPLORING = "exploring"
    FINISHING = "finishing"


class AgentState(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    REPORTED = "reported"
    STOPPED = "stopped"  # its turn ended without a report
    ENDED = "ended"


class Outcome(StrEnum):
    DONE = "done"  # its Story is done
    WAITING = "waiting"  # its Story waits
    IDLE = "idle"  # no Story was claimed
    STOPPED = "stopped"  # by the human or the service manager
    LIMITED = "limited"  # by a client's usage limit
    OVER_BUDGET = "over_budget"
    BLOCKED = "blocked"  # by a dialog, a login or a missing program; the Story is not to blame
    INTERRUPTED = "interrupted"  # its keeper died
    FAILED = "failed"

    @property
    def is_settled(self) -> bool:
        return self in {Outcome.DONE, Outcome.WAITING}

    @property
    def is_failure(self) -> bool:
        return self in {Outcome.BLOCKED, Outcome.INTERRUPTED, Outcome.FAILED}


SUCCESSES = (Outcome.DONE, Outcome.WAITING, Outcome.IDLE)
