"""A repository with a delivery in it, driven through the command line in this process."""

import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from perpetuum.cli import run
from tests.done.belongings import as_left
from tests.support import git

SPEC = """# Spec

## Confirmed Intent

- Outcome: a shop
- User: its owner
- Why now: it opens soon
- Success: an order is placed
- Constraint: no database
- Out of scope: payments

## Tech Stack

Shell.
"""
GREEN = "test ! -e broken"
FINDING = "- cart.txt:1 (major) The total is wrong.\n  Fix: add the tax.\n"
DECISION = (
    "--option",
    "Files",
    "--option",
    "SQL",
    "--choice",
    "Files",
    "--reason",
    "Small",
    "--trade-off",
    "Slow",
)


def plan_text(*milestones):
    """Each milestone maps its tasks' ids to their dependencies."""
    lines = []
    for number, tasks in enumerate(milestones, 1):
        lines.append(f"## Milestone {number}: Part {number}\n")
        lines += [f"### Task {id}: Job {id}\nSize: S\nDepends on: {needs}\n" for id, needs in tasks.items()]
    return "\n".join(lines)


def commit(folder, files, message="Work"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "--force", "--", *files)
    git(folder, "-c", "user.name=Worker", "-c", "user.email=worker@example.invalid", "commit", "-qm", message)


def changed_since(before, repo):
    """What differs from an earlier `as_left`."""
    return {name for name, _ in before.items() ^ as_left(repo).items()}


@dataclass
class DeliveryDriver:
    root: Path

    def __call__(self, *words, status=0, cwd=None):
        out, err = io.StringIO(), io.StringIO()
        with chdir(cwd or self.root), redirect_stdout(out), redirect_stderr(err):
            actual = run(["deliver", *map(str, words)])
        self.stderr = err.getvalue()
        assert status in (actual, None), out.getvalue() + self.stderr
        return self.stderr if actual else out.getvalue()

    def refused(self, *words, **options):
        return self(*words, status=2, **options)

    def file(self, name):
        return self.root / ".arianna" / name

    @property
    def progress(self):
        return self.file("progress.md").read_text()

    @property
    def overview(self):
        return json.loads(self("next", "--json"))

    @property
    def moves(self):
        return [" ".join(move["command"].split()[2:4]) for move in self.overview["moves"]]

    def drafted(self, *milestones, check=GREEN, options=()):
        self("init", "--check", check, *options)
        self.file("spec.md").write_text(SPEC)
        self.file("plan.md").write_text(plan_text(*milestones))
        return self

    def approved(self, *milestones, **settings):
        self.drafted(*milestones, **settings)
        for stage in ("intent", "spec", "plan"):
            self("approve", stage, "--answer", "yes")
        return self

    def start(self, task):
        return Path(self("start", task).splitlines()[-1])

    def built(self, task, files=None):
        commit(path := self.start(task), files or {f"{task}.txt": "done\n"})
        return path

    def land(self, *tasks):
        for task in tasks:
            self.built(task)
            self("merge", task)

    def accept(self, *scopes):
        for scope in scopes:
            self("review", scope, "--verdict", "approve")

    def object_to(self, scope, findings=FINDING, **options):
        return self("review", scope, "--verdict", "request-changes", f"--findings={findings}", **options)

    def add_task(self, id, before=None):
        text, task = self.file("plan.md").read_text(), f"### Task {id}: Job {id}\nDepends on: None\n\n"
        self.file("plan.md").write_text(text.replace(before, task + before) if before else f"{text}\n{task}")
