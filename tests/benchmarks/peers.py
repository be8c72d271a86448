"""Other tools, measured beside us when they are on PATH. They get a scratch home, and only loopback."""

import os
import shutil
import socket
import subprocess
import time
from tempfile import TemporaryDirectory

import psutil

from tests.benchmarks.bench import best_seconds
from tests.benchmarks.row import Row
from tests.support import new_repository, wait_for

PORT = 9889
TASK = """\
---
id: task-{n}
title: Export {n}
status: To Do
labels: [api, export]
created_date: '2027-01-04'
---

"""


def idle_server():
    """cli-agent-orchestrator, from PyPI."""
    if not shutil.which("cao-server"):
        return []
    with TemporaryDirectory() as home:
        command = ["cao-server", "--host", "127.0.0.1", "--port", str(PORT)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with psutil.Popen(command, env={"HOME": home, "PATH": os.environ["PATH"]}, **quiet) as server:
            try:
                wait_for(_listening)
                time.sleep(5)
                return [Row("cli-agent-orchestrator's idle server", server.memory_info().rss / 2**20, "MiB")]
            finally:
                server.terminate()


def task_list(scratch, body):
    """Backlog.md, from npm: its time for 1,000 tasks, in a list that is empty without it."""
    if not shutil.which("backlog"):
        return []
    folder = new_repository(scratch / "backlog-md")
    backlog = ["env", "-C", folder, f"HOME={scratch}", "backlog"]
    subprocess.run([*backlog, "init", "shop", "--defaults"], capture_output=True, check=True)
    for number in range(1, 1001):
        (folder / f"backlog/tasks/task-{number} - Export.md").write_text(TASK.format(n=number) + body)
    listing = [*backlog, "task", "list", "--plain"]
    assert subprocess.run(listing, capture_output=True, text=True, check=True).stdout.count("Export") == 1000
    return best_seconds(listing, rounds=5)


def _listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0
