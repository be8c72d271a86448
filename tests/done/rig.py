"""What the tests of the done rule share."""

import json
import os
import shutil
import subprocess
from tempfile import TemporaryDirectory

from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import Worktree, create
from perpetuum.harness.stories.record import read_record
from perpetuum.health.pending import project_pending
from tests.run.puppets import doing, play
from tests.shop import Shop
from tests.support import git

COMMIT = "git add -A; git commit -qm Work"
NPM = "npm --offline --no-audit --no-fund --no-update-notifier"


def sh(folder, script):
    """As the user. Their git leaves no maintenance running, which would change files under a test."""
    quiet = os.environ | {"GIT_CONFIG_PARAMETERS": "'maintenance.auto=false'"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=quiet, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_files(repo, files):
    """As the user. What is no text is written as JSON."""
    for name, content in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(content if isinstance(content, str) else json.dumps(content))
    sh(repo, COMMIT)


def each_afresh(folder, *cases):
    """Yield each case with the folder put back as it is now, which spares the runs that led here."""
    with TemporaryDirectory() as saved:
        sh(folder, f"cp -a . '{saved}/copy'")
        for number, case in enumerate(cases):
            if number:
                shutil.rmtree(folder)
                sh(saved, f"cp -a copy '{folder}'")
            yield case


def shop_with(repo, workspace, *checks, start="", max_rounds=1, **team):
    if start:
        sh(repo, f"{start}; git add -A; git commit -qm Before --allow-empty")
    return Shop(repo, workspace=workspace, checks=list(checks), max_rounds=max_rounds, **team)


class Outcome:
    """One run, in which the Executor plays these rounds on a new Story, or on the given one."""

    def __init__(self, shop, *rounds, id=None, parts=None, **fields):
        self.id = id or shop.add_story(**fields)
        self.run, self.crew = play(shop, executor=doing(*rounds), **(parts or {}))
        self.story, self.result = shop.story(self.id), read_record(shop.project, self.id).result
        self.rejections = "\n".join(verdict.text for verdict in self.run.verdicts if not verdict.accepted)
        self.log = shop.explain()

    @property
    def verdict_text(self):
        return self.story.verdict_text if self.story.status == "done" else self.story.status


def green_in_a_clone(repo, commit, checks):
    with TemporaryDirectory() as clone:
        script = f"git clone -q --no-checkout '{repo}' . && git checkout -q {commit}"
        script += "".join(f" && ({check})" for check in checks) + " && git diff --quiet"
        return subprocess.run(["sh", "-c", script], cwd=clone, capture_output=True).returncode == 0


def worktree_inside(folder, name):
    """A worktree of main inside the checkout, as format 1 made them."""
    checkout = Repository.find(folder)
    checkout.set_config(f"perpetuum.{name}.target", "main")
    create(worktree := Worktree(checkout, name, "main", checkout.subfolder_of(folder)))
    return worktree


def on_a_ref(repo, commit):
    return bool(git(repo, "for-each-ref", "--contains", commit))


def pending(shop):
    return {need.kind: f"{need.title} {need.fix}" for need in project_pending(shop.project)}
