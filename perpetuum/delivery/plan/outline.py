"""A Markdown file as its lines of prose, each knowing where it stands. Code and comments are left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from perpetuum.delivery.plan.fences import Fence, without_inner_fences
from perpetuum.formats.markdown import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

_BOLD = re.compile(r"(`+)(.+?)\1|\*\*|(?<!\w)__(?=\w+[ :：])|(?<=[:：])__|(?<=\w)__(?=[:：])")
_CHECKBOX = re.compile(r"\[([ xX~-])\](?:\\?\*(?=\s))?\s*")  # Kiro stars an optional task


@dataclass(frozen=True)
class Line:
    number: int  # from 1
    text: str  # without list marker, checkbox, bold or backticks
    level: int = 0  # of a heading
    depth: int = 0  # how many lists it is inside
    item: bool = False  # the first line of a list item
    bold: bool = False  # it starts in bold, outside a list: how some write a heading
    ticked: bool = False
    row: bool = False  # of a table, with its cells joined by " | "
    boxed: bool = False  # it starts with a checkbox
    ordinal: str = ""  # its number, if it opens an item of a numbered list
    raw: str = ""  # with its bold and backticks

    def in_code(self, position: int) -> bool:
        """Whether that character of the text stood between backticks."""
        return "`" in self.raw and self._masked[position : position + 1] == "\0"

    @cached_property
    def _masked(self) -> str:
        return _plain(_BOLD.sub(lambda match: re.sub(r"\S", "\0", match[2] or ""), self.raw))


@dataclass(frozen=True)
class Outline:
    source: tuple[str, ...]
    lines: tuple[Line, ...]
    open_fence: int | None  # the line of a code fence that swallows the rest of the file
    fences: tuple[Fence, ...] = ()

    def between(self, first: int, stop: int | None) -> str:
        """The source from one line number up to another, or to the end."""
        return "\n".join(self.source[first - 1 : stop - 1 if stop else None]).strip("\n")


def read_outline(text: str) -> Outline:
    from markdown_it import MarkdownIt

    # A pasted no-break space after `##` looks like a heading, and would not be one.
    text = re.sub("[\u00a0\u2000-\u200a\u202f\u3000]", " ", printable(text)).replace("\u200b", "")
    # Blocks are all that we need, and inline parsing would double the time. With underlined headings off,
    # `Size: M` above a `---` stays the line that it was meant to be.
    parser = MarkdownIt().enable("table").disable(["inline", "text_join", "lheading"])
    source = tuple(text.split("\n"))
    tokens = parser.parse(without_inner_fences(source))
    return Outline(source, tuple(_lines(tokens, source)), _open_fence(tokens), tuple(_fences(tokens, source)))


def _lines(tokens: list["Token"], source: tuple[str, ...]) -> Iterator[Line]:
    depth = 0
    for index, token in enumerate(tokens):
        if token.type in {"list_item_open", "list_item_close"}:
            depth += token.nesting
        if not token.map:
            continue
        first = token.map[0] + 1
        if token.type == "tr_open":
            raw = source[first - 1].strip(" |")
            yield Line(first, _plain(raw), depth=depth, row=True, raw=raw)
        elif token.type == "heading_open":
            raw = tokens[index + 1].content
            yield Line(first, _plain(raw), level=int(token.tag[1]), raw=raw)
        elif token.type == "paragraph_open":
            item = tokens[index - 1] if index and tokens[index - 1].type == "list_item_open" else None
            for offset, raw in enumerate(tokens[index + 1].content.split("\n")):
                number = first + offset
                underlined = number < len(source) and re.fullmatch(r"={3,}|-{3,}", source[number].strip())
                yield _prose(number, raw.strip(), depth, None if offset else item, bool(underlined))


def _prose(number: int, raw: str, depth: int, item: "Token | None", underlined: bool) -> Line:
    box = _CHECKBOX.match(raw)
    words = raw[box.end() :] if box else raw
    return Line(
        number,
        _plain(words),
        depth=depth,
        item=item is not None,
        bold=not depth and (raw.startswith("**") or underlined),
        ticked=bool(box and box[1] in "xX"),
        boxed=bool(box),
        ordinal=item.info if item else "",
        raw=words,
    )


def _plain(raw: str) -> str:
    if "`" in raw or "**" in raw or "__" in raw:
        raw = _BOLD.sub(lambda match: match[2] or "", raw)
    return " ".join(raw.removesuffix("\\").split())


def _fences(tokens: list["Token"], source: tuple[str, ...]) -> Iterator[Fence]:
    for token in tokens:
        if token.type == "fence" and token.map:
            start, stop = token.map
            yield Fence(start + 1, token.info.strip().partition(" ")[0].casefold(), source[start + 1 : stop])


def _open_fence(tokens: list["Token"]) -> int | None:
    last = tokens[-1] if tokens else None
    if not last or last.type != "fence" or not last.map:
        return None
    closed = last.map[1] - last.map[0] == len(re.findall(r".*\n|.+", last.content)) + 2
    return None if closed else last.map[0] + 1
