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

from tests.delivery.driver import DECISION, FINDING, GREEN, DeliveryDriver, commit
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


def killed_before_change(number, driver, words):
    """Run the command in a child that is killed just before that change. False if it made fewer."""
    if not (pid := os.fork()):
        changes = itertools.count(1)

        def hook(event, arguments):
            if is_a_change(event, arguments) and next(changes) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(hook)
            driver(*words)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


def end_state(driver):
    files = {
        path: re.sub(r"\d{4}-\d\d-\d\d[T ][\d:]+", "", path.read_text())
        for path in driver.root.rglob("*")
        if path.is_file() and not path.is_relative_to(driver.root / ".git")
    }
    return files, *(
        git(driver.root, *words) for words in (["show-ref"], ["worktree", "list"], ["status", "-s"])
    )


def empty(driver):
    shutil.rmtree(driver.root)
    driver.root.mkdir()


def behind(driver):
    driver.approved(TWO).built(1)
    driver.land(2)


def merged(driver):
    driver.approved({1: "None"}).land(1)


def reviewed(driver):
    merged(driver)
    driver.accept(1, "final")


def finished(driver):
    reviewed(driver)
    driver("finish")


CASES = {
    "init": (empty, ("init", "--check", GREEN)),
    "approve": (lambda driver: driver.drafted(TWO), ("approve", "intent", "--answer", "yes")),
    "start": (lambda driver: driver.approved(TWO, options=("--prepare", "touch ready")), ("start", 1)),
    "verify": (lambda driver: driver.approved(TWO).built(1), ("verify", 1)),
    "merge": (behind, ("merge", 1)),
    "review": (merged, ("review", 1, "--verdict", "request-changes", f"--findings={FINDING}")),
    "decide": (merged, ("decide", *DECISION, "--check", "true")),
    "finish": (reviewed, ("finish",)),
    "next init": (finished, ("init", "--check", GREEN)),
}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_command_killed_at_any_point_and_run_again_gives_the_same_end_state(
    driver, tmp_path, monkeypatch, case
):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2027-01-01T00:00:00Z")
    arrange, words = CASES[case]
    shutil.rmtree(driver.root / ".git/hooks", ignore_errors=True)
    arrange(driver)
    shutil.copytree(driver.root, tmp_path / "before")
    driver(*words)
    expected = end_state(driver)
    for number in itertools.count(1):
        shutil.rmtree(driver.root)
        shutil.copytree(tmp_path / "before", driver.root)
        was_killed = killed_before_change(number, driver, words)
        driver(*words)
        assert end_state(driver) == expected, f"killed before change {number}"
        if not was_killed:
            break
    assert number > 2


def stalled_in_git(driver: DeliveryDriver, tmp_path, words, where):
    """Start the command, and return once git is halfway through writing the files of that checkout."""
    reached, go = tmp_path / "reached", tmp_path / "go"
    wait = f'if [ "$PWD" = {where} ]; then touch {reached}; until [ -e {go} ]; do sleep 0.02; done; fi; cat'
    git(driver.root, "config", "filter.slow.smudge", wait)
    (driver.root / ".git/info/attributes").write_text("z.txt filter=slow\n")
    command = [sys.executable, "-m", "perpetuum", "deliver", *words]
    process = subprocess.Popen(command, cwd=driver.root, start_new_session=True)
    wait_for(reached.exists)
    return process, go


def test_a_kill_while_git_updates_the_users_checkout_leaves_no_half_merge(driver, tmp_path):
    driver.approved(TWO).built(1, {"a.txt": "a", "z.txt": "z"})
    process, go = stalled_in_git(driver, tmp_path, ("merge", "1"), driver.root)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    go.touch()
    driver("merge", 1)
    assert git(driver.root, "status", "--short") == "" and (driver.root / "z.txt").read_text() == "z"
    assert git(driver.root, "rev-list", "--count", "--merges", "main") == "1"


def test_a_worktree_whose_git_was_killed_too_is_made_again(driver, tmp_path):
    commit(driver.root, {"z.txt": "z"})
    driver.approved(TWO)
    process, go = stalled_in_git(
        driver, tmp_path, ("start", "1"), driver.root / ".perpetuum-worktrees/task-1"
    )
    (child,) = psutil.Process(process.pid).children()
    process.kill()
    os.killpg(child.pid, signal.SIGKILL)
    process.wait()
    go.touch()
    path = driver.start(1)
    assert git(path, "status", "--short") == "" and (path / "z.txt").read_text() == "z"
