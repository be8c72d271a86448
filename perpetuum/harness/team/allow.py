"""`allow` in team.md: what `permissions: confined` opens beyond the project itself."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from perpetuum.errors import Refused
from perpetuum.formats.declared import Setting

_HOST = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)+|localhost")
_PROXY_PORTS = (1080, 3128)  # The sandbox runtime's proxy listens on these, inside.


def allow_line(*, gpu: bool = False, **entries: Iterable[str]) -> str:
    """The line of team.md that allows these."""

    def spelled(entry: str) -> str:
        return entry if re.fullmatch(r"[\w/~][\w./~-]*", entry) else json.dumps(entry, ensure_ascii=False)

    lists = {key: ", ".join(map(spelled, dict.fromkeys(each))) for key, each in entries.items()}
    parts = [f"{key}: [{text}]" for key, text in lists.items() if text] + ["gpu: true"] * gpu
    return "allow: {" + ", ".join(parts) + "}"


def check_host(text: str) -> str:
    if _HOST.fullmatch(host := text.lower().rstrip(".")):
        return host
    bare = re.sub(r"^\w+://([^/@]*@)?|[:/].*", "", host)
    advice = f"Write just {bare}, which opens all its ports." if _HOST.fullmatch(bare) else ""
    raise Refused(f"{text!r} is no host. {advice or 'Write one such as example.org or *.example.org.'}")


def check_port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1024 <= int(text) <= 65535:
        raise Refused(f"{text!r} is no port that can be opened. Write a number from 1024 to 65535, as 5432.")
    if int(text) in _PROXY_PORTS:
        raise Refused(f"The sandbox itself uses port {text}. Serve on another.")
    return int(text)


def _path(text: str) -> str:
    path = re.sub(r"^\$HOME\b|^\$\{HOME\}", "~", text)
    path = re.sub(r"/\*{0,2}$", "", path) or "/"
    if not re.match(r"/|~(/|$)", path) or re.search(r"[*?\0\n]", path):
        raise Refused(f"{text!r} must be a file or folder by its full path, or from ~, with no wildcard.")
    return path


def _name(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):
        name = text.partition("=")[0][:40]
        raise Refused(f"{name!r} must be just a variable's name. Its value belongs in the home's env file.")
    return text


def _macos(text: str) -> str:
    if text.lower() not in ("trustd", "pty"):
        raise Refused(f"{text!r} is nothing that can be opened on macOS. Write trustd or pty.")
    return text.lower()


@dataclass(frozen=True)
class Allow:
    read: Annotated[tuple[str, ...], Setting(_path)] = ()  # full paths, or from `~`
    write: Annotated[tuple[str, ...], Setting(_path)] = ()
    hosts: Annotated[tuple[str, ...], Setting(check_host)] = ()
    env: Annotated[tuple[str, ...], Setting(_name)] = ()  # names from the home's env file
    ports: Annotated[tuple[int, ...], Setting(check_port)] = ()  # of this machine's loopback
    gpu: bool = False
    macos: Annotated[tuple[str, ...], Setting(_macos)] = ()  # services that only its sandbox closes
    warnings: tuple[str, ...] = ()
