"""Telling our processes from all others, and ending them."""

import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from perpetuum.agents.environment import RUN_MARKER
from perpetuum.agents.tmux import Tmux
from perpetuum.errors import Failed
from perpetuum.harness.runtime.records import ProcessId

_GRACE_SECONDS = 0.7
_KILL_ROUNDS = 5


def identify(pid: int) -> ProcessId:
    """A process that has already gone, or that is hidden from us, gets an id that is never alive."""
    try:
        return ProcessId(pid, _started(psutil.Process(pid)))
    except psutil.Error:
        return ProcessId(pid, -1.0)


def is_alive(process: ProcessId) -> bool:
    try:
        found = psutil.Process(process.pid)
        return _started(found) == process.started and found.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:  # One that is hidden from us is another user's, who has been given the same pid.
        return False


def command_line(process: psutil.Process) -> list[str]:
    """Return its words, or none if it has ended or is hidden from us."""
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def ancestors(process: psutil.Process) -> list[int]:
    """Return the pids of its parent, that one's parent and so on, as far as they can be read."""
    found: list[int] = []
    with suppress(psutil.Error):
        while (pid := process.ppid()) and pid not in found:
            found.append(pid)
            process = psutil.Process(pid)
    return found


def sweep(socket: str, run_folder: Path) -> None:
    """End every process of that run, its tmux server among them, but never the caller.

    The server carries the marker too, so this works when tmux is missing or hangs.
    """
    end_marked(RUN_MARKER, str(run_folder))
    with suppress(Failed):
        Tmux(socket).kill_server()


def end_marked(variable: str, value: str) -> None:
    """End each process whose environment holds this value, its descendants, and the session that it leads."""
    # The first round lets a client finish its transcript, and git remove its locks.
    for number in (signal.SIGTERM, *[signal.SIGKILL] * _KILL_ROUNDS):
        if not (processes := _marked(variable, value)):
            return
        _signal(processes, number)
        processes = _survivors(processes)
        # One that cleared its environment cannot be found again, now that its parent is gone.
        _signal(processes, signal.SIGKILL)
        _survivors(processes)  # Nor can one that is dying, so wait for it here.


def with_children(processes: Sequence[psutil.Process]) -> list[psutil.Process]:
    found = list(processes)
    for process in processes:
        with suppress(psutil.Error):
            found += process.children(recursive=True)
    return list(dict.fromkeys(found))


def end_processes(processes: list[psutil.Process], patience: float) -> None:
    """Ask them to end, and kill those that have not after so many seconds."""
    _signal(processes, signal.SIGTERM)
    left = psutil.wait_procs(processes, patience)[1]
    _signal(left, signal.SIGKILL)
    psutil.wait_procs(left, patience)


def end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _started(process: psutil.Process) -> float:
    # The public `create_time` moves whenever the clock is set. psutil identifies a process by this one too.
    started: float = process._proc.create_time(monotonic=True)  # type: ignore[attr-defined]
    return round(started, 2)


def _marked(variable: str, value: str) -> list[psutil.Process]:
    found: list[psutil.Process] = []
    followers: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and _lives(process):
                # macOS hides the environment of its own shells, and an orphan has only its session left.
                for leader in {process.ppid(), os.getsid(pid)}:
                    followers.setdefault(leader, []).append(process)
                if process.environ().get(variable) == value:
                    found.append(process)
    for process in found:
        found += [follower for follower in followers.pop(process.pid, []) if follower not in found]
    return found


def _survivors(processes: list[psutil.Process]) -> list[psutil.Process]:
    deadline = time.monotonic() + _GRACE_SECONDS
    while (processes := [p for p in processes if _lives(p)]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return processes


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _signal(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
