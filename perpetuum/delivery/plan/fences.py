"""Code fences as their author meant them: a `markdown` fence may hold fences of its own length."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})\s*(\S*)")
_MARKDOWN = {"markdown", "md", "mdx"}
_MOST_INNER = 200  # fence lines, so that a file of nothing else is still read quickly


@dataclass(frozen=True)
class Fence:
    number: int  # the line that opens it
    language: str
    lines: tuple[str, ...]

    @property
    def holds_fence(self) -> bool:
        return any(match[2] for line in self.lines if (match := _FENCE.match(line)))

    @property
    def may_nest(self) -> bool:
        return self.language in _MARKDOWN or self.holds_fence


@dataclass(frozen=True)
class _Mark:
    index: int
    ticks: str
    language: str


def without_inner_fences(source: Sequence[str]) -> str:
    """The text, with the lines blanked at which CommonMark would close a `markdown` fence too early."""
    matches = ((index, _FENCE.match(line)) for index, line in enumerate(source))
    marks = [_Mark(index, match[1], match[2].casefold()) for index, match in matches if match]
    lines, start = list(source), 0
    while start < len(marks):
        if end := marks[start].language in _MARKDOWN and _nested_end(marks, start):
            for mark in marks[start + 1 : end]:
                lines[mark.index] = ""
        start = (end or _plain_end(marks, start)) + 1
    return "\n".join(lines)


def _nested_end(marks: Sequence[_Mark], start: int) -> int | None:
    """An inner fence that names a language opens, and a bare one closes. None if they do not pair up."""
    depth = 1
    for position, mark in enumerate(marks[start + 1 : start + _MOST_INNER], start + 1):
        if mark.ticks.startswith(marks[start].ticks):
            depth += 1 if mark.language else -1
            if not depth:
                return position
    return None


def _plain_end(marks: Sequence[_Mark], start: int) -> int:
    later = range(start + 1, len(marks))
    closers = (
        at for at in later if marks[at].ticks.startswith(marks[start].ticks) and not marks[at].language
    )
    return next(closers, len(marks))
