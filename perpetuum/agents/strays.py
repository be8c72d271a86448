"""Ending what agents' commands have left running, while the agents themselves live on."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from perpetuum.agents.environment import RUN_MARKER, TERMINAL_MARKER
from perpetuum.formats.text import first_line

# Long enough for a command that is just ending, such as the Validator's own `story accept`.
_PATIENCE_SECONDS = 1.5


def end_strays(run_folder: Path, terminals: Collection[int]) -> list[str]:
    """End them, and return their command lines. `terminals` are the clients' pids.

    Both clients run each command in a session of its own, and keep their helpers, such as MCP servers, in
    theirs.
    """
    strays = psutil.wait_procs(_strays(run_folder, terminals), _PATIENCE_SECONDS)[1]
    ended = []
    for process in strays:
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                ended.append(first_line(" ".join(process.cmdline()), 100))
                process.terminate()
    for process in psutil.wait_procs(strays, _PATIENCE_SECONDS)[1]:
        with suppress(psutil.Error):
            process.kill()
            process.wait(_PATIENCE_SECONDS)
    return ended


def _strays(run_folder: Path, terminals: Collection[int]) -> list[psutil.Process]:
    spared = {os.getsid(0)}
    for pid in terminals:
        with suppress(psutil.Error, OSError):
            spared.add(os.getsid(pid))
    found: list[psutil.Process] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(RUN_MARKER) != str(run_folder) or os.getsid(pid) in spared:
                continue
            if not _is_our_tmux(process):
                found += [process, *process.children(recursive=True)]
    return list(dict.fromkeys(found))


def _is_our_tmux(process: psutil.Process) -> bool:
    """The server, or the terminal of an agent that is starting just now."""
    servers = (each for each in (process, process.parent()) if each and each.name().startswith("tmux"))
    return any(TERMINAL_MARKER not in server.environ() for server in servers)
