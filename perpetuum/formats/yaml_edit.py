"""Writing YAML. An edit replaces only the values that it changes, so every other byte stays as typed."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from perpetuum.errors import Unreadable
from perpetuum.formats.values import plain_word, storable
from perpetuum.formats.yaml_read import load_mapping, plain_spaces

_COMMENT = re.compile(r"(?<![ \t])[ \t]*#.*")


class _Entry(NamedTuple):
    """Where one top-level `key: value` stands in the text."""

    key: str
    start: int
    end: int  # of its last line, with any comment there


class _Cut(NamedTuple):
    """A stretch of the text, and what takes its place."""

    start: int
    end: int
    text: str


class _Item(NamedTuple):
    """One item of a list or a mapping."""

    start: int  # with its key
    node: Any
    value: Any


class _Reshaped(Exception):
    """The new value does not fit the layout of the old."""


def dump_yaml(values: Mapping[str, object]) -> str:
    return "".join(_entry_text(key, storable(value), {}) + "\n" for key, value in values.items())


def edit_yaml(path: Path, text: str, changes: Mapping[str, object]) -> str:
    """Set top-level keys, however the file spells them. None removes one.

    Of a list or a mapping, only the items that differ are written anew. Comments survive.
    """
    before = load_mapping(path, text)
    edits = _as_spelled(before, {key: storable(value) for key, value in changes.items()})
    edits = {key: value for key, value in edits.items() if value != before.get(key)}
    if not edits:
        return text
    after = {key: value for key, value in (before | edits).items() if value is not None or key not in edits}
    with suppress(ValueError, TypeError):
        stored = json.loads(text) | edits  # The earlier perpetuum wrote JSON, and can read what stays JSON.
        return json.dumps({key: stored[key] for key in after}, indent=2, ensure_ascii=False) + "\n"
    edited = text = plain_spaces(text).removesuffix("\n") + "\n" if text else ""
    with suppress(Unreadable, yaml.YAMLError):
        for key, value in edits.items():
            edited = _set_inside(path, edited, key, value) or _set(edited, key, value)
        if load_mapping(path, edited) == after:
            return edited
    # One {…} mapping, or an alias of a changed value: the layout has to go, the comments need not.
    comments = [comment.strip() + "\n" for _, comment in _comments(text, 0, len(text))]
    return "".join(comments) + dump_yaml(after)


def _as_spelled(old: Any, new: Any) -> Any:
    """Return the new value with its keys, at every depth, as the old one spells them."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    spelled = {plain_word(key): key for key in old if key not in new}
    pairs = ((key if key in old else spelled.get(key, key), value) for key, value in new.items())
    return {key: _as_spelled(old.get(key), value) for key, value in pairs}


def _set_inside(path: Path, text: str, key: str, value: Any) -> str | None:
    """Return the text with a list or mapping edited where it stands, or None if that cannot be done."""
    before = load_mapping(path, text)
    if not _is_alike(before.get(key), value):
        return None
    with suppress(_Reshaped, Unreadable):
        root: Any = yaml.compose(text, yaml.CBaseLoader)
        nodes = {name.value: node for name, node in root.value}
        cuts = _cuts(text, nodes[key], before[key], value, in_flow=False) if key in nodes else []
        if load_mapping(path, edited := _cut(text, 0, len(text), cuts)) == before | {key: value}:
            return edited
    return None


def _is_alike(old: object, new: object) -> bool:
    return isinstance(new, list | dict) and type(old) is type(new) and bool(old and new)


def _cuts(text: str, node: Any, old: Any, new: Any, *, in_flow: bool) -> list[_Cut]:
    if old == new:
        return []
    if _is_alike(old, new):
        if len(node.value) != len(old):  # It takes keys from elsewhere, by `<<`.
            raise _Reshaped
        return (_flow_cuts if node.flow_style else _block_cuts)(text, node, old, new)
    start, end = _span(node)[0], _end(text, node)
    written = _nested(new) if in_flow else _inline(new)
    if not isinstance(node, yaml.ScalarNode):
        if not node.flow_style or _comments(text, start, end):
            raise _Reshaped
    elif node.style in ("|", ">"):
        header, _, body = text[start:end].partition("\n")
        comment, indent = "".join(_COMMENT.findall(header)), body[: len(body) - len(body.lstrip(" "))]
        if isinstance(new, str) and "\n" in new:
            lines = (line and indent + line for line in new.removesuffix("\n").split("\n"))
            return [_Cut(start, end, "\n".join([("|" if new.endswith("\n") else "|-") + comment, *lines]))]
        written += comment
    return [_Cut(start, end, " " * (start == end) + written)]


def _block_cuts(text: str, node: Any, old: Any, new: Any) -> list[_Cut]:
    """An item has the comments above it and beside it. Those of one that is removed stay in its place."""
    indent, items = " " * node.start_mark.column, _items(node, old)
    ends = [text.index("\n", _end(text, item.node)) + 1 for item in items]
    starts = [_line_start(text, _span(node)[0]), *ends]
    pairs, pieces = _paired(old, new), []
    for number, key, value in pairs:
        if number is None:
            pieces.append(f"{indent}{'-' if key is None else f'{_inline(key)}:'} {_inline(value)}\n")
        else:
            cuts = _cuts(text, items[number].node, items[number].value, value, in_flow=False)
            pieces.append(_cut(text, starts[number], ends[number], cuts))
    order = [number for number, _, _ in pairs]
    for number in (number for number in range(len(items)) if number not in order):
        comments = _comments(text, starts[number], ends[number])
        place = order.index(number - 1) + 1 if number else 0
        pieces.insert(place, "".join(f"{indent}{comment.strip()}\n" for _, comment in comments))
        order.insert(place, number)
    return [_Cut(starts[0], ends[-1], "".join(pieces))]


def _flow_cuts(text: str, node: Any, old: Any, new: Any) -> list[_Cut]:
    items, pairs, pieces = _items(node, old), _paired(old, new), []
    spans = [(item.start, _end(text, item.node)) for item in items]
    for number, key, value in pairs:
        if number is None:
            pieces.append(_nested(value) if key is None else f"{_nested(key)}: {_nested(value)}")
        else:
            cuts = _cuts(text, items[number].node, items[number].value, value, in_flow=True)
            pieces.append(_cut(text, *spans[number], cuts))
    start, end = spans[0][0], spans[-1][1]
    if [number for number, _, _ in pairs[: len(items)]] == [*range(len(items))]:
        added = _Cut(end, end, "".join(f", {piece}" for piece in pieces[len(items) :]))
        return [*(_Cut(*span, piece) for span, piece in zip(spans, pieces, strict=False)), added]
    if _comments(text, start, end):
        raise _Reshaped
    return [_Cut(start, end, (text[spans[0][1] : spans[1][0]] if spans[1:] else ", ").join(pieces))]


def _items(node: Any, old: Any) -> list[_Item]:
    if isinstance(old, list):
        return [_Item(_span(item)[0], item, value) for item, value in zip(node.value, old, strict=True)]
    return [_Item(_span(key)[0], item, old.get(key.value)) for key, item in node.value]


def _paired(old: Any, new: Any) -> list[tuple[int | None, str | None, Any]]:
    """Return each new item in order: the number of the old one that it keeps or edits, its key, its value."""
    if isinstance(new, dict):
        kept = [(number, key, new[key]) for number, key in enumerate(old) if key in new]
        return [*kept, *((None, key, value) for key, value in new.items() if key not in old)]
    numbers: list[int | None] = []
    for value in new:
        numbers.append(next((n for n, each in enumerate(old) if each == value and n not in numbers), None))
    after = -1
    for place, value in enumerate(new):
        free = takewhile(lambda number: number not in numbers, range(after + 1, len(old)))
        likeness = {number: _common_start(str(old[number]), str(value)) for number in free}
        if numbers[place] is None and likeness:
            numbers[place] = max(likeness, key=likeness.__getitem__)
        after = after if (number := numbers[place]) is None else number
    return [(number, None, value) for number, value in zip(numbers, new, strict=True)]


def _common_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _end(text: str, node: Any) -> int:
    """Return where a value's last character ends. The parser counts what follows a block into it."""
    start, end = _span(node)
    if isinstance(node, yaml.ScalarNode) or node.flow_style:
        return start + len(text[start:end].rstrip(" \n"))
    return _end(text, node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _cut(text: str, start: int, end: int, cuts: list[_Cut]) -> str:
    pieces = []
    for cut in cuts:
        pieces += [text[start : cut.start], cut.text]
        start = cut.end
    return "".join(pieces) + text[start:end]


def _set(text: str, key: str, value: Any) -> str:
    entry = next((entry for entry in _entries(text) if entry.key == key), None)
    if entry is None:
        return text if value is None else text + _entry_text(key, value, {}) + "\n"
    comments = _comments(text, entry.start, entry.end)
    # A comment stays beside its key or its list item. One whose line is gone moves above the key.
    places = {key, *(f"- {item}" for item in value)} if isinstance(value, list) else {key}
    beside = {place: comment for place, comment in comments if value is not None and place in places}
    above = [comment.strip() + "\n" for place, comment in comments if beside.get(place) != comment]
    new = "" if value is None else _entry_text(key, value, beside) + "\n"
    return text[: entry.start] + "".join(above) + new + text[entry.end + 1 :]


def _entries(text: str) -> Iterator[_Entry]:
    depth, key, end = 0, None, 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        opens = isinstance(event, yaml.CollectionStartEvent)
        closes = isinstance(event, yaml.CollectionEndEvent)
        depth += opens - closes
        start, stop = _span(event)
        end = stop if stop > start else end
        if depth == 1 and not opens:
            if key is None:
                key = event
            else:
                yield _Entry(getattr(key, "value", ""), _span(key)[0], text.index("\n", end - 1))
                key = None


def _comments(text: str, start: int, end: int) -> list[tuple[str, str]]:
    """The comments in a stretch, each with the key or `- item` that its line starts with."""
    found = []
    places: dict[int, str] = {}  # by where the line starts
    position = 0
    for token in yaml.scan(text, yaml.CBaseLoader):
        first, last = _span(token)
        line = _line_start(text, first)
        if isinstance(token, yaml.ScalarToken):
            places.setdefault(line, "- " * (text[line:first].strip() == "-") + token.value)
            # A block scalar's first line may end in a comment, which the scanner counts into the token.
            first = text.index("\n", first) if token.style in ("|", ">") else first
        for comment in _COMMENT.finditer(text, max(position, start), min(first, end)):
            found.append((places.get(_line_start(text, comment.start()), ""), comment[0]))
        position = max(position, last)
    return found


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _span(piece: Any) -> tuple[int, int]:
    return piece.start_mark.index, piece.end_mark.index


def _entry_text(key: str, value: Any, comments: Mapping[str, str]) -> str:
    head, comment = f"{_inline(key)}:", comments.get(key, "")
    if value and isinstance(value, list):
        items = (f"  - {_inline(item)}{comments.get(f'- {item}', '')}" for item in value)
        return "\n".join([head + comment, *items])
    if value and isinstance(value, dict):
        return "\n".join([head + comment, *(f"  {_inline(k)}: {_inline(v)}" for k, v in value.items())])
    return f"{head} {_inline(value)}{comment}"


def _inline(value: Any) -> str:
    """One line, whatever the value holds, so that no text can end the front matter or start a key."""
    if isinstance(value, str):
        value.encode()  # An argument that was not UTF-8 fails here, and not as an escape that nothing reads.
        style = None if value.isprintable() else '"'
        text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=2**31)
        return text.removesuffix("...\n").removesuffix("\n")
    if isinstance(value, list):
        return f"[{', '.join(map(_nested, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_nested(key)}: {_nested(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def _nested(value: Any) -> str:
    if isinstance(value, str) and not re.fullmatch(r"\w[\w ./=-]*", _inline(value)):
        return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**31).removesuffix("\n")
    return _inline(value)
