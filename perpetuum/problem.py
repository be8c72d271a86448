"""Something that is wrong, with what mends it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """A fault and its fix, wherever it is met: in a run, in `doctor`, in the timers or at set-up."""

    problem: str
    fix: str
    project: str | None = None  # None: it concerns every project
    key: str = ""  # as an escalation, a repeat under the same key updates the open one
    evidence: str = ""

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}"
