"""The hook runs inside every turn, so it must cost no more than twice the start of Python."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from perpetuum.agents.clients.program import HOOK_COMMAND
from perpetuum.agents.environment import TERMINAL_MARKER
from tests.benchmarks.row import Row

ROUNDS = 50
PAYLOAD = b'{"hook_event_name": "UserPromptSubmit", "prompt": "%s"}' % (b"x" * 20_000)


def _seconds(command, environment):
    started = time.perf_counter()
    subprocess.run(["/bin/sh", "-c", command], input=PAYLOAD, env=environment, check=True)
    return time.perf_counter() - started


def measure():
    bare = shlex.join([sys.executable, "-c", "pass"])
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "hooks").mkdir()
        environment = os.environ | {TERMINAL_MARKER: folder}
        pairs = [(_seconds(HOOK_COMMAND, environment), _seconds(bare, environment)) for _ in range(ROUNDS)]
        assert [path.read_bytes() for path in Path(folder).glob("hooks/*.json")] == [PAYLOAD] * ROUNDS
    hook, python = (median(times) for times in zip(*pairs, strict=True))
    return [
        Row("hook command", hook * 1000, "ms", note=f"median of {ROUNDS}"),
        Row("hook command, against `python -c pass`", hook / python, "×", 2),
    ]
