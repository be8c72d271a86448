"""Writing YAML. An edit replaces only the values that it changes, so every other byte stays as typed."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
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


def dump_yaml(values: Mapping[str, object]) -> str:
    return "".join(_entry_text(key, storable(value), {}) + "\n" for key, value in values.items())


def edit_yaml(path: Path, text: str, changes: Mapping[str, object]) -> str:
    """Set top-level keys, however the file spells them. None removes one. Comments survive."""
    before = load_mapping(path, text)
    spelled = {plain_word(key): key for key in before}
    edits = {spelled.get(key, key): storable(value) for key, value in changes.items()}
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
            edited = _set(edited, key, value)
        if load_mapping(path, edited) == after:
            return edited
    # One {…} mapping, or an alias of a changed value: the layout has to go, the comments need not.
    comments = [comment.strip() + "\n" for _, comment in _comments(text, 0, len(text))]
    return "".join(comments) + dump_yaml(after)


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
    if isinstance(value, str):
        return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**31).removesuffix("\n")
    return _inline(value)
