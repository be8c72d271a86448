"""Keeping the machine from idling into sleep during a run."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from perpetuum.timers.status import helper_environment


@contextmanager
def keep_awake(reason: str) -> Iterator[None]:
    """A machine that has no such program, or that refuses, simply keeps its own habits."""
    environment = helper_environment()
    with ExitStack() as holders:
        for command in awake_commands(reason):
            with suppress(OSError):
                # Both programs hold while their child lives, and `cat` ends with our pipe, however we die.
                holder = Popen([*command, "cat"], env=environment, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
                holders.callback(_release, holder)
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


def _release(holder: Popen[bytes]) -> None:
    try:
        holder.communicate(timeout=1)
    except TimeoutExpired:
        holder.kill()
        holder.wait()
