"""Noticing that perpetuum was upgraded, moved or removed under a running server.

The server loads templates and modules as pages need them, so from then on it could only fail.
"""

import time

from perpetuum.files import file_stamp

# An installer needs a moment to finish, and a server that started before then would fail too.
_SECONDS_SETTLED = 3


class OwnFiles:
    """An installer replaces every file of a package, so this one stands for all."""

    def __init__(self) -> None:
        self._first = self._last = file_stamp(__file__)
        self._changed_at = time.monotonic()

    def replaced(self) -> bool:
        if (stamp := file_stamp(__file__)) != self._last:
            self._last, self._changed_at = stamp, time.monotonic()
        return stamp != self._first and time.monotonic() - self._changed_at >= _SECONDS_SETTLED
