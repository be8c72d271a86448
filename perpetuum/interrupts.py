"""Handling signals for the length of a block."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

# Ctrl-C, `systemctl stop` and a closed terminal.
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_caught: set[int] = set()


@contextmanager
def handling(numbers: Sequence[signal.Signals], handler: Callable[[int], None]) -> Iterator[None]:
    def handle(number: int, _: object) -> None:
        _caught.add(number)
        handler(number)

    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def was_told_to_end() -> bool:
    """Return whether this process has handled one of the ENDINGS, and so should begin nothing new."""
    return not _caught.isdisjoint(ENDINGS)
