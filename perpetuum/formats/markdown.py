"""Putting anyone's text into our Markdown files so that it stays text."""

import re
from datetime import UTC, datetime

_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)?|\x1b[ -/]*[0-~]"
_CONTROLS = re.compile(rf"{_ESCAPES}|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def quoted(text: str) -> str:
    """A block quote: no line of it can pass for our headings, ids or front matter, or leave a fence open."""
    lines = printable("\n".join(text.splitlines())).strip("\n").rstrip().split("\n")
    return "\n".join(f"> {line}" if line.strip() else ">" for line in lines)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def printable(text: str) -> str:
    """Without the codes that steer a terminal. Tabs and line ends stay."""
    return _CONTROLS.sub("", text)


def without_escapes(text: str) -> str:
    """As `printable`, but a backspace and its kin stay, and so still part two words."""
    return re.sub(_ESCAPES, "", text)


def stamp(now: datetime) -> str:
    return f"{now.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
