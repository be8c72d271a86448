"""Running the shell commands that decide whether work is done."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO

from perpetuum.durations import describe_duration

KEPT_BYTES = 64 * 1024


@dataclass(frozen=True)
class Check:
    """One command's outcome, with the end of its output."""

    command: str
    status: int | None  # None: it ran out of time
    output: str
    seconds: float

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def summary(self) -> str:
        if self.status is None:
            return f"`{self.command}` timed out after {describe_duration(timedelta(seconds=self.seconds))}"
        return f"`{self.command}` " + ("passed" if self.passed else f"failed (exit {self.status})")

    def tail(self, lines: int = 40) -> str:
        return "\n".join(self.output.rstrip().splitlines()[-lines:])[-4000:]


def run_checks(
    commands: Sequence[str], folder: Path, timeout: timedelta, environment: Mapping[str, str] | None = None
) -> list[Check]:
    """Run every command, so that one round shows all that is red."""
    return [run_check(command, folder, timeout, environment) for command in commands]


def run_check(
    command: str, folder: Path, timeout: timedelta, environment: Mapping[str, str] | None = None
) -> Check:
    started = time.monotonic()
    process = subprocess.Popen(
        ["/bin/sh", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    )
    output = bytearray()
    reader = threading.Thread(target=_keep_tail, args=(process.stdout, output), daemon=True)
    reader.start()
    status = None
    try:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(timeout.total_seconds())
    finally:
        # Also after a pass: a server that the check left behind would hold the pipe and its port.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    reader.join(1)
    return Check(command, status, output.decode(errors="replace"), time.monotonic() - started)


def _keep_tail(pipe: IO[bytes], output: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(KEPT_BYTES):
            output += chunk
            del output[:-KEPT_BYTES]
