"""Where one agent is in its turn: rules over events and a clock, with no process and no file."""

from perpetuum.agents.clients.events import Ended, Event, Progress, Prompted, Stopping
from perpetuum.agents.signals import Busy, Idle

LONGEST_TOOL_CALL = 2 * 3600
# Whoever pressed Escape is about to type. Until then the agent has not stopped, and gets no message.
PAUSE_AFTER_ESCAPE = 120
ESCAPED = "(A person interrupted this turn, and typed nothing more.)"


class TurnTracker:
    """Whether one agent is in a turn, and since when it has been silent.

    `now` is a clock that stops in sleep. An event's own time serves only to order it among the others.
    """

    def __init__(self, agent: str, now: float) -> None:
        self.agent = agent
        self.started = False
        self.busy = False
        self.heard = now
        self._seen_working = now
        self._turned_at = 0.0
        self._stopping: Stopping | None = None
        self._escaped = False
        self._background = False

    def take(self, event: Event, now: float) -> Busy | Idle | None:
        if isinstance(event, Progress):
            self.heard = now
        # A transcript lags behind the hooks, so its lines may belong to the turn before.
        if event.at < self._turned_at and not isinstance(event, Prompted):
            return None
        stopped_at = self._stopping.at if self._stopping else 0
        match event:
            case Prompted():
                self._turned_at = event.at
                return self._begin(now)
            case Progress(own=True) if event.at > max(self._turned_at, stopped_at):
                return self._begin(now)
            case Stopping() if self.busy:
                self._stopping, self.heard = event, now
            case Ended() if self.busy and self._stopping:
                self._turned_at = event.at
                return self._end(self._stopping.last_words, now, background=self._stopping.background)
            case Ended() if self.busy and not self._escaped:
                self._turned_at, self._escaped, self.heard = event.at, True, now
        return None

    def overdue(self, now: float, stall_after: float) -> Idle | None:
        """The end of a turn that no event will announce."""
        silent = now - self.heard
        if self._escaped and silent >= PAUSE_AFTER_ESCAPE:
            return self._end(ESCAPED, now)
        if self._stopping and silent >= stall_after:
            return self._end(self._stopping.last_words, now, background=self._stopping.background)
        if self._background and silent >= LONGEST_TOOL_CALL:
            # A server left in the background never ends, and so never wakes the agent.
            return self._end("", now)
        return None

    def stalled(self, now: float, stall_after: float, *, in_tool: bool) -> bool:
        working = self.busy and not (self._escaped or self._stopping)
        silent = now - self.heard
        if in_tool:
            return working and silent >= LONGEST_TOOL_CALL
        unseen = now - self._seen_working
        return working and silent >= stall_after and (unseen >= stall_after or silent >= LONGEST_TOOL_CALL)

    def see_working(self, now: float) -> None:
        """The screen shows work of which the transcript will tell only when it is over."""
        self._seen_working = now

    def _begin(self, now: float) -> Busy | None:
        was_busy = self.busy
        self.started = self.busy = True
        self.heard, self._stopping, self._escaped, self._background = now, None, False, False
        return None if was_busy else Busy(self.agent)

    def _end(self, last_words: str, now: float, *, background: bool = False) -> Idle:
        self.busy = False
        self.heard, self._stopping, self._escaped, self._background = now, None, False, background
        return Idle(self.agent, background, last_words)
