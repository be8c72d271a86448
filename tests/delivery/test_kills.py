"""Any command can be killed at any point and run again."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.delivery.site import DECISION, FINDING, GREEN, Site, commit
from tests.support import git, wait_for

pytestmark = pytest.mark.slow

TWO = {1: "None", 2: "None"}
WRITERS = {"add", "merge", "update-ref", "init", "--remove-section", "/bin/sh"}


def is_a_change(event, arguments):
    """Between two changes, every moment is alike."""
    if event == "subprocess.Popen":
        return bool(WRITERS.intersection(map(str, arguments[1])))
    if event == "open":
        # A kill before a temporary file is renamed leaves the same files, and that scrap too.
        path = str(arguments[0])
        return arguments[2] & os.O_CREAT and "/shop/" in path and not path.endswith(".tmp")
    if event == "os.remove":
        return str(arguments[0]).endswith((".git", "gitdir", ".unfinished"))
    return event in {"os.rename", "shutil.rmtree"}


def killed_before_change(number, site, words):
    """Run the command in a child that is killed just before that change. False if it made fewer."""
    if not (pid := os.fork()):
        changes = itertools.count(1)

        def hook(event, arguments):
            if is_a_change(event, arguments) and next(changes) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(hook)
            site(*words)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


def end_state(site):
    files = {
        path: re.sub(r"\d{4}-\d\d-\d\d[T ][\d:]+", "", path.read_text())
        for path in site.root.rglob("*")
        if path.is_file() and not path.is_relative_to(site.root / ".git")
    }
    return files, *(
        git(site.root, *words) for words in (["show-ref"], ["worktree", "list"], ["status", "-s"])
    )


def empty(site):
    shutil.rmtree(site.root)
    site.root.mkdir()


def behind(site):
    site.approved(TWO).built(1)
    site.land(2)


def merged(site):
    site.approved({1: "None"}).land(1)


def reviewed(site):
    merged(site)
    site.accept(1, "final")


def finished(site):
    reviewed(site)
    site("finish")


CASES = {
    "init": (empty, ("init", "--check", GREEN)),
    "approve": (lambda site: site.drafted(TWO), ("approve", "intent", "--answer", "yes")),
    "start": (lambda site: site.approved(TWO, options=("--prepare", "touch ready")), ("start", 1)),
    "verify": (lambda site: site.approved(TWO).built(1), ("verify", 1)),
    "merge": (behind, ("merge", 1)),
    "review": (merged, ("review", 1, "--verdict", "request-changes", f"--findings={FINDING}")),
    "decide": (merged, ("decide", *DECISION, "--check", "true")),
    "finish": (reviewed, ("finish",)),
    "next init": (finished, ("init", "--check", GREEN)),
}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_command_killed_at_any_point_and_run_again_gives_the_same_end_state(
    site, tmp_path, monkeypatch, case
):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2027-01-01T00:00:00Z")
    arrange, words = CASES[case]
    shutil.rmtree(site.root / ".git/hooks", ignore_errors=True)
    arrange(site)
    shutil.copytree(site.root, tmp_path / "before")
    site(*words)
    expected = end_state(site)
    for number in itertools.count(1):
        shutil.rmtree(site.root)
        shutil.copytree(tmp_path / "before", site.root)
        was_killed = killed_before_change(number, site, words)
        site(*words)
        assert end_state(site) == expected, f"killed before change {number}"
        if not was_killed:
            break
    assert number > 2


def stalled_in_git(site: Site, tmp_path, words, where):
    """Start the command, and return once git is halfway through writing the files of that checkout."""
    reached, go = tmp_path / "reached", tmp_path / "go"
    wait = f'if [ "$PWD" = {where} ]; then touch {reached}; until [ -e {go} ]; do sleep 0.02; done; fi; cat'
    git(site.root, "config", "filter.slow.smudge", wait)
    (site.root / ".git/info/attributes").write_text("z.txt filter=slow\n")
    command = [sys.executable, "-m", "perpetuum", "deliver", *words]
    process = subprocess.Popen(command, cwd=site.root, start_new_session=True)
    wait_for(reached.exists)
    return process, go


def test_a_kill_while_git_updates_the_users_checkout_leaves_no_half_merge(site, tmp_path):
    site.approved(TWO).built(1, {"a.txt": "a", "z.txt": "z"})
    process, go = stalled_in_git(site, tmp_path, ("merge", "1"), site.root)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    go.touch()
    site("merge", 1)
    assert git(site.root, "status", "--short") == "" and (site.root / "z.txt").read_text() == "z"
    assert git(site.root, "rev-list", "--count", "--merges", "main") == "1"


def test_a_worktree_whose_git_was_killed_too_is_made_again(site, tmp_path):
    commit(site.root, {"z.txt": "z"})
    site.approved(TWO)
    process, go = stalled_in_git(site, tmp_path, ("start", "1"), site.root / ".perpetuum-worktrees/task-1")
    (child,) = psutil.Process(process.pid).children()
    process.kill()
    os.killpg(child.pid, signal.SIGKILL)
    process.wait()
    go.touch()
    path = site.start(1)
    assert git(path, "status", "--short") == "" and (path / "z.txt").read_text() == "z"
