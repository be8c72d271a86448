"""Three-way merges, for two changes that were made to one text or list without knowing of each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher


@dataclass(frozen=True)
class _Hunk:
    start: int
    end: int
    lines: list[str]


@dataclass(frozen=True)
class Clash:
    """A stretch that the two sides changed in different ways."""

    theirs: str
    ours: str


def merge_text(base: str, theirs: str, ours: str) -> list[str | Clash]:
    """The text with both sides' changes, in stretches that end in a line end. No word of either is lost."""
    lines = _lines(base)
    pieces: list[str | Clash] = []
    done = 0
    for their_hunks, our_hunks in _groups(_hunks(lines, _lines(theirs)), _hunks(lines, _lines(ours))):
        start = min(hunk.start for hunk in their_hunks + our_hunks)
        end = max(hunk.end for hunk in their_hunks + our_hunks)
        their_text, our_text = (_applied(lines, side, start, end) for side in (their_hunks, our_hunks))
        pieces.append("".join(lines[done:start]))
        if not our_hunks or not their_hunks or our_text == their_text:
            pieces.append(our_text if our_hunks else their_text)
        else:
            pieces.append(_both_added(their_text, our_text) if start == end else Clash(their_text, our_text))
        done = end
    return [*pieces, "".join(lines[done:])]


def merge_list(base: Sequence[str], theirs: Sequence[str], ours: Sequence[str]) -> list[str] | None:
    """What either side added, without what either removed. None if each put its own in one item's place."""
    their_new, our_new = ({*side} - {*base} for side in (theirs, ours))
    if {*base} - {*theirs} - {*ours} and their_new - our_new and our_new - their_new:
        return None
    kept = [item for item in ours if item in theirs or item in our_new]
    return list(dict.fromkeys(kept + [item for item in theirs if item in their_new]))


def merge_lines(base: str, theirs: str, ours: str) -> tuple[str, bool]:
    """Both sides' changes, and whether one of ours had to give way. A second merge may double lines."""
    # The sides are swapped, so that where both added lines, theirs stay next to what they were typed under.
    pieces = merge_text(base, theirs=ours, ours=theirs)
    text = "".join(piece.ours if isinstance(piece, Clash) else piece for piece in pieces)
    return text, any(isinstance(piece, Clash) for piece in pieces)


def _groups(theirs: list[_Hunk], ours: list[_Hunk]) -> Iterator[tuple[list[_Hunk], list[_Hunk]]]:
    """Each side's hunks, for each stretch in which they overlap or add at one place."""
    sided = [(hunk, side) for side, hunks in enumerate((theirs, ours)) for hunk in hunks]
    group: tuple[list[_Hunk], list[_Hunk]] = ([], [])
    start = end = -1
    for hunk, side in sorted(sided, key=lambda each: (each[0].start, each[0].end)):
        if hunk.start >= end and (hunk.start, hunk.end) != (start, end):
            if any(group):
                yield group
            group, start = ([], []), hunk.start
        group[side].append(hunk)
        end = max(end, hunk.end)
    if any(group):
        yield group


def _applied(lines: list[str], hunks: list[_Hunk], start: int, end: int) -> str:
    stretch = lines[start:end]
    for hunk in reversed(hunks):
        stretch[hunk.start - start : hunk.end - start] = hunk.lines
    return "".join(stretch)


def _both_added(theirs: str, ours: str) -> str:
    """What opens a section goes last, or the other side's lines would end up under its heading."""
    shorter, longer = sorted((theirs, ours), key=len)
    if f"\n{shorter}" in f"\n{longer}":
        return longer
    return "".join(sorted((ours, theirs), key=lambda text: "\n#" in f"\n{text}"))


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
