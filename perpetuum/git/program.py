"""The one place that runs git, and the locks that it runs under."""

import fcntl
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from perpetuum.errors import Failed

if TYPE_CHECKING:
    from perpetuum.git.sandboxed import SandboxedGit

TIMEOUT = 600
OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree` and `safe.bareRepository`
_SETTINGS = (
    # Each of these may leave a daemon behind, which would hold our locks for good.
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"),
    # And these would have git do or print what we did not ask for.
    *("submodule.recurse=false", "log.showSignature=false", "core.quotePath=false", "color.ui=false"),
    "core.useReplaceRefs=false",
)
# Set inside a git hook, where they would point every command at one checkout.
REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}


class GitFailed(Failed):
    """git ended with another status than 0."""

    def __init__(self, message: str, status: int = 128, said: str = "", printed: str = "") -> None:
        super().__init__(message)
        self.status, self.said, self.printed = status, said, printed  # its stderr, and its stdout


class _Held(threading.local):
    def __init__(self) -> None:
        self.locks: dict[Path, int] = {}


_held = _Held()


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Lock a folder, re-entrantly. Nothing is written, so it works where a sandbox allows only reading."""
    if folder in _held.locks:
        yield
        return
    descriptor = _held.locks[folder] = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(_held.locks.pop(folder))


def run_git(
    folder: Path,
    words: Sequence[str],
    *,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
    sandbox: "SandboxedGit | None" = None,
) -> str:
    """Run git, and return what it printed.

    If we are killed, git still finishes, instead of leaving half a checkout and an index.lock: it has a
    session of its own and writes to no pipe. It inherits our locks, so the next command waits for it.
    """
    environment = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
    environment |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(variables or {})}
    options = ["-C", str(folder.absolute()), *(word for setting in _SETTINGS for word in ("-c", setting))]
    if folder.suffix == ".git" and (folder / "objects").is_dir():  # `safe.bareRepository` may ask for it.
        options.append("--git-dir=.")
    command = ["git", *options, *words]
    if sandbox:
        command, environment = sandbox.call(folder, options, words, environment)
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                env=environment,
                start_new_session=True,
                pass_fds=tuple(_held.locks.values()),
            )
        except FileNotFoundError:
            raise Failed("git is not on PATH. Install it, or add its folder to PATH.") from None
        # A timer, because waiting with a timeout polls, and so adds milliseconds to every call.
        timer = threading.Timer(TIMEOUT, process.terminate)
        timer.daemon = True
        timer.start()
        process.communicate(os.fsencode(stdin))
        timer.cancel()
        output.seek(0)
        errors.seek(0)
        if not process.returncode:
            return os.fsdecode(output.read()).removesuffix("\n")
        said = errors.read().decode(errors="replace").strip()
        if sandbox and said.startswith("bwrap:"):  # That is no answer of git's.
            raise Failed(f"git could not run inside the sandbox of {folder}: {said}")
        printed = output.read().decode(errors="replace").strip()
        cause = said or printed or f"it ended with status {process.returncode}"
        raise GitFailed(f"`git {words[0]}` failed in {folder}: {cause}", process.returncode, said, printed)


def readable(text: str) -> str:
    """Return what git printed, fit to be stored or shown even if a name or a file was not UTF-8."""
    return os.fsencode(text).decode(errors="replace")
