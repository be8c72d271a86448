"""Who holds the board's port: our own `perpetuum web` in a terminal, or another program."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from perpetuum.files import locked
from perpetuum.harness.home import Home


@contextmanager
def serving_by_hand(home: Home, port: int) -> Iterator[None]:
    """A lock says so, and not a request, since the board itself asks while it draws a page."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(locked(_lock(home, port)))
            stack.callback(_lock(home, port).unlink, missing_ok=True)
        yield


def is_served_by_hand(home: Home, port: int) -> bool:
    try:
        if _lock(home, port).exists():
            with locked(_lock(home, port), wait=False):
                pass
    except BlockingIOError:
        return True
    return False


def _lock(home: Home, port: int) -> Path:
    return home.path / f"board-{port}.lock"
