"""Ending what agents' commands have left running, while the agents themselves live on."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from perpetuum.agents.environment import RUN_MARKER, TERMINAL_MARKER
from perpetuum.agents.processes import ancestors, command_line, end_processes, with_children
from perpetuum.agents.traces import agent_folder

# Long enough for a command that is just ending.
_PATIENCE_SECONDS = 1.5
# For one of our own, such as the Validator's `story accept`, on a busy machine.
_OWN_PATIENCE_SECONDS = 20
# The sandbox's own processes. They outlast each command by a moment, and no agent has asked for them.
_PLUMBING = re.compile(
    r"\S*(bwrap (\S+ )?--die-with-parent |socat TCP6?-LISTEN:(3128|1080),\S+ UNIX-CONNECT:)"
)


def end_strays(run_folder: Path, terminals: Collection[int]) -> list[str]:
    """End them, and return their command lines. `terminals` are the clients' pids.

    Both clients run each command in a session of its own, and keep their helpers, such as MCP servers, in
    theirs.
    """
    found = _strays(run_folder, terminals)
    psutil.wait_procs([process for process in found if _is_our_command(process)], _OWN_PATIENCE_SECONDS)
    strays = with_children(psutil.wait_procs(found, _PATIENCE_SECONDS)[1])
    ended = []
    for process in strays:
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                ended.append(_shown(process) or f"process {process.pid}")
    end_processes(strays, _PATIENCE_SECONDS)
    return ended


def left_behind(run_folder: Path, clients: Mapping[str, tuple[int, bool]]) -> list[str]:
    """The command lines of what these agents have set to run by itself. It ends nothing.

    Each agent comes with its client's pid, and whether that client holds tasks in the background. Otherwise
    what still hangs from the client is a command that it is waiting for.
    """
    folders = {str(agent_folder(run_folder, name)): client for name, client in clients.items()}
    found: dict[int, psutil.Process] = {}
    for process in _strays(run_folder, [pid for pid, _ in clients.values()]):
        with suppress(psutil.Error, OSError):
            pid, background = folders.get(process.environ().get(TERMINAL_MARKER, ""), (None, False))
            attended = not background and pid in ancestors(process)
            if pid and not attended and os.getsid(process.pid) != pid and not _is_our_command(process):
                found[process.pid] = process
    return [line for line in map(_shown, found.values()) if line and not _PLUMBING.match(line)]


def _shown(process: psutil.Process) -> str:
    return " ".join(command_line(process)).strip()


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
                found.append(process)
    return with_children(found)


def _is_our_command(process: psutil.Process) -> bool:
    return ("-m", "perpetuum") in pairwise(command_line(process)[:5])


def _is_our_tmux(process: psutil.Process) -> bool:
    """The server, or the terminal of an agent that is starting just now."""
    for pid in (process.pid, process.ppid()):
        with suppress(psutil.Error):  # An orphan's parent may be hidden from us, and is then not our server.
            server = psutil.Process(pid)
            if server.name().startswith("tmux") and TERMINAL_MARKER not in server.environ():
                return True
    return False
