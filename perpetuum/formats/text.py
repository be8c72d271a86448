"""Shortening a text, fencing one in, and folding one for a search."""

import re
from collections.abc import Sequence
from unicodedata import normalize

# Curly quotes and dashes become plain ones. Accents and invisible marks go.
_PLAIN = {
    "'": "[\u2018\u2019\u02bc]",
    '"': "[\u201c\u201d]",
    "-": "[\u2010-\u2015]",
    "": "[\xad\u0300-\u036f\u200b]",
}
_BESIDE_CHINESE = r"(?<=[\u3001-\u9fff])\s+|(?<!\s)\s+(?=[\u3001-\u9fff])"


def clipped(text: str, size: int) -> str:
    """At most `size` characters from the start, the last of them an ellipsis if any were left out."""
    return text if len(text) <= size else text[: size - 1].rstrip() + "…"


def abridged(text: str, size: int) -> str:
    """The start and the end of a long text, since output and reports put their result last."""
    if len(text) <= size:
        return text
    start = _from_a_word(text[: size // 2 + 1][::-1])[::-1]
    return f"{start}\n{ending(text, size - size // 2)}"


def ending(text: str, size: int) -> str:
    """Return the text, or if it is longer than `size`, a mark and its last words."""
    return text if len(text) <= size else f"[…]\n{_from_a_word(text[-size - 1 :])}"


def _from_a_word(text: str) -> str:
    """Drop the first character, and the rest of its word. Where no space comes soon, there are no words."""
    return re.sub(r"(?s)\A(\S{0,40}\s|.)", "", text)


def first_few(names: Sequence[str], most: int) -> str:
    """Return them as a list in any language, with a count of those beyond `most`."""
    return ", ".join(names[:most]) + f", … (+{len(names) - most})" * (len(names) > most)


def first_line(text: str, width: int = 160) -> str:
    return clipped(text.strip().partition("\n")[0].strip(), width)


def fenced(text: str) -> str:
    """Another's words, unchanged, in a block that they cannot close."""
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`+", f"{text} `")))
    return f"{fence}\n{text.strip()}\n{fence}"


def folded(text: str) -> str:
    """Return it without what one does not type alike: case, width, accents, and spaces beside Chinese."""
    if text.isascii():
        return text.lower()
    text = normalize("NFKD", text).casefold()
    for plain, others in _PLAIN.items():
        text = re.sub(others, plain, text)
    return re.sub(_BESIDE_CHINESE, "", normalize("NFC", text))
