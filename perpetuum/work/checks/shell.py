"""Running the shell commands that decide whether work is done."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from perpetuum.work.checks.lines import stopping_at_failure
from perpetuum.work.checks.result import Check

KEPT_BYTES = 64 * 1024


def run_check(
    command: str,
    folder: Path,
    timeout: timedelta,
    environment: Mapping[str, str] | None = None,
    wrapper: Sequence[str] = (),
) -> Check:
    started = time.monotonic()
    process = subprocess.Popen(
        [*wrapper, "/bin/sh", "-c", stopping_at_failure(command)],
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
