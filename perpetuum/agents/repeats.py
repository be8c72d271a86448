"""Noticing an agent that tries one failing command over and over."""

from collections import Counter

from perpetuum.agents.clients.events import Event, Prompted, Returned

MOST_FAILURES = 20


class Repeats:
    """Counts each call's failures since the agent last did something new that worked, such as an edit."""

    def __init__(self) -> None:
        self._failures: Counter[int] = Counter()
        self._succeeded: set[int] = set()

    def take(self, event: Event) -> str | None:
        """The call, once it has failed too often."""
        match event:
            case Prompted():
                self._failures.clear()
            case Returned(call=call, failed=True):
                self._failures[hash(call)] += 1
                return call if self._failures[hash(call)] >= MOST_FAILURES else None
            case Returned(call=call) if hash(call) not in self._succeeded:
                self._succeeded.add(hash(call))
                self._failures.clear()
            case Returned(call=call):
                del self._failures[hash(call)]
        return None
