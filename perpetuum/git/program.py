"""The one place that runs git, and the locks that it runs under."""

import fcntl
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from perpetuum.errors import Failed
from perpetuum.harness.home import Home
from perpetuum.sandbox import NoSandbox, is_inside

if TYPE_CHECKING:
    from perpetuum.git.sandboxed import SandboxedGit

TIMEOUT = 600
# Each of these may leave a daemon behind, which would hold our locks for good.
_SETTINGS: tuple[str, ...] = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
# And these would have git do or print what we did not ask for.
_SETTINGS += ("submodule.recurse=false", "log.showSignature=false", "core.quotePath=false", "color.ui=false")
# Set inside a git hook, where they would point every command at one checkout.
REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}


class GitFailed(Failed):
    """git ran, and said no."""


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


def git(folder: Path, *words: str | Path, stdin: str = "", variables: Mapping[str, str] | None = None) -> str:
    """Run git, and return what it printed.

    If we are killed, git still finishes, instead of leaving half a checkout and an index.lock: it has a
    session of its own and writes to no pipe. It inherits our locks, so the next command waits for it.
    """
    environment = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
    environment |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(variables or {})}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    options, arguments = ["-C", str(folder.absolute()), *settings], list(map(str, words))
    command = ["git", *options, *arguments]
    try:
        sandboxed = sandbox_around(folder)
    except NoSandbox as error:  # It is not the repository that we know. No run starts, and `status` goes on.
        raise GitFailed(str(error)) from None
    if sandboxed:
        command, environment = sandboxed.call(folder, options, arguments, environment)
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
        if process.returncode:
            cause = (errors.read() or output.read()).decode(errors="replace").strip()
            cause = cause or f"it ended with status {process.returncode}"
            if sandboxed and cause.startswith("bwrap:"):  # That is no answer of git's.
                raise Failed(f"git could not run inside the sandbox of {folder}: {cause}")
            raise GitFailed(f"`git {words[0]}` failed in {folder}: {cause}")
        return os.fsdecode(output.read()).removesuffix("\n")


def sandbox_around(folder: Path) -> "SandboxedGit | None":
    """Those of a confined project that the folder belongs to. None for a process that is inside them."""
    if is_inside() or not (home := Home.current()).sandbox_folder.exists():
        return None
    from perpetuum.git.sandboxed import sandboxed_git

    return sandboxed_git(home, folder)


def scratch_for(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    """A temporary folder that git can see when it runs in that one."""
    sandboxed = sandbox_around(folder)
    return tempfile.TemporaryDirectory(dir=sandboxed.scratch if sandboxed else None)


def set_config(folder: Path, *words: str) -> None:
    """Change the repository's own settings."""
    if not (sandboxed := sandbox_around(folder)):
        git(folder, "config", "--local", *words)
        return
    with sandboxed.config_copy() as copy:
        git(sandboxed.dirs.checkout, "config", "--file", copy, *words)


def ask(folder: Path, *words: str | Path) -> str | None:
    """What git printed, or None where its answer is no."""
    try:
        return git(folder, *words)
    except GitFailed:
        return None


def identity(folder: Path) -> dict[str, str]:
    """The variables that let us commit where git knows no name or address."""
    return {
        f"GIT_{who}_{part}": value
        for who in ("AUTHOR", "COMMITTER")
        if ask(folder, "var", f"GIT_{who}_IDENT") is None
        for part, value in (("NAME", "perpetuum"), ("EMAIL", "perpetuum@localhost"))
    }


def readable(text: str) -> str:
    """What git printed, fit to be stored or shown even if a name or a file was not UTF-8."""
    return os.fsencode(text).decode(errors="replace")
