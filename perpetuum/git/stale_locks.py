"""The lock files that a killed git has left in a repository of ours, which no user will come to remove."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from perpetuum.git.checkouts import registered
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import open_jobs

# A git that we cannot see, as on a cluster's node, holds a ref's lock for far less.
_SETTLE_SECONDS = 1.0
_NO_LOCKS = ("objects", "lfs", "hooks", "info", "logs", "rr-cache", "git-crypt")


def remove_stale_locks(repository: Repository, project: Project) -> None:
    """Remove each lock that no live git can hold. Those of a checkout in which a job works stay."""
    git_folder = repository.git_folders()[0]
    # By descriptors, so that no link of an agent's can lead to a file of the user's.
    for folder, below, names, descriptor in os.fwalk(git_folder):
        if "refs" not in Path(folder).relative_to(git_folder).parts:
            below[:] = [name for name in below if name not in _NO_LOCKS]
        for name in names:
            if name.endswith(".lock") or name == "packed-refs.new":
                with suppress(FileNotFoundError):
                    _remove_if_stale(repository, Path(folder, name), descriptor, project)


def _remove_if_stale(repository: Repository, lock: Path, descriptor: int, project: Project) -> None:
    found, git_folder = os.lstat(lock.name, dir_fd=descriptor), repository.git_folders()[0]
    worktrees = registered(repository)
    owners = [
        place
        for record, place in worktrees.items()
        if record in lock.parents or lock == git_folder / f"refs/heads/perpetuum/{record.name}.lock"
    ]
    owners += [repository.path] * (lock in (git_folder / "index.lock", git_folder / "HEAD.lock"))
    if any(Path(job.checkout) in owners for job in open_jobs(project)):
        return
    time.sleep(min(max(found.st_ctime + _SETTLE_SECONDS - time.time(), 0), _SETTLE_SECONDS))
    places = owners or [repository.path, *worktrees.values()]
    if any(_may_work_in(process, places, git_folder) for process in _gits()):
        return
    now = os.lstat(lock.name, dir_fd=descriptor)
    if (now.st_ino, now.st_ctime_ns) == (found.st_ino, found.st_ctime_ns):
        os.unlink(lock.name, dir_fd=descriptor)


def _gits() -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name().partition("-")[0] == "git" and process.uids().real == os.getuid():
                yield process


def _may_work_in(process: psutil.Process, places: Collection[Path], git_folder: Path) -> bool:
    """git closes a lock while a hook or an editor runs, so its open files would not tell."""
    try:
        folder, words = Path(process.cwd()), [*process.cmdline(), process.environ().get("GIT_DIR", "")]
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
    named = any(str(place) in word for place in (*places, git_folder) for word in words)
    return named or any(folder.is_relative_to(place) for place in (*places, git_folder))
