"""A Markdown file as its lines of prose, each knowing where it stands. Code and comments are left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from perpetuum.formats.markdown import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

_BOLD = re.compile(r"(`+)(.+?)\1|\*\*|(?<!\w)__(?=\w+[ :：])|(?<=[:：])__|(?<=\w)__(?=[:：])")
_CHECKBOX = re.compile(r"\[([ xX~-])\]\s*")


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


@dataclass(frozen=True)
class Outline:
    source: tuple[str, ...]
    lines: tuple[Line, ...]
    open_fence: int | None  # the line of a code fence that swallows the rest of the file

    def between(self, first: int, stop: int | None) -> str:
        """The source from one line number up to another, or to the end."""
        return "\n".join(self.source[first - 1 : stop - 1 if stop else None]).strip("\n")


def read_outline(text: str) -> Outline:
    from markdown_it import MarkdownIt

    # A pasted no-break space after `##` looks like a heading, and would not be one.
    text = re.sub("[\u00a0\u2000-\u200a\u202f\u3000]", " ", printable(text)).replace("\u200b", "")
    # Blocks are all that we need, and inline parsing would double the time. With underlined headings off,
    # `Size: M` above a `---` stays the line that it was meant to be.
    tokens = MarkdownIt().enable("table").disable(["inline", "text_join", "lheading"]).parse(text)
    source = tuple(text.split("\n"))
    return Outline(source, tuple(_lines(tokens, source)), _open_fence(tokens))


def _lines(tokens: list["Token"], source: tuple[str, ...]) -> Iterator[Line]:
    depth = 0
    for index, token in enumerate(tokens):
        if token.type in {"list_item_open", "list_item_close"}:
            depth += token.nesting
        if not token.map:
            continue
        first = token.map[0] + 1
        if token.type == "tr_open":
            yield Line(first, _plain(source[first - 1].strip(" |")), depth=depth, row=True)
        elif token.type == "heading_open":
            yield Line(first, _plain(tokens[index + 1].content), level=int(token.tag[1]))
        elif token.type == "paragraph_open":
            opens_item = index > 0 and tokens[index - 1].type == "list_item_open"
            for offset, raw in enumerate(tokens[index + 1].content.split("\n")):
                number = first + offset
                underlined = number < len(source) and re.fullmatch(r"={3,}|-{3,}", source[number].strip())
                yield _prose(number, raw.strip(), depth, opens_item and not offset, bool(underlined))


def _prose(number: int, raw: str, depth: int, item: bool, underlined: bool) -> Line:
    box = _CHECKBOX.match(raw)
    return Line(
        number,
        _plain(raw[box.end() :] if box else raw),
        depth=depth,
        item=item,
        bold=not depth and (raw.startswith("**") or underlined),
        ticked=bool(box and box[1] in "xX"),
    )


def _plain(raw: str) -> str:
    if "`" in raw or "**" in raw or "__" in raw:
        raw = _BOLD.sub(lambda match: match[2] or "", raw)
    return " ".join(raw.removesuffix("\\").split())


def _open_fence(tokens: list["Token"]) -> int | None:
    if not tokens or (last := tokens[-1]).type != "fence" or not last.map:
        return None
    closed = last.map[1] - last.map[0] == len(re.findall(r".*\n|.+", last.content)) + 2
    return None if closed else last.map[0] + 1
