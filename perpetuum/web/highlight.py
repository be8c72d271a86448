"""A file's changed lines as HTML, in the colours of its language. Their content stays text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING

from markupsafe import Markup

from perpetuum.git.diffs import DiffLine

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# Some lexers take far more than twice as long for twice the text.
MOST_COLOURED = 200_000
_LONGEST_COLOURED_LINE = 400
_CLASSES = {"+": "plus", "-": "minus", " ": "same", "@": "hunk"}
_COLOURS = {
    "c": ("Comment",),
    "k": ("Keyword", "Operator.Word"),
    "s": ("Literal.String",),
    "m": ("Literal.Number",),
    "f": (
        *("Name.Function", "Name.Class", "Name.Tag", "Name.Builtin", "Name.Decorator", "Name.Attribute"),
        *("Generic.Heading", "Generic.Subheading"),
    ),
}
# These would hide from a reviewer, or turn the text around.
_UNSEEN = re.compile("[\x00-\x08\x0a-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")


def visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def lines_html(
    name: str, lines: Sequence[DiffLine], *, coloured: bool, after: Mapping[int, Markup] = {}
) -> Markup:
    """`after` is what follows a line, by its place. What is at -1 comes before all."""
    texts = [visible(line.text) for line in lines]
    codes = [escape(text, quote=False) for text in texts]
    if coloured and sum(map(len, texts)) <= MOST_COLOURED and (lexer := _lexer(name.rpartition("/")[2])):
        for side in _sides(lines):
            side = [number for number in side if len(texts[number]) <= _LONGEST_COLOURED_LINE]
            for number, code in zip(side, _coloured(lexer, [texts[number] for number in side]), strict=False):
                codes[number] = code
    return after.get(-1, Markup()) + Markup(
        "".join(
            f'<div class="{_CLASSES.get(line.sign, "hunk")}" data-n="{line.number or ""}">{code}</div>'
            f"{after.get(place, '')}"
            for place, (line, code) in enumerate(zip(lines, codes, strict=True))
        )
    )


def _sides(lines: Sequence[DiffLine]) -> Iterator[list[int]]:
    """Each hunk as it was and as it is, since a mixture is in no language."""
    for is_heading, group in groupby(range(len(lines)), lambda number: lines[number].sign == "@"):
        hunk = [] if is_heading else list(group)
        for sign in "-+":
            if any(lines[number].sign == sign for number in hunk):
                yield [number for number in hunk if lines[number].sign in (sign, " ")]


def _coloured(lexer: "Lexer", texts: list[str]) -> list[str]:
    codes = [""]
    tokens = lexer.get_tokens("\n".join(texts) + "\n")
    plain = []
    for colour, run in groupby(tokens, lambda token: _colour(token[0])):
        whole = "".join(text for _, text in run)
        plain.append(whole)
        for number, part in enumerate(escape(whole, quote=False).split("\n")):
            codes += [""] * bool(number)
            codes[-1] += f'<i class="{colour}">{part}</i>' if colour and part else part
    # A lexer may drop what it does not understand, and a reviewer must see every character.
    return codes if "".join(plain) == "\n".join(texts) + "\n" else []


@cache
def _colour(kind: object) -> str:
    name = str(kind).removeprefix("Token.")
    return next((colour for colour, prefixes in _COLOURS.items() if name.startswith(prefixes)), "")


@lru_cache(maxsize=256)
def _lexer(name: str) -> "Lexer | None":
    """Not Pygments' own search, which looks through every installed package for plugins each time."""
    # Imported here, to keep a board that never does this within its bound on memory.
    from pygments.lexers import find_lexer_class, get_all_lexers

    suffix = name[-1:]
    titles = [
        title
        for title, _, patterns, _ in get_all_lexers(plugins=False)
        if any(each[-1] in (suffix, "*", "]") and _matches(name, each) for each in patterns)
    ]
    kinds = [kind for title in titles if (kind := find_lexer_class(title))]
    return max(kinds, key=lambda kind: kind.priority)(stripnl=False) if kinds else None


def _matches(name: str, pattern: str) -> bool:
    """Match as `fnmatchcase` does, without compiling each of Pygments' many patterns."""
    if set(pattern[1:]) & set("*["):
        return fnmatchcase(name, pattern)
    return name == pattern or (pattern[0] == "*" and name.endswith(pattern[1:]))
