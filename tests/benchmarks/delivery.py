"""Our own time per `deliver start` and `deliver merge` on a 200-task plan, without git's and the checks'."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.row import Row
from tests.delivery.driver import SPEC, DeliveryDriver, commit

# The real command line, with a clock around every process that it waits for.
TIMED = """
import subprocess, sys, time
from perpetuum.cli import main
waited = 0.0
def timed(method):
    def wrapper(*args, **options):
        global waited
        before, started = waited, time.perf_counter()
        try:
            return method(*args, **options)
        finally:
            waited = before + time.perf_counter() - started
    return wrapper
for name in ("__init__", "communicate", "wait"):
    setattr(subprocess.Popen, name, timed(getattr(subprocess.Popen, name)))
try:
    main()
finally:
    print(waited, file=sys.stderr)
"""
TASK = """### Task {n}: Export part {n} of the orders

Size: M
Depends on: {needs}

Write the rows of part {n} as CSV, in `shop/export_{n}.py`, and offer it on the command line.

Acceptance:
- A comma in a name does not split the column.
- An empty shop gives only the header.

Verification:
- `pytest tests/test_export_{n}.py`

"""


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        driver = DeliveryDriver(Path(scratch).resolve())
        driver("init", "--check", "true")
        driver.file("spec.md").write_text(SPEC)
        driver.file("plan.md").write_text(_plan())
        for stage in ("intent", "spec", "plan"):
            driver("approve", stage, "--answer", "yes")
        times = {"start": [], "merge": []}
        for task in range(1, 8):
            times["start"].append(_own_time(driver, "start", task))
            commit(driver.root / f".perpetuum-worktrees/task-{task}", {f"{task}.txt": "done\n"})
            times["merge"].append(_own_time(driver, "merge", task))
        edited = []
        for number in range(7):
            driver.file("plan.md").write_text(f"{_plan()}\nNote {number}.\n")
            edited.append(_own_time(driver, "start", 8))
    note = "median of 7, with Python's start-up, without git and the checks; plan unchanged"
    return [
        Row(f"`deliver {command}`, 200 tasks", statistics.median(seconds), "s", 0.5, note)
        for command, seconds in times.items()
    ] + [
        Row(
            "`deliver start` right after an edit of that plan",
            statistics.median(edited),
            "s",
            note="median of 7",
        )
    ]


def _plan():
    return "".join(
        (f"## Milestone {n // 20 + 1}: Exports\n\n" if n % 20 == 1 else "")
        + TASK.format(n=n, needs=f"Tasks {n - 3}-{n - 1}" if n > 3 else "None")
        for n in range(1, 201)
    )


def _own_time(driver, command, task):
    started = time.perf_counter()
    words = [sys.executable, "-c", TIMED, "deliver", command, str(task)]
    # With bytecode, as an installed package has it, even if the checkout cannot be written.
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(driver.root / ".git/bytecode")}
    result = subprocess.run(
        words, cwd=driver.root, env=os.environ | cached, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - started - float(result.stderr.split()[-1])
