"""The files that start one agent: tmux refuses a long command line, and would show secrets in one."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from perpetuum.agents.clients.protocol import Environment
from perpetuum.files import write_atomic
from perpetuum.formats.markdown import printable

# Linux refuses one argument of 128 KiB.
LONGEST_TEXT = 100_000


def as_text(text: str, overflow: Path) -> str:
    """Text that no terminal takes for keys. One that is too long goes into a file, which it then names."""
    text = printable(re.sub(r"\r\n?", "\n", text)).encode(errors="ignore").decode()  # less lone surrogates
    if len(text.encode()) <= LONGEST_TEXT:
        return text
    write_atomic(overflow, text)
    start = text[:2000]
    return f"{start}\n\n[That is only the start. Read all of it in {overflow} before you do anything else.]"


def start_prompt(text: str, overflow: Path) -> str:
    text = as_text(text, overflow)
    # A client would run `!text` in a shell, and take `/text` or a lone word for one of its commands.
    is_command = text.lstrip().startswith(("!", "/")) or len(text.split()) < 2
    return f"Your task:\n{text}" if is_command else text


def without_mentions(text: str, folder: Path) -> str:
    """A client attaches the file that `@path` names, and asks no hook first."""

    def broken(found: re.Match[str]) -> str:
        name = (found[1] or found[2]).partition("#")[0]
        is_path = name.startswith(("/", "~", ".")) or "/" in name
        names = {name, re.sub(r"\W+$", "", name)}
        is_path = is_path or any(os.path.lexists(folder / each) for each in names)
        return f"@ {found[0][1:]}" if is_path else found[0]

    return re.sub(r'(?<![A-Za-z0-9_`\'"(/])@(?:"([^"\n]+)"|(\S+))', broken, text)


def write_shim(folder: Path) -> None:
    """Our own bin folder will not do for PATH: its `python` would hide the project's."""
    path = folder / "perpetuum"
    if not path.exists():
        # -P, or a yaml.py in the agent's working folder would be imported.
        write_atomic(
            path, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m perpetuum "$@"\n', mode=0o755
        )


def write_launcher(
    path: Path, folder: Path, command: Sequence[str], environment: Environment, stdin: str = ""
) -> list[str]:
    """Write a script that removes itself, since it holds the env file's secrets, and becomes the client."""
    if stdin:
        write_atomic(path.with_suffix(".in"), stdin, mode=0o600)
    exports = [
        f"export {name}={shlex.quote(value)}"
        for name, value in environment.items()
        if name.isascii() and name.isidentifier()
    ]
    lines = [
        *(['exec <"${0%.*}.in"'] if stdin else []),
        'command -p rm -f -- "$0" "${0%.*}.in"',
        "unset DBUS_SESSION_BUS_ADDRESS",
        f"cd {shlex.quote(str(folder))} || exit",
        *exports,
        f"exec {shlex.join(command)}",
    ]
    write_atomic(path, "\n".join(lines) + "\n", mode=0o600)
    return ["/bin/sh", str(path)]
