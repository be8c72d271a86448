"""People's and agents' text as HTML, in which it can never be more than text."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_SCRIPTS = {
    "ja": re.compile("[\u3041-\u30fa]"),
    "ko": re.compile("[\uac00-\ud7af]"),
    "zh": re.compile("[\u3400-\u9fff]"),
}
_WIDE = re.compile("[\u3000-\u9fff\uff00-\uffef]")
_SAFE_LINK = re.compile("https?://|mailto:", re.IGNORECASE)
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f]"
)
# Parsing costs seconds and tens of megabytes for each megabyte, so a longer text is shown as it is.
MARKDOWN_LIMIT = 100_000


def lang(text: str) -> Markup:
    """The attribute that makes a browser pick the right glyphs and line breaks for this text."""
    if not text.isascii():
        for language, script in _SCRIPTS.items():
            if script.search(text):
                return Markup(' lang="{}"').format(language)
    return Markup()


def terminal(text: str) -> str:
    """A screen or a check's output, without colour codes."""
    return _TERMINAL_CODES.sub("", text).rstrip()


def with_code(message: str) -> Markup:
    """One of our own messages, with its `commands` set as code."""
    return Markup(re.sub("`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


@lru_cache(maxsize=32)
def markdown(text: str) -> Markup:
    if len(text) > MARKDOWN_LIMIT:
        html = Markup('<pre class="plain">{}</pre>').format(text)
    else:
        html = Markup(_parser().render(text))
    return Markup('<div class="prose"{}>{}</div>').format(lang(text), html)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An image would be a request to wherever its writer chose.
    parser = MarkdownIt("js-default", {"maxNesting": 20}).disable("image")
    parser.validateLink = lambda url: bool(_SAFE_LINK.match(url))  # type: ignore[method-assign]
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.add_render_rule("softbreak", _softbreak)
    for rule in ("link_open", "heading_open", "heading_close", "th_open", "td_open"):
        parser.add_render_rule(rule, _fitted)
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


def _softbreak(_renderer: object, tokens: Sequence["Token"], index: int, *_: object) -> str:
    """A wrapped line of Chinese goes on without a space."""
    neighbours = tokens[index - 1].content[-1:] + "".join(
        t.content[:1] for t in tokens[index + 1 : index + 2]
    )
    return "" if len(_WIDE.findall(neighbours)) == 2 else "\n"


def _fitted(renderer: Any, tokens: Sequence["Token"], index: int, *context: object) -> str:
    token = tokens[index]
    if token.type == "link_open":
        token.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    elif token.type.startswith("heading"):
        token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"  # below the page's own two levels
    elif style := token.attrs.pop("style", None):
        token.attrs["class"] = str(style).removeprefix("text-align:")  # our policy forbids inline styles
    return str(renderer.renderToken(tokens, index, *context))
