"""Settings that would let the sandbox start, and make it worthless."""

import os
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from perpetuum.client_names import SETTINGS_VARIABLES
from perpetuum.errors import Unreadable
from perpetuum.harness.team.allow import Allow
from perpetuum.problem import Problem
from perpetuum.sandbox.building import allowed_paths, client_folders, private_paths
from perpetuum.sandbox.dirs import ProjectDirs

_OURS = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1])
_BOARD = ("localhost", "127.0.0.1", "0.0.0.0")
# The user's own programs run what these hold.
_STARTUP = (
    ".bashrc",
    ".zshrc",
    ".profile",
    ".gitconfig",
    ".config/systemd",
    ".config/git",
    ".local/share/perpetuum",
)
_NEVER_PASSED = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "TMUX", *SETTINGS_VARIABLES)


def unsafe_settings(dirs: ProjectDirs, allow: Allow, environment: Mapping[str, str]) -> Iterator[Problem]:
    team, project = dirs.project.team_path, dirs.project
    private = (*private_paths(dirs, environment), *map(Path.resolve, _OURS))
    if held := next((path for path in private if path.is_relative_to(dirs.checkout)), None):
        why = f"it holds {held}, which agents must not touch"
        fix = f"Give the project a folder of its own, or set `permissions: guarded` in {team}."
        yield Problem(f"{dirs.checkout} cannot be confined: {why}.", fix)
    for link in (each for each in (project.folder, *project.folder.parents[:-2]) if each.is_symlink()):
        fix = f"Set PERPETUUM_HOME to {project.home.path.resolve()}, and run `perpetuum install-units`."
        yield Problem(
            f"The Harness lies behind the link {link}, which cannot be seen from inside the sandbox.", fix
        )
    for key, entries in (("read", allow.read), ("write", allow.write)):
        for entry, path in zip(entries, allowed_paths(entries), strict=True):
            why = why_closed(dirs, path, environment, writing=key == "write")
            if dirs.holds(path) and not any(map(path.resolve().is_relative_to, dirs.places)):
                why = "it is a link in the project, which an agent could point anywhere"
            if why:
                fix = f"In {team}, name only the file or folder that the work needs, where it really is."
                yield Problem(f"`allow.{key}` has {entry}, which is unsafe: {why}.", fix)
    board, board_port = "", None
    with suppress(Unreadable):
        settings = project.home.settings()
        board, board_port = settings.service.host, settings.service.port
    if board_port in allow.ports:
        yield Problem(f"`allow.ports` has {board_port}, which is the board's.", f"Take it out of {team}.")
    for host in (host for host in allow.hosts if opens_board(host) or host == board):
        fix = f"Take it out of {team}. A check's own server needs no entry. Name another's in `allow.ports`."
        yield Problem(f"`allow.hosts` has {host}, which would open the board and all else on loopback.", fix)
    for name in (name for name in allow.env if name in _NEVER_PASSED):
        yield Problem(f"`allow.env` has {name}, which leads to what stays closed.", f"Take it out of {team}.")


def opens_board(host: str) -> bool:
    with suppress(OSError):  # 127.1 is 127.0.0.1
        host = socket.inet_ntoa(socket.inet_aton(host))
    return host in _BOARD or host.endswith(".localhost")


def why_closed(dirs: ProjectDirs, path: Path, environment: Mapping[str, str], *, writing: bool) -> str:
    """Why `allow` may not name that path. Empty if it may."""
    real, home = path.resolve(), dirs.project.home.path.resolve()
    if held := next((each for each in private_paths(dirs, environment) if each.is_relative_to(real)), None):
        return "it holds your keys, logins or sockets" + ("" if held == real else f", in {held}")
    if real.is_relative_to(home) and not dirs.holds(real):
        return "it is among perpetuum's own files"
    if real.is_socket() or real.is_relative_to("/run/user"):
        return "a socket leads to a program outside"
    if not writing:
        return ""
    programs = [Path(each) for each in dirs.safe_path(environment.get("PATH", "")).split(os.pathsep) if each]
    trusted = [
        *_OURS,
        *programs,
        *client_folders(environment),
        *(Path.home() / name for name in (*_STARTUP, ".ssh")),
    ]
    for each in map(Path.resolve, trusted):
        if each.is_relative_to(real) or real.is_relative_to(each):
            return f"what {each} holds is run or obeyed outside the sandbox"
    return ""
