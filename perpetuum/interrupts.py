"""Handling signals for the length of a block."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

# Ctrl-C, `systemctl stop` and a closed terminal.
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def handling(numbers: Sequence[signal.Signals], handler: Callable[[int], None]) -> Iterator[None]:
    before = {number: signal.signal(number, lambda caught, _: handler(caught)) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
