"""Listing Stories, beside a bare python-frontmatter loop over their files. Whole processes, in CPU time."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.harness.config import Config
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from tests.benchmarks.peers import task_list
from tests.benchmarks.row import Row

BARE = """
import json, pathlib, sys, frontmatter
print(json.dumps([frontmatter.load(p).metadata for p in pathlib.Path(sys.argv[1]).glob("*.md")], default=str))
"""
STORY = """\
---
id: {id}
title: Export the orders of shop {number} as CSV
summary: Accountants download every order of a month, with tax, in one file.
status: {status}
priority: P{priority}
labels:
  - api
  - export
created_at: '2027-01-04T02:{minute:02}:07Z'
updated_at: '2027-01-05T03:{minute:02}:41Z'
---

{body}
"""
BODY = "# Progress\n\n" + "The export streams its rows, and the totals match the ledger.\n" * 30


def measure(rounds=11):
    with TemporaryDirectory() as scratch:
        home = Home(Path(scratch))
        small, large = _project(home, "small", 1_000), _project(home, "large", 10_000)
        bare = [sys.executable, "-c", BARE, small.stories_folder]
        # An installed package has its bytecode; a checkout may not.
        environment = os.environ | {
            "PYTHONPYCACHEPREFIX": f"{scratch}/bytecode",
            "PYTHONDONTWRITEBYTECODE": "",
        }
        commands = [(bare, 1_000), (_listing(small), 1_000), (_listing(large), 10_000)]
        # Taken in turns, so that a busy moment of the machine falls on all three.
        times = [
            [_seconds(command, count, environment) for command, count in commands] for _ in range(rounds)
        ]
        peer = task_list(Path(scratch), BODY)
    loop, ours, many = map(min, zip(*times, strict=True))
    return [
        Row("bare python-frontmatter loop, 1,000 Stories", loop, "s", note=f"best of {rounds}"),
        Row("story list --json, 1,000 Stories", ours, "s"),
        Row("story list --json, 10,000 Stories", many, "s"),
        Row("1,000 Stories, against the bare loop", ours / loop, "×", 1.0),
        *(
            Row("Backlog.md's `task list`, 1,000 tasks, against that loop", seconds / loop, "×")
            for seconds in peer
        ),
        Row("10,000 Stories, against 1,000", many / ours, "×", 10),
    ]


def _project(home, id, count):
    project = write_harness(
        home, id, Config(id, home.path, "claude"), crons=["@daily"], timezone="UTC", language="en"
    )
    for number in range(count):
        story, status = f"S-20270104-{number:05}", ("ready", "candidate", "done", "done")[number % 4]
        text = STORY.format(
            id=story, number=number, status=status, priority=number % 4, minute=number % 60, body=BODY
        )
        (project.stories_folder / f"{story}.md").write_text(text)
    return project


def _listing(project):
    return [
        sys.executable,
        "-m",
        "perpetuum",
        "--home",
        project.home.path,
        "story",
        "list",
        project.id,
        "--json",
    ]


def _seconds(command, count, environment):
    started = _cpu_seconds()
    printed = subprocess.run(command, capture_output=True, check=True, env=environment).stdout
    seconds = _cpu_seconds() - started
    assert len(json.loads(printed)) == count
    return seconds


def _cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
