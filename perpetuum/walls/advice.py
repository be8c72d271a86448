"""From the words of a refusal to the line of team.md that would lift it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import read_tail
from perpetuum.harness.allow import allow_line, check_host
from perpetuum.walls.holes import opens_board, why_closed
from perpetuum.walls.policy import Walls

_PATH = re.compile(r"""(?<![\w/:.~-])(?:~|\$HOME)?/[^\s'"`:,;()<>|\[\]]+""")
_HOST = re.compile(r"""\w://(?:[^/\s@]*@)?([\w.-]+)|access to "([\w.-]+)"|([\w.-]+) is closed to this""")
_WRITING = re.compile(r"read-only|EROFS|\bwrit|cannot (create|touch)", re.IGNORECASE)
_MOST = 5


def closed_things(walls: Walls, text: str, *, hosts: bool = True) -> str:
    """The `allow` line for what the text names and the walls close. Empty if there is nothing."""
    found: dict[str, list[str]] = {"read": [], "write": [], "hosts": [], "env": []}
    for line in text.splitlines():
        for key, path in _paths(walls, line):
            home = Path.home()
            found[key].append(f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path))
    if hosts:
        refused = [host for host in logged_hosts(walls.ground.refused) if host in text.lower()]
        found["hosts"] = unlisted(walls.hosts, [*("".join(each) for each in _HOST.findall(text)), *refused])
    with suppress(Unreadable):
        names = walls.ground.project.home.environment()
        closed = (name for name in names if not walls.passes(name) and name not in walls.variables)
        found["env"] = [name for name in closed if re.search(rf"\b{re.escape(name)}\b", text)]
    entries = {key: list(dict.fromkeys(each))[:_MOST] for key, each in found.items()}
    return allow_line(**entries) if any(entries.values()) else ""


def logged_hosts(log: Path) -> list[str]:
    return list(dict.fromkeys(read_tail(log).decode(errors="replace").lower().split()))


def unlisted(listed: tuple[str, ...], hosts: list[str]) -> list[str]:
    """Those that `allow.hosts` lacks, and could take."""
    found = []
    for text in hosts:
        with suppress(Refused):
            host = check_host(text)
            if not opens_board(host) and not any(fnmatch(host, pattern) for pattern in listed):
                found.append(host)
    return list(dict.fromkeys(found))


def _paths(walls: Walls, line: str) -> Iterator[tuple[str, Path]]:
    writing = _WRITING.search(line) is not None
    for text in _PATH.findall(line):
        path = Path(os.path.normpath(Path(text.replace("$HOME", "~").rstrip(".")).expanduser()))
        path = path.parent if writing and not os.path.lexists(path) else path
        is_open = any(map(path.is_relative_to, walls.write)) if writing else walls.can_read(path)
        is_ours = walls.ground.holds(path) or path.parts[1:2] in (("dev",), ("proc",))
        if not is_open and not is_ours and os.path.lexists(path):
            is_key = path.is_relative_to(Path.home() / ".ssh")
            if not is_key and not why_closed(walls.ground, path, os.environ, writing=writing):
                yield "write" if writing else "read", path
