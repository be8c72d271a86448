"""A three-way merge of lines, for a hand edit that meets an unfinished change of ours."""

from dataclasses import dataclass
from difflib import SequenceMatcher


@dataclass(frozen=True)
class _Hunk:
    start: int
    end: int
    lines: list[str]

    def overlaps(self, other: "_Hunk") -> bool:
        return self.start < other.end and other.start < self.end


def merge_lines(base: str, theirs: str, ours: str) -> tuple[str, bool]:
    """Both sides' changes, and whether one of ours had to give way. Merging twice changes nothing."""
    lines = _lines(base)
    kept = _hunks(lines, _lines(theirs))
    wanted = [hunk for hunk in _hunks(lines, _lines(ours)) if not _is_among(hunk, kept)]
    fitting = [hunk for hunk in wanted if not any(hunk.overlaps(other) for other in kept)]
    for hunk in reversed(sorted(kept + fitting, key=lambda hunk: (hunk.start, hunk.end))):  # noqa: C413
        lines[hunk.start : hunk.end] = hunk.lines
    return "".join(lines), len(fitting) < len(wanted)


def _lines(text: str) -> list[str]:
    return [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []


def _hunks(base: list[str], edited: list[str]) -> list[_Hunk]:
    hunks = []
    for kind, start, end, first, last in SequenceMatcher(None, base, edited).get_opcodes():
        if kind == "replace" and end - start == last - first:
            # Line by line, so that neighbouring keys of a front matter do not clash.
            hunks += [_Hunk(n, n + 1, [line]) for n, line in enumerate(edited[first:last], start)]
        elif kind != "equal":
            hunks.append(_Hunk(start, end, edited[first:last]))
    return hunks


def _is_among(hunk: _Hunk, others: list[_Hunk]) -> bool:
    return any(
        (other.start, other.end) == (hunk.start, hunk.end)
        and (other.lines[-len(hunk.lines) :] if hunk.start == hunk.end else other.lines) == hunk.lines
        for other in others
    )
