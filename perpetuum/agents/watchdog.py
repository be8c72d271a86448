"""Ending a run's processes when its keeper is killed, whether or not a service manager would."""

import subprocess
import sys
import uuid
from contextlib import suppress

from perpetuum.agents.environment import agent_environment
from perpetuum.agents.processes import end_marked

_MARKER = "PERPETUUM_WATCHDOG"
# A shell waits in about a megabyte. Python starts only if the pipe closes without a line.
_WAIT = 'read -r dismissed || exec "$@"'


class Watchdog:
    """A process that waits on a pipe which only this one holds open.

    It has a session of its own and lacks the run's marker, so it outlasts the keeper and the agents.
    """

    def __init__(self) -> None:
        # For the processes that it shall end. The run's marker will not do: each Reporter has the same.
        self.marker = {_MARKER: uuid.uuid4().hex}
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process and self._process.poll() is None:
            return
        self.stop()
        sweep = [sys.executable, "-P", "-m", __name__, self.marker[_MARKER]]
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT, "perpetuum-watchdog", *sweep],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=agent_environment({}),
            cwd="/",
            start_new_session=True,
        )

    def stop(self) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(b"\n", timeout=2)
            self._process = None


if __name__ == "__main__":
    # By marker alone: the next run may already have a server on the project's socket.
    end_marked(_MARKER, sys.argv[1])
