"""Which item a typed text is addressed to, and whether it is an answer at all.

A wrong answer does more harm than a late one. So whatever could be meant in two ways is a doubt, which
closes nothing and is shown to the human.
"""

import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

from perpetuum.harness.desk.items import Doubt
from perpetuum.i18n import headings, typed

ID = r"(?<![A-Za-z0-9])[QEI]-(?:\d{8}-\d{1,9}|[0-9a-f]{6}|\d{2,9})(?![A-Za-z0-9])"
# What formatters and makers of contents add to a heading.
ANCHOR = r"""\{:? ?#[^{}\n]+\}|<(?:a|span) (?:id|name)=[^<>\n]+>(?:</(?:a|span)>)?|\[[¶#🔗]?\]\(#[^()\n]*\)"""
FACTS = re.compile(r"`(?:opened|form): ")

_ID = re.compile(ID, re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:\[x\]|\d{1,3}[.)、]|[#*_`\[(\s+|•【（-]){0,12}"
    rf"(?:(?:re|for|on|about|answer(?: to)?|reply(?: to)?|{typed.REPLY_TO})[:：\s]*)?"
    rf"[*_`\[(]*(?P<ids>{ID}(?:(?:[*_`\s,，、&]|and|{typed.AND}){{1,9}}{ID})*)[*_`\])】）]*+\s*+"
    r"(?:(?P<colon>[-=]>|[:：·—–=|→]|-(?=\s)|$)|(?P<comma>[,，]))?\**\s*",
    re.IGNORECASE,
)
_ID_AND_COLON = re.compile(rf"({ID})[*_`\])】）]*+\s*+[:：]", re.IGNORECASE)
# As in `Q2: no` or `02: no`, or with a slip in the id.
_LIKE_AN_ADDRESS = re.compile(
    r"(?:\[x\]|\W){0,9}(?:[QEＱＥ][-–—\d]*\d[*_`]*\s*[:：]|0\d[:：](?!\d))", re.IGNORECASE
)
_LABEL_WORDS = {label.strip("*:：") for labels in headings.DESK_REPLY.values() for label in labels}
_DECORATION = re.compile(
    rf"(?:{ANCHOR}|[-*_=#>|+\s\0\u200b\ufeff—–─]|\[ ?\]|<[bh]r ?/?>|&nbsp;)*+", re.IGNORECASE
)
_UNDERLINE = re.compile(r" {0,3}(?:={2,}|-{4,})\s*")  # Three dashes are what people type as a rule.
# Keys for vi, nano or Emacs that landed in the text.
_SLIPS = re.compile(
    r"(?:\s|\x1b|\^[\[A-Z]|(?:jk|[iao])?[:：;](?i:wqa?|qa?|wa?|xa?)!?|Z[ZQ]|wq!?|q!|[hjkl]*(?:jjj|kkk)[hjkl]*)++"
)
_SET_ASIDE = re.compile(r"<!--(?s:.*?)(?:-->|\Z)|~~[^~\n]+~~|^[ \t]*[-*+] \[ ?\].*", re.MULTILINE)
_CONFLICT = re.compile(r"(?:<{7}|>{7})(?: |$)")
_HEADING = re.compile(r"#{1,6} ")
_FENCES = ("```", "~~~")


class Verbatim(str):
    """A line of an answer as a command quotes it. Every character of it counts."""

    __slots__ = ()


class Address(NamedTuple):
    ids: list[str]
    plain: bool  # A colon or the like follows, so that the ids are not the start of a sentence.
    rest: str
    apart: bool  # from the rest, by that or by a comma


def ids_in(text: str) -> list[str]:
    return list(dict.fromkeys(found.capitalize() for found in _ID.findall(text)))


def address_of(line: str) -> Address | None:
    """Return the ids that a line starts with, as in `- Q-20270104-01: euros`."""
    if not (found := _ADDRESS.match(line)):
        return None
    plain = found["colon"] is not None
    return Address(ids_in(found["ids"]), plain, line[found.end() :], plain or bool(found["comma"]))


def without_address(line: str, item_id: str) -> str:
    """Return what a line says to this item: `Q-20270104-01: euros` says `euros`."""
    address = address_of(line)
    return address.rest if address and address.apart and address.ids == [item_id] else line


def is_decoration(line: str) -> bool:
    """Whether a line is blank, a rule, an empty bullet or the like."""
    return bool(_DECORATION.fullmatch(line))


def words_of(lines: list[str], item_id: str, title: str = "") -> str:
    """Return what typed lines say to an item, without its id, its pasted title and decoration around them."""

    def counts(line: str) -> bool:
        if isinstance(line, Verbatim):
            return bool(line.strip())
        # An editor may have restyled the label, so that it looks typed.
        return not (
            is_decoration(line) or line.strip("> ") == title or line.strip(" \\*_:：") in _LABEL_WORDS
        )

    said = [line if isinstance(line, Verbatim) else without_address(line, item_id) for line in lines]
    filled = [number for number, line in enumerate(said) if counts(line)]
    return "\n".join(said[filled[0] : filled[-1] + 1]) if filled else ""


def doubt_about(words: str, ids: list[str]) -> Doubt | None:
    """Return why these words cannot be taken as the answer to the items with these ids."""
    lines = _unfenced(words.split("\n"))
    if any(FACTS.search(line) or _CONFLICT.match(line) for line in lines):
        return Doubt.MIXED
    named = [id for line in lines if (to := address_of(line)) and to.plain for id in to.ids]
    named += (found.capitalize() for line in lines for found in _ID_AND_COLON.findall(line))
    mistyped = any(_LIKE_AN_ADDRESS.match(line) and not address_of(line) for line in lines)
    if mistyped or not set(named) <= set(ids):
        return Doubt.ELSEWHERE
    if _HEADING.match(words):
        return Doubt.HEADING
    if _SLIPS.fullmatch(words):
        return Doubt.SLIP
    # Letters, numbers and signs such as € or a thumb, but neither punctuation nor Markdown.
    left = (char for char in _SET_ASIDE.sub("", words) if char not in "`~|=<>+^")
    return None if any(unicodedata.category(char)[0] in "LNS" for char in left) else Doubt.NO_WORDS


def is_underlined(words: str, lines: list[str]) -> bool:
    """Whether the first line of these words is, among the typed lines, a heading of the underlined kind."""
    first = words.partition("\n")[0]
    return any(line == first and _UNDERLINE.fullmatch(below) for line, below in pairwise(lines))


def in_fence(lines: list[str]) -> bool:
    """Whether a line that follows these stands in a code block."""
    return sum(line.lstrip().startswith(_FENCES) for line in lines) % 2 == 1


def _unfenced(lines: list[str]) -> list[str]:
    """Return the lines that stand in no code block."""
    outside, fenced = [], False
    for line in lines:
        if line.lstrip().startswith(_FENCES):
            fenced = not fenced
        elif not fenced:
            outside.append(line)
    return outside
