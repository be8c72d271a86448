"""Noticing that perpetuum was upgraded, moved or removed under a running server.

The server loads templates and modules as pages need them, so from then on it could only fail.
"""

import time
from pathlib import Path

# An installer needs a moment to finish, and a server that started before then would fail too.
_SECONDS_SETTLED = 3


class OwnFiles:
    """An installer replaces every file of a package, so this one stands for all."""

    def __init__(self) -> None:
        self._first = self._last = _stamp()
        self._changed_at = time.monotonic()

    def replaced(self) -> bool:
        if (stamp := _stamp()) != self._last:
            self._last, self._changed_at = stamp, time.monotonic()
        return stamp != self._first and time.monotonic() - self._changed_at >= _SECONDS_SETTLED


def _stamp() -> tuple[int, int] | None:
    try:
        stat = Path(__file__).stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns
