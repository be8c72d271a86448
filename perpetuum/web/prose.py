"""People's and agents' text as HTML, in which it can never be more than text."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from perpetuum.formats.markdown import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_SCRIPTS = {
    "ja": re.compile("[\u3041-\u30fa]"),
    "ko": re.compile("[\uac00-\ud7af]"),
    "zh": re.compile("[\u3400-\u9fff]"),
}
_WIDE = re.compile("[\u3000-\u9fff\uff00-\uffef]")
_SAFE_LINK = re.compile("https?://|mailto:", re.IGNORECASE)
_MARKS = re.compile(r"\]\([^()\s]*\)|[*_`~\[\]\\]")
_WRAPPED = re.compile(r"(?<=[^\x00-\x7f])[ \t]*\n[ \t>]*|\n[ \t>]*(?=[^\x00-\x7f])")
_NOT_ASCII = re.compile(r"([^\x00-\x7f]+)")
# Parsing costs seconds and tens of megabytes for each megabyte, so a longer text is shown as it is.
MARKDOWN_LIMIT = 100_000


def lang(text: str) -> Markup:
    """The attribute that makes a browser pick the right glyphs and line breaks for this text."""
    if not text.isascii():
        for language, script in _SCRIPTS.items():
            if script.search(text):
                return Markup(' lang="{}"').format(language)
    return Markup()


def searchable(text: str) -> str:
    """For a search: without the marks of Markdown, and with Chinese that wraps in the file joined again."""
    return _WRAPPED.sub("", _MARKS.sub("", text))


def terminal(text: str) -> str:
    """A screen or a check's output, without colour codes."""
    return printable(text).replace("\r", "").rstrip()


def with_code(message: str) -> Markup:
    """One of our own messages, with its `commands` set as code."""
    return Markup(re.sub("`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


@lru_cache(maxsize=32)
def markdown(text: str, lines: bool = False) -> Markup:
    """With `lines`, and in a quotation, each line end is kept: agents paste a command's output there."""
    if len(text) > MARKDOWN_LIMIT:
        html = Markup('<pre class="plain">{}</pre>').format(text)
    else:
        html = Markup(_parser().render(text, {"lines": lines}))
    return Markup('<div class="prose"{}>{}</div>').format(lang(text), html)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # The board's first page shows no Markdown, and need not wait.

    # An image would be a request to wherever its writer chose.
    parser = MarkdownIt("js-default", {"maxNesting": 20, "linkify": True, "tasklists": True}).disable("image")
    parser.validateLink = lambda url: bool(_SAFE_LINK.match(url))  # type: ignore[method-assign]
    # Decoded, an address could look like that of another host.
    parser.normalizeLinkText = lambda link: link  # type: ignore[method-assign]
    assert parser.linkify
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # main.py is no address
    parser.inline.ruler.disable("linkify")  # The core's rule does the same, after `_split_text`.
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.core.ruler.before("linkify", "split_text", _split_text)
    parser.core.ruler.push("keep_line_ends", _keep_line_ends)
    parser.add_render_rule("softbreak", _softbreak)
    for rule in ("link_open", "heading_open", "heading_close", "th_open", "td_open"):
        parser.add_render_rule(rule, _fit_to_page)
    return parser


def _emphasis(state: "StateInline", silent: bool) -> bool:
    """CommonMark wants a space beside bold text that ends in a colon, where Chinese has none."""
    from markdown_it.rules_inline.emphasis import tokenize

    start = state.pos
    if not tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    if state.src[start] == "*" and _WIDE.search(before + after):
        for delimiter in state.delimiters[start - state.pos :]:
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True


def _split_text(state: "StateCore") -> None:
    """End a bare address where Chinese begins, since no space comes between them."""
    for block in state.tokens:
        if block.children and "://" in block.content:
            block.children = [
                token.copy(content=part)
                for token in block.children
                for part in (_NOT_ASCII.split(token.content) if token.type == "text" else [token.content])
            ]


def _keep_line_ends(state: "StateCore") -> None:
    quoted = 0
    for block in state.tokens:
        quoted += block.nesting * (block.tag == "blockquote")
        for token in block.children or ():
            if token.type == "softbreak" and (quoted or state.env.get("lines")):
                token.type = "hardbreak"


def _softbreak(_renderer: object, tokens: Sequence["Token"], index: int, *_: object) -> str:
    """A wrapped line of Chinese goes on without a space."""
    following = "".join(token.content[:1] for token in tokens[index + 1 : index + 2])
    neighbours = tokens[index - 1].content[-1:] + following
    return "" if len(_WIDE.findall(neighbours)) == 2 else "\n"


def _fit_to_page(renderer: Any, tokens: Sequence["Token"], index: int, *context: object) -> str:
    token = tokens[index]
    if token.type == "link_open":
        token.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    elif token.type.startswith("heading"):
        token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"  # below the page's own two levels
    elif style := token.attrs.pop("style", None):
        token.attrs["class"] = str(style).removeprefix("text-align:")  # our policy forbids inline styles
    return str(renderer.renderToken(tokens, index, *context))
