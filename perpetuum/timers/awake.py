"""Keeping the machine from idling into sleep during a run."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from perpetuum.timers.status import helper_environment


@contextmanager
def keep_awake(reason: str) -> Iterator[None]:
    """A machine that has no such program, or that refuses, simply keeps its own habits."""
    with ExitStack() as holders:
        for command in awake_commands(reason):
            with suppress(OSError):
                holders.callback(_release, _hold(command))
        yield


def awake_commands(reason: str) -> list[list[str]]:
    """Each holds for as long as the command that follows it."""
    if sys.platform == "darwin":
        return [["caffeinate", "-i"]]
    # GNOME heeds only the lock on sleep, which polkit may refuse. Taken together, both would be lost.
    return [
        ["systemd-inhibit", f"--what={what}", "--who=perpetuum", f"--why={reason}"]
        for what in ("idle", "sleep")
    ]


def _hold(command: list[str]) -> subprocess.Popen[bytes]:
    # Both programs hold while their child lives, and `cat` ends with our end of its pipe, however we die.
    return subprocess.Popen(
        [*command, "cat"],
        env=helper_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _release(holder: subprocess.Popen[bytes]) -> None:
    try:
        holder.communicate(timeout=1)
    except subprocess.TimeoutExpired:
        holder.kill()
        holder.wait()
