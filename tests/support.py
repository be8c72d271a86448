"""What tests of every room share."""

import base64
import json
import subprocess
import sys
import time

# Most tests need neither a worktree nor the sandbox, and are much quicker without.
IN_FOLDER = {"workspace": "folder", "permissions": "guarded"}
IN_FOLDER_FLAGS = ("--workspace", "folder", "--permissions", "guarded")
# `Shop(repo, **DEFAULTS)` leaves both keys out of team.md, as a user who chose nothing does.
DEFAULTS = {"workspace": None, "permissions": None}
# A picture of 8 by 8 pixels.
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEUlEQVR42mOQyU7BihiGlgQA4xI6wXDCVOcAAAAASUVORK5CYII="
)


class Cli:
    """The real command line, in a process of its own."""

    def __call__(self, *words, status=0, timeout=300, **options):
        result = self.run([*map(str, words)], timeout, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def run(self, words, timeout, **options):
        command = [sys.executable, "-m", "perpetuum", *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def refused(self, *words, **options):
        return self(*words, status=2, **options).stderr


def git(folder, *words):
    result = subprocess.run(["git", "-C", folder, *map(str, words)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def new_repository(path):
    """A git repository with one commit on main."""
    subprocess.run(["git", "init", "-q", "-b", "main", path], check=True)
    with (path / ".git/config").open("a") as config:  # Most tests make one, so each process counts.
        config.write("[user]\n\tname = Test\n\temail = test@example.invalid\n")
    (path / "README.md").write_text("# shop\n")
    git(path, "add", ".")
    git(path, "-c", "maintenance.auto=false", "commit", "-qm", "Start")
    return path


def wait_for(condition, timeout=120, explain=lambda: ""):
    """The condition's first true value."""
    asked = time.monotonic()
    deadline = asked + timeout
    while not (value := condition()):
        now = time.monotonic()
        assert now < deadline, f"still waiting after {timeout} s\n{explain()}"
        # A condition that starts a program would otherwise keep a core from the other tests.
        time.sleep(min(max(0.05, 2 * (now - asked)), 0.5))
        asked = time.monotonic()
    return value


def snapshot(folder):
    """Every file's bytes, to show that a refused command changed nothing."""
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }
