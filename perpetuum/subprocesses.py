"""Running another program to its end, with a timeout."""

import subprocess
from collections.abc import Sequence
from typing import Any


def run_captured(
    command: Sequence[str], *, timeout: float, input: str | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Return its status and its output as text. It reads only `input`, never our own terminal."""
    options |= {"stdin": subprocess.DEVNULL} if input is None else {"input": input}
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", timeout=timeout, **options
    )
