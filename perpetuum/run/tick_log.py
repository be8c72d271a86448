"""What a tick writes to the logs. In a window one falls every minute, so a line is not repeated."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.state import Skip, log_event, read_state, update_state

_STREAK = timedelta(minutes=45)  # Ticks that are further apart each get their lines.


class TickLog:
    def __init__(self, project: Project) -> None:
        self._project, self._now, state = project, datetime.now(UTC), read_state(project)
        recent = state.last_skip is not None and abs(self._now - state.last_skip.time) < _STREAK
        self._before = state.told if recent else ()
        self._told: list[str] = []

    def repeats(self, reason: str) -> bool:
        """Whether the tick before was skipped for this reason."""
        return f"skipped: {reason}" in self._before

    def tell(self, line: str) -> None:
        self._told.append(line)
        if line not in self._before:
            say(self._project, line)
        else:
            remark(self._project, line)

    def skip(self, reason: str) -> None:
        self.tell(f"skipped: {reason}")
        self.note_skip(reason)

    def note_skip(self, reason: str) -> None:
        """For a reason that the log has been told in other words."""
        if not self.repeats(reason):
            log_event(self._project, "skipped", reason=reason)
        told = tuple(dict.fromkeys([*self._told, f"skipped: {reason}"]))
        update_state(self._project, last_skip=Skip(self._now, reason), told=told)

    def end_streak(self) -> None:
        if self._before:
            update_state(self._project, told=())


def remark(project: Project, line: str) -> None:
    """Tell only someone who is watching: nobody, if standard output goes to systemd's journal."""
    with suppress(OSError):  # Then there is no standard output.
        output = os.fstat(1)
        if os.environ.get("JOURNAL_STREAM") != f"{output.st_dev}:{output.st_ino}":
            say(project, line, keep=False)
