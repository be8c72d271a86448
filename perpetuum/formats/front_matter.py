"""A Markdown file's front matter and body, split so that joining them again changes no byte."""

import re
from pathlib import Path
from typing import NamedTuple

from perpetuum.errors import Unreadable

_BOUNDARY = re.compile(r"-{3,}[^\S\n]*$", re.MULTILINE)
_CLOSING = re.compile(rf"\n{_BOUNDARY.pattern}", re.MULTILINE)


class Document(NamedTuple):
    head: str  # starts with as many line ends as precede it, so that errors name the file's line
    rest: str

    @property
    def body(self) -> str:
        return self.rest.rstrip().lstrip("\n")


def split_document(path: Path, text: str) -> Document | None:
    """None if the file has no front matter."""
    if "\0" in text:
        raise Unreadable(path, "it is not UTF-8 text (it holds NUL bytes). Save it as UTF-8.")
    start = text.lstrip()
    opening = _BOUNDARY.match(start)
    if not opening:
        return None
    closing = _CLOSING.search(start, opening.end())
    if not closing:
        raise Unreadable(path, "its front matter is never closed. Put a `---` line after the last key.")
    head, rest = start[opening.end() : closing.start() + 1], start[closing.end() :]
    return Document("\n" * text.count("\n", 0, len(text) - len(start)) + head, rest)


def join_document(head: str, rest: str) -> str:
    keys = head.lstrip("\n")
    return f"---\n{keys}---{rest}"
