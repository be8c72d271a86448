"""What workers say in their reports that they have not verified."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from perpetuum.formats.text import clipped
from perpetuum.i18n import typed

_MOST = 5
_DOUBT = re.compile(
    r"(?:(?:\bnot|n['’]t|\bnever|\bunable to|\bno way to|\bcannot)(?: be| been| able to| yet)* "
    rf"(?:verif|test|tr[yi]|check|confirm)|\bun(?:verified|tested))|{typed.UNVERIFIED}",
    re.I,
)
_ITEM = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
_HEADING = re.compile(r"#.*|\*\*[^*]+\*\*|.*[:：]\W*")
_NOTHING = re.compile(rf"(?:^|[:：])\W*(?:none|nothing|n/a|{typed.NONE})?\W*$", re.I)


def doubts_in(reports: Sequence[str]) -> list[str]:
    """Return them, oldest first. Of too many the latest are kept, and a last line counts the rest."""
    found = list(dict.fromkeys(clipped(each, 300) for report in reports for each in _doubts(report)))
    return [*found[-_MOST:], *[f"… (+{len(found) - _MOST})"] * (len(found) > _MOST)]


def is_silent(reports: Sequence[str]) -> bool:
    """Say whether there are reports, and they neither name a doubt nor say that there is none."""
    return bool(reports) and not any(map(_DOUBT.search, reports))


def _doubts(report: str) -> Iterator[str]:
    lines = [line.strip() for line in report.splitlines() if line.strip()]
    while lines:
        line = lines.pop(0)
        if not _DOUBT.search(line):
            continue
        *sentences, last = re.split(r"(?<=[.!?])\s+|(?<=。)(?=.)", _ITEM.sub("", line))
        label = last.strip("#*_:： ")
        below: list[str] = []
        if _DOUBT.search(last) and _HEADING.fullmatch(last):  # What it heads is a list, or one paragraph.
            items = list(takewhile(_ITEM.match, lines))
            below = items or [each for each in lines[:1] if not _HEADING.fullmatch(each)]
            del lines[: len(below)]
        if not below:
            sentences.append(last)
        yield from (
            each.replace("**", "") for each in sentences if _DOUBT.search(each) and not _NOTHING.search(each)
        )
        texts = (_ITEM.sub("", each) for each in below)
        yield from (f"{label}: {text}" for text in texts if not _NOTHING.search(text))
