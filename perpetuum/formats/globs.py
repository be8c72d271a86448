"""Matching a file's path against a pattern that a user wrote."""

import re
from fnmatch import fnmatchcase


def matches(name: str, pattern: str) -> bool:
    """Say whether a pattern names a file, or a folder that it lies in. Only `**` passes slashes."""
    parts, reached = name.split("/"), {0}
    for piece in re.sub(r"(?<![^/])\*\*(?=[^/])", "**/*", pattern).split("/"):
        if piece == "**":
            reached = {*range(min(reached), len(parts) + 1)}
        elif piece not in ("", "."):
            reached = {at + 1 for at in reached if at < len(parts) and _fits(parts[at], piece)}
        if not reached:
            return False
    return True


def _fits(part: str, piece: str) -> bool:
    """Brackets count as a class, and as they stand: many a route is called `[id].ts`."""
    return fnmatchcase(part, piece.replace("[^", "[!")) or fnmatchcase(part, piece.replace("[", "[[]"))
