"""The home's `env` file: KEY=VALUE lines that are handed to agents."""

import re
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import read_text, write_atomic

BLANK_ENV = "# KEY=VALUE lines for agents and checks, such as HTTPS_PROXY. Nothing in a value is expanded.\n"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def read_env(path: Path) -> dict[str, str]:
    return {line.key: line.value or "" for line in _lines(path) if line.key}


def extend_env(path: Path, pairs: Mapping[str, str]) -> None:
    """Set these variables, and keep every other line as it is."""
    for name, value in pairs.items():
        if not _NAME.fullmatch(name) or "\0" in value:
            raise Refused(
                f"{name!r} cannot be a variable. Use letters, digits and _, and a value without NUL."
            )
    present = read_env(path)
    changes = {name: value for name, value in pairs.items() if present.get(name) != value}
    text = "".join(
        _replaced(line, _assignment(line.key, changes[line.key]))
        if line.key in changes
        else line.original.string
        for line in _lines(path)
    )
    if text and not text.endswith("\n"):
        text += "\n"
    text += "".join(_assignment(name, value) for name, value in changes.items() if name not in present)
    write_atomic(path, text, mode=0o600)


def _lines(path: Path) -> list[Binding]:
    lines = list(parse_stream(StringIO(read_text(path)))) if path.exists() else []
    for line in lines:
        if line.error or (
            line.key and (line.value is None or "\0" in line.value or not _NAME.fullmatch(line.key))
        ):
            # The line itself may hold a secret, so only its number is told.
            number = line.original.line + _blank_lines(line).count("\n")
            raise Unreadable(path, f"line {number} is not KEY=VALUE. Correct it, or put # before it.")
    return lines


def _blank_lines(line: Binding) -> str:
    return line.original.string.removesuffix(line.original.string.lstrip())


def _replaced(line: Binding, assignment: str) -> str:
    comment = re.search(r"""[ \t]+#[^'"\n]*$""", line.original.string)
    return _blank_lines(line) + assignment.rstrip("\n") + (comment[0] if comment else "") + "\n"


def _assignment(name: str, value: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]*", value):
        return f"{name}={value}\n"
    escaped = value.translate({ord("\\"): r"\\", ord('"'): r"\"", ord("\n"): r"\n", ord("\r"): r"\r"})
    return f'{name}="{escaped}"\n'
