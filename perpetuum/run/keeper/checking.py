"""The slow parts of a Story: `prepare` and the checks. Each runs in a thread, and comes back as an event."""

import threading
from collections.abc import Callable

from perpetuum.run.rules.events import Event


class Checking(threading.Thread):
    """One slow task. Whatever goes wrong in it, the keeper gets an event."""

    def __init__(
        self, task: Callable[[], Event], failed: Callable[[str], Event], post: Callable[[Event], None]
    ) -> None:
        super().__init__(daemon=True)
        self._task, self._failed, self._post = task, failed, post

    def run(self) -> None:
        try:
            self._post(self._task())
        except Exception as error:
            self._post(self._failed(str(error)))
