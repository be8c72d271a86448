"""Keeping the machine from idling into sleep during a run."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from perpetuum.timers.status import helper_environment


@contextmanager
def keep_awake(reason: str) -> Iterator[None]:
    """A machine that has no such program, or that refuses, simply keeps its own habits."""
    if sys.platform == "darwin":
        command = ["caffeinate", "-i"]
    else:
        command = ["systemd-inhibit", "--what=idle", "--who=perpetuum", f"--why={reason}"]
    try:
        # Both hold while their child lives, and `cat` ends with our end of its pipe, however we die.
        holder = subprocess.Popen(
            [*command, "cat"],
            env=helper_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    except OSError:
        yield
        return
    try:
        yield
    finally:
        try:
            holder.communicate(timeout=1)
        except subprocess.TimeoutExpired:
            holder.kill()
            holder.wait()
