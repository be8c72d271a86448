"""What came of running one check."""

from dataclasses import dataclass
from datetime import timedelta

from perpetuum.formats.durations import describe_duration


@dataclass(frozen=True)
class Check:
    """One command's outcome, with the end of its output."""

    command: str
    status: int | None  # None: it ran out of time
    output: str
    seconds: float

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def summary(self) -> str:
        if self.status is None:
            return f"`{self.command}` timed out after {describe_duration(timedelta(seconds=self.seconds))}"
        return f"`{self.command}` " + ("passed" if self.passed else f"failed (exit {self.status})")

    def tail(self, lines: int = 40) -> str:
        return "\n".join(self.output.rstrip().splitlines()[-lines:])[-4000:]
