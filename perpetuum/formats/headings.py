"""The headings of a Markdown text."""

import re
from typing import NamedTuple


class BodyHeading(NamedTuple):
    line: int
    level: int
    title: str


def find_headings(lines: list[str]) -> tuple[list[BodyHeading], str]:
    """The headings outside code fences, and the fence that is still open at the end."""
    headings, fence = [], ""
    for number, line in enumerate(lines):
        if fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
        elif opening := re.match(r" {0,3}(`{3,}+(?!.*`)|~{3,})", line):
            fence = opening[1]
        elif heading := re.match(r" {0,3}(#{1,6})\s(.*)", line):
            headings.append(BodyHeading(number, len(heading[1]), heading[2].strip(" \t#*:：")))
    return headings, fence
