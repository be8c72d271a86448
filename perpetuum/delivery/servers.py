"""Servers that run a task's unmerged code, and could answer a check in place of the commit that it tests.

Workers go on beside a merge, and may be a client's own subagents, which carry no mark of ours. So a server is
known by the folder in which it runs, and another task's is left alone unless the project names its port.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from perpetuum.agents.environment import RUN_MARKER
from perpetuum.agents.processes import ancestors, command_line, end_processes, with_children
from perpetuum.errors import Refused
from perpetuum.formats.text import first_line
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import FOLDER
from perpetuum.secrecy.known import secrets_here

_PATIENCE_SECONDS = 2


@dataclass(frozen=True)
class LeftServer:
    process: psutil.Process
    folder: Path
    ports: tuple[int, ...]
    command: str
    attended: bool  # it has a terminal, so it is a person's or a client's own. Agents' commands have none
    marked: bool  # an agent of this very run started it

    def __str__(self) -> str:
        return f"`{self.command}` (pid {self.process.pid}, port {self.ports[0]}, in {self.folder})"


def end_servers(
    root: Repository, own: Path | None, revision: str, commands: Sequence[str]
) -> list[LeftServer]:
    """End what workers left listening: all in the worktree `own`, and elsewhere on a port that is named."""
    ended = []
    for server in _servers(root):
        if not (server.folder.is_relative_to(root / FOLDER) or (server.marked and not server.attended)):
            continue
        finished = own is not None and server.folder.is_relative_to(own) and not server.attended
        if not (finished or _is_named(server, root, revision, commands)):
            continue
        if server.attended:
            raise Refused(
                f"{server} could answer the checks in place of the merged work. It runs in somebody's "
                "terminal, so it was left alone. Stop it there, and try again."
            )
        end_processes(with_children([server.process]), _PATIENCE_SECONDS)
        ended.append(server)
    return ended


def users_servers(root: Repository, revision: str, commands: Sequence[str]) -> list[LeftServer]:
    """Those in the main checkout, on a port that is named. They may be the user's, so they stay."""
    outside = (server for server in _servers(root) if not server.folder.is_relative_to(root / FOLDER))
    return [server for server in outside if _is_named(server, root, revision, commands)]


def _servers(root: Repository) -> Iterator[LeftServer]:
    spared = {os.getpid(), *ancestors(psutil.Process())}
    run = os.environ.get(RUN_MARKER)
    for pid in set(psutil.pids()) - spared:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            folder = Path(process.cwd())
            if not folder.is_relative_to(root.path):
                continue
            listening = (each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
            if ports := tuple(each.laddr.port for each in listening):
                marked = bool(run) and process.environ().get(RUN_MARKER) == run
                command = first_line(secrets_here().mask(" ".join(command_line(process))), 80)
                yield LeftServer(process, folder, ports, command, bool(process.terminal()), marked)


def _is_named(server: LeftServer, root: Repository, revision: str, commands: Sequence[str]) -> bool:
    """A check can reach only a port that it knows. One that a test drew at random is written nowhere."""
    patterns = [word for port in server.ports for word in ("-e", str(port))]
    return any(str(port) in command for port in server.ports for command in commands) or (
        root.query("grep", "--quiet", "-IwF", *patterns, revision, "--") is not None
    )
