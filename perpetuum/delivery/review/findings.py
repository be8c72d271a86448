"""Splitting a reviewer's text into findings."""

import re
from itertools import chain, pairwise

import msgspec

from perpetuum.delivery.plan.outline import Line, Outline, read_outline
from perpetuum.delivery.state import Finding
from perpetuum.errors import Refused
from perpetuum.formats.markdown import one_line
from perpetuum.i18n import typed

MOST_FINDINGS = 50
MOST_CHARACTERS = 100_000
_NONE = re.compile(rf"\W*+(?:none|no (?:findings|issues)(?: found)?|n/a|{typed.NONE})?\W*+", re.I)
_LOCATION = re.compile(
    r"(?:\W?(?:critical|major|minor|high|medium|low)\W+)?(?:[\w./-]+:|[\w./-]+\.\w+(?:,? line |, ?))\d", re.I
)
_PRAISE = re.compile(
    rf"\W*+(?:strengths|positives|praise|what(?: is|'s)? good|what works(?: well)?|{typed.PRAISE})\W*+", re.I
)
_RECAP = re.compile(
    rf"\W*+(?:(?:(?:architecture|review) )?summary|overview|overall|verdict|conclusion|{typed.RECAP})\W*+",
    re.I,
)
_PART = re.compile(r"(file|line|location|severity|reason|why|(?:suggested )?fix)\s*[:：]", re.I)
_GRAVE = rf"(?:critical|blocker|{typed.CRITICAL})"
# As a label, and not as a word in a sentence: "the critical section", "(not critical)".
_CRITICAL = re.compile(
    rf"(?:[(（\[|,;:：*_`—–]|\s-|\d|^[\s#>*+-]*)[ \t]*{_GRAVE}[*_`]*[ \t]*"
    r"(?:[)）\]|,;:：.*—–]|-\s|$|[\w./-]+:\d)"
    rf"|severity\W+{_GRAVE}|^\W*{_GRAVE}(?: (?:issues?|findings?)|{typed.ISSUES})",
    re.I | re.M,
)


def read_findings(text: str) -> tuple[Finding, ...]:
    """One per list item, heading or table row, or per entry of a JSON list. Plain prose is one finding."""
    if len(text) > MOST_CHARACTERS:
        raise Refused(f"The findings are longer than {MOST_CHARACTERS} characters. Shorten them.")
    text = _without_asides(_from_json(text)).strip()
    outline = read_outline(text)
    if not (lines := [line for line in outline.lines if not line.level]):
        return (_marked(one_line(text), text),) if not _NONE.fullmatch(text) else ()
    if all(_NONE.fullmatch(line.text) for line in lines):
        return ()
    if not (starts := _starts(outline)):
        return (_marked(one_line(lines[0].text), text),)
    if len(starts) > MOST_FINDINGS:
        raise Refused(
            f"That is {len(starts)} findings. Give the {MOST_FINDINGS} that matter most, or group them."
        )
    stops = [*(line.number for line in starts[1:]), None]
    return tuple(_finding(outline, start, stop) for start, stop in zip(starts, stops, strict=True))


def _without_asides(text: str) -> str:
    """Praise is no finding. Nor is a summary, unless it names a place in the code or is all there is."""
    outline = read_outline(text)
    headings = {line.number: line.text for line in outline.lines if line.level}
    located = {line.number for line in outline.lines if _LOCATION.match(line.text)}
    asides: set[int] = set()
    for start, stop in pairwise([*headings, len(outline.source) + 1]):
        title, section = headings[start], range(start, stop)
        if _PRAISE.fullmatch(title) or (_RECAP.fullmatch(title) and located.isdisjoint(section)):
            asides.update(section)
    if not asides or all(line.level or line.number in asides for line in outline.lines):
        return text
    return "\n".join(line for number, line in enumerate(outline.source, 1) if number not in asides)


def _starts(outline: Outline) -> list[Line]:
    items = [
        line for line in outline.lines if line.item and line.depth == 1 and not _NONE.fullmatch(line.text)
    ]
    parts = [(line, match[1].casefold()) for line in outline.lines if (match := _PART.match(line.text))]
    headings = [line for line in outline.lines if line.level]
    deepest = max((line.level for line in headings), default=0)
    headings = [line for line in headings if line.level == deepest]
    if rows := [line for line in outline.lines if line.row][1:]:
        return [*rows, *items] if items and items[0].number > rows[-1].number else items + rows
    prose = [line for line in outline.lines if not (line.level or line.depth or _PART.match(line.text))]
    located = [line for line in prose if _LOCATION.match(line.text)]
    labels = [label for line, label in parts if line.depth == 0 or (line.item and line.depth == 1)]
    if labels and (not items or _PART.match(items[0].text)):
        # The lines are the parts of findings, not findings: a new one starts where the first label recurs.
        firsts = [line for line, label in parts if label == labels[0]]
        titles = (headings, located, [line for line in prose if line.bold], outline.lines[:1])
        fitting = (each for each in titles if len(each) == len(firsts) and each[0].number <= firsts[0].number)
        return list(next(fitting, firsts))
    if len(headings) > 1 and all(re.search(r"\d", line.text) for line in headings):
        return headings
    if located and items and located[0].number < items[0].number and not _LOCATION.match(items[0].text):
        return located  # the items are their details
    return items or (headings if len(headings) > 1 else located if len(located) > 1 else [])


def _finding(outline: Outline, start: Line, stop: int | None) -> Finding:
    later = (line.number for line in outline.lines if line.level and line.number > start.number)
    if not start.level and (heading := next(later, None)) and heading < (stop or 0):
        stop = heading
    above = [line.text for line in outline.lines if line.level and line.number < start.number]
    sections = [
        line.text for line in outline.lines if 0 < line.level < start.level and line.number < start.number
    ]
    section = (sections if start.level else above)[-1:]
    return _marked(one_line(start.text), outline.between(start.number, stop), *section)


def _marked(title: str, text: str, section: str = "") -> Finding:
    return Finding(title, text, critical=bool(_CRITICAL.search(text) or _CRITICAL.search(section)))


def _from_json(text: str) -> str:
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    if isinstance(value, dict):
        lists = [each for each in value.values() if isinstance(each, list)]
        value = value.get("findings", list(chain(*lists)) if len(lists) == len(value) else None)
    if not isinstance(value, list):
        return text
    lines = (
        "; ".join(f"{key} {part}" for key, part in each.items()) if isinstance(each, dict) else str(each)
        for each in value
    )
    return "\n".join(f"- {' '.join(line.split())}" for line in lines)
