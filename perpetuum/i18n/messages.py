"""Putting a finished English message into Chinese, at the moment when a person is shown it.

Errors, problems and causes are made, stored, matched and told to agents in English. `messages.po` holds the
templates that they are made from, with `{0}` for each value, and a text is recognised by those.
"""

import json
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from perpetuum.i18n import CATALOGUE, translate

MESSAGES = Path(__file__).with_name("messages.po")
HOLE = re.compile(r"\{\d+\}")
_NAMED_HOLE = re.compile(r"\{[a-z_]\w*(?::[^}]*)?\}")
_BREAK = re.compile(r"(?<=[.:?\u3002]) +|\s*\n\s*|(?=; )")
_MOST_BREAKS = 16  # Each way to cut a text is tried, so a long one goes line by line.
# A shorter template, such as "in {0}", could be anyone's words, so it fits only a whole text.
_FEWEST_LETTERS = 9
_QUOTES = ("'", '"', "`")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# A time as our messages give it, such as "Sat 02 Jan 23:00 UTC".
_MOMENT = re.compile(
    rf"({'|'.join(_WEEKDAYS)})(?: (\d\d) ({'|'.join(_MONTHS)})(?: at)?)?"
    r"((?: [\d-]{10})? \d\d:\d\d(?: \S+)?)?"
)


class _Template(NamedTuple):
    parts: list[str]  # what stands between the values
    chinese: str
    letters: int


class _Reading(NamedTuple):
    letters: int  # how much of the text was recognised
    text: str


def bare(text: str) -> str:
    """Return it as the catalogue has it. A cause loses and gains its full stop as it is passed on."""
    return text.strip().removesuffix(".")


@lru_cache(maxsize=512)
def in_chinese(text: str) -> str:
    """Return the text with each message of ours in Chinese. Values and unknown text stay as they are."""
    known = [each for each in _templates() if all(part in text for part in each.parts)]
    telling = [each for each in known if each.letters >= _FEWEST_LETTERS]

    @cache
    def read(piece: str, is_whole: bool = False) -> _Reading:
        if moment := _MOMENT.fullmatch(piece):
            return _Reading(0, _moment_in_chinese(*moment.groups("")))
        best = _Reading(0, piece)
        if not any(each.parts[0] in piece and each.parts[-1] in piece for each in known):
            return best
        cuts = [cut for cut in _BREAK.finditer(piece) if cut.start() > 0 and cut.end() < len(piece)]
        if len(cuts) > _MOST_BREAKS:
            cuts = [min(cuts, key=lambda cut: ("\n" not in cut[0], abs(cut.start() - len(piece) // 2)))]
        for cut in cuts:
            left, right = read(piece[: cut.start()]), read(piece[cut.end() :])
            if left.letters + right.letters > best.letters:
                gap = "" if cut[0] == " " and left.text.endswith(("。", "：", "？")) else cut[0]
                best = _Reading(left.letters + right.letters, left.text + gap + right.text)
        for template in known if is_whole else telling:
            if (values := _values(template.parts, bare(piece))) is None or not _fits(template, values):
                continue
            inner = [
                _Reading(0, value) if before.endswith(_QUOTES) else read(value)
                for before, value in zip(template.parts, values, strict=False)
            ]
            if (letters := template.letters + sum(each.letters for each in inner)) > best.letters:
                best = _Reading(letters, _filled(template, [each.text for each in inner], piece))
        return best

    headings = {each.parts[0]: each.chinese for each in known if len(each.parts) == 1}
    return "\n".join(headings.get(line, line) for line in read(text, True).text.split("\n"))


def _moment_in_chinese(weekday: str, day: str, month: str, rest: str) -> str:
    name = translate("zh", "Mon Tue Wed Thu Fri Sat Sun").split()[_WEEKDAYS.index(weekday)]
    return name + (f" {_MONTHS.index(month) + 1:02}-{day}" if day else "") + rest


def _fits(template: _Template, values: list[str]) -> bool:
    """Say whether nothing but a plural's s would be dropped, and a short template spans one sentence."""
    kept = {value for number, value in enumerate(values) if f"{{{number}}}" in template.chinese}
    if {*values} - kept - {"", "s"}:
        return False
    return template.letters >= _FEWEST_LETTERS or not any(re.search(r"\. |\n", value) for value in values)


def _values(parts: list[str], text: str) -> list[str] | None:
    """Return what stands between the parts, or None if the text is not made of them."""
    if len(parts) == 1:
        return [] if text == parts[0] else None
    start, end = len(parts[0]), len(text) - len(parts[-1])
    if start > end or not text.startswith(parts[0]) or not text.endswith(parts[-1]):
        return None
    values = []
    for part in parts[1:-1]:
        if (found := text.find(part, start, end)) < 0:
            return None
        values.append(text[start:found])
        start = found + len(part)
    return [*values, text[start:end]]


def _filled(template: _Template, values: list[str], piece: str) -> str:
    text = HOLE.sub(lambda hole: values[int(hole[0][1:-1])], template.chinese)
    stop = "。" if piece.rstrip().endswith(".") and not text.endswith("。") else ""
    return piece[: len(piece) - len(piece.lstrip())] + text + stop + piece[len(piece.rstrip()) :]


def entries(catalogue: str) -> Iterator[tuple[str, str]]:
    """Yield each template and its Chinese."""
    # Babel's reader adds 40 ms to each command in Chinese, and gettext reads only compiled files.
    quoted = r'((?:".*"\n)+)'
    for entry in re.findall(rf"(?m)^msgid {quoted}msgstr {quoted}", catalogue):
        english, chinese = ("".join(map(json.loads, lines.splitlines())) for lines in entry)
        if english and chinese:
            yield english, chinese


def _marked_sentences() -> Iterator[tuple[str, str]]:
    """Yield those of zh.po as templates, since a hold or a fix is made in English for `--json` as well."""
    for english, chinese in entries(CATALOGUE.read_text("utf-8")):
        if len(_NAMED_HOLE.sub("", english).split()) < 4 or "}{" in english:
            continue
        first, *rest = _NAMED_HOLE.split(english)
        for number, hole in enumerate(_NAMED_HOLE.findall(english)):
            chinese = chinese.replace(hole, f"{{{number}}}")
        numbered = first + "".join(f"{{{number}}}{part}" for number, part in enumerate(rest))
        yield bare(numbered), chinese.strip().removesuffix("。")


@cache
def _templates() -> list[_Template]:
    known = dict(_marked_sentences()) | dict(entries(MESSAGES.read_text("utf-8")))
    return [
        _Template(HOLE.split(english), chinese, sum(map(str.isalpha, english)))
        for english, chinese in known.items()
        if english != chinese  # That marks a command, or words for an agent.
    ]
