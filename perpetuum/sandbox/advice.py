"""From the words of a refusal to the line of team.md that would lift it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import psutil

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import read_tail
from perpetuum.harness.team.allow import allow_line, check_host, check_port
from perpetuum.sandbox.policy import GPU_DEVICES, Policy
from perpetuum.sandbox.unsafe_settings import opens_board, why_closed

_PATH = re.compile(r"""(?<![\w/:.~-])(?:~|\$HOME)?/[^\s'"`:,;()<>|\[\]]+""")
_HOST = re.compile(r"""\w://(?:[^/\s@]*@)?([\w.-]+)|access to "([\w.-]+)"|([\w.-]+) is closed to this""")
_WRITING = re.compile(r"read-only|EROFS|\bwrit|cannot (create|touch)", re.IGNORECASE)
_NO_ANSWER = re.compile(r"refused|(failed|unable|could ?n.t|cannot|can't)( to)? connect", re.IGNORECASE)
# As in `localhost:5432`, `"127.0.0.1", port 5432` and `('::1', 5432)`.
_PORT = re.compile(r"""(?:localhost|127\.0\.0\.1|::1)[]"')]*(?::|,? port[ =]|, )(\d+)""")
_NO_GPU = re.compile(
    r"no (CUDA GPUs|NVIDIA driver|CUDA-capable device|HIP GPUs)|communicate with the NVIDIA driver"
    r"|CUDA_ERROR_NO_DEVICE|/dev/(nvidia|kfd)",
    re.IGNORECASE,
)
_MOST = 5


def closed_things(policy: Policy, text: str, *, hosts: bool = True) -> str:
    """The `allow` line for what the text names and the sandbox closes. Empty if there is nothing."""
    found: dict[str, list[str]] = {"read": [], "write": [], "hosts": [], "env": []}
    for line in text.splitlines():
        for key, path in _paths(policy, line):
            home = Path.home()
            found[key].append(f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path))
    if hosts:
        refused = [host for host in logged_hosts(policy.dirs.refused) if host in text.lower()]
        found["hosts"] = unlisted(policy.hosts, [*("".join(each) for each in _HOST.findall(text)), *refused])
    with suppress(Unreadable):
        names = policy.dirs.project.home.environment()
        closed = (name for name in names if not policy.passes(name) and name not in policy.variables)
        found["env"] = [name for name in closed if re.search(rf"\b{re.escape(name)}\b", text)]
    found["ports"] = _ports(policy, text)
    entries = {key: list(dict.fromkeys(each))[:_MOST] for key, each in found.items()}
    gpu = not policy.gpu and _NO_GPU.search(text) is not None
    return allow_line(gpu=gpu, **entries) if gpu or any(entries.values()) else ""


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


def is_served(port: int) -> bool:
    """Whether a server of this machine listens there. True where the system does not say."""
    with suppress(psutil.Error):
        listening = (each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
        return any(each.laddr and each.laddr[1] == port for each in listening)
    return True


def has_gpu() -> bool:
    return any(any(Path("/").glob(pattern.lstrip("/"))) for pattern in GPU_DEVICES)


def _ports(policy: Policy, text: str) -> list[str]:
    """Those that did not answer inside, and on which this machine has a server."""
    named = []
    for port in _PORT.findall(text) if _NO_ANSWER.search(text) else ():
        with suppress(Refused, Unreadable):
            if check_port(port) not in (*policy.ports, policy.dirs.project.home.settings().service.port):
                named.append(port)
    return [port for port in named if is_served(int(port))]


def _paths(policy: Policy, line: str) -> Iterator[tuple[str, Path]]:
    writing = _WRITING.search(line) is not None
    for text in _PATH.findall(line):
        path = Path(os.path.normpath(Path(text.replace("$HOME", "~").rstrip(".")).expanduser()))
        path = path.parent if writing and not os.path.lexists(path) else path
        is_open = any(map(path.is_relative_to, policy.write)) if writing else policy.can_read(path)
        is_ours = policy.dirs.holds(path) or path.parts[1:2] in (("dev",), ("proc",))
        if not is_open and not is_ours and os.path.lexists(path):
            is_key = path.is_relative_to(Path.home() / ".ssh")
            if not is_key and not why_closed(policy.dirs, path, os.environ, writing=writing):
                yield "write" if writing else "read", path
