"""Any YAML, built from PyYAML's events within bounds, and its faults in plain words."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from yaml import AliasEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from perpetuum.errors import Unreadable
from perpetuum.files import MIB

MAX_DEPTH = 32
MAX_VALUES = 20_000
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_CONFLICT = r"(?m)^(?:<{7}|>{7})(?: |$)"
_SURROGATES = r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}"
_QUOTE = 'If the value is text, put it in quotes: "…"'


class _Fault(Exception):
    def __init__(self, mark: Any, problem: str) -> None:
        self.line: int = mark.line
        self.problem = problem


def parsed_mapping(path: Path, text: str, plain: Callable[[str], Any]) -> dict[str, Any]:
    """Return the mapping that the text holds. `plain` gives the value of a scalar that has no quotes."""
    if text.startswith("{"):  # JSON is YAML, but for the pairs of escapes with which it writes an emoji.
        text = re.sub(_SURROGATES, lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        value = _Reader(text, plain).document()
    except _Fault as fault:
        raise Unreadable(path, f"line {fault.line + 1}: {fault.problem}") from None
    except yaml.MarkedYAMLError as error:
        raise Unreadable(path, _explain(text, error)) from None
    except yaml.YAMLError:
        raise Unreadable(path, "it holds control characters. Save it as plain UTF-8 text.") from None
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Unreadable(path, "it must hold `key: value` lines, with a space after each colon.")
    return value


class _Reader:
    """Builds values from PyYAML's events, which lets us stop before a nest or an alias has been expanded."""

    def __init__(self, text: str, plain: Callable[[str], Any]) -> None:
        self.plain = plain
        self.next: Any = yaml.CBaseLoader(text).get_event
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = 0
        self.characters = 0

    def document(self) -> Any:
        self.next()
        if isinstance(self.next(), yaml.StreamEndEvent):
            return None
        value = self._value(self.next(), 0)
        self.next()
        while isinstance(start := self.next(), yaml.DocumentStartEvent):
            if self._value(self.next(), 0) is not None:
                raise _Fault(start.start_mark, "a second document starts here. Remove the `---` line.")
            self.next()
        return value

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        values, characters = self.values, self.characters
        self.values += 1
        if depth > MAX_DEPTH or values > MAX_VALUES:
            raise _Fault(
                event.start_mark, f"it has over {MAX_VALUES:,} values or {MAX_DEPTH} levels. Simplify it."
            )
        if event.tag and not re.fullmatch(r"tag:yaml\.org,2002:\w+", event.tag):
            raise _Fault(event.start_mark, f"YAML takes a leading ! for a tag. {_QUOTE}")
        if kind is ScalarEvent:
            self.characters += len(event.value)
            value = self.plain(event.value) if event.implicit[0] else event.value
        elif kind is SequenceStartEvent:
            value = []
            while type(item := self.next()) not in _ENDS:
                value.append(self._value(item, depth + 1))
        else:
            assert kind is MappingStartEvent
            value = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - values, self.characters - characters
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self.next()) is ScalarEvent:
            if event.value in mapping:
                raise _Fault(event.start_mark, f"`{event.value}` is there twice. Keep one.")
            self.characters += len(event.value)
            item = self.next()
            if type(item) is ScalarEvent and not (item.anchor or item.tag) and self.values < MAX_VALUES:
                # The usual case, without the call: a large board has a hundred thousand of these.
                self.values += 1
                self.characters += len(item.value)
                mapping[event.value] = self.plain(item.value) if item.implicit[0] else item.value
            else:
                mapping[event.value] = self._value(item, depth)
        if type(event) not in _ENDS:
            raise _Fault(event.start_mark, f"a key must be a word. {_QUOTE}")
        if "<<" in mapping:
            merged = mapping.pop("<<")
            for defaults in merged if isinstance(merged, list) else [merged]:
                if not isinstance(defaults, dict):
                    raise _Fault(event.start_mark, "`<<` takes a mapping. Write the keys out instead.")
                mapping = defaults | mapping
        return mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise _Fault(event.start_mark, f"*{event.anchor} names no finished anchor. {_QUOTE}")
        value, values, characters = self.anchors[event.anchor]
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES or self.characters > MIB or depth + _depth(value) > MAX_DEPTH:
            raise _Fault(event.start_mark, "its aliases expand too far. Write the values out instead.")
        return value


def _depth(value: object) -> int:
    if isinstance(value, list | dict):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0


def _explain(text: str, error: yaml.MarkedYAMLError) -> str:
    if conflict := re.search(_CONFLICT, text):
        number = text.count("\n", 0, conflict.start()) + 1
        return f"line {number} is a merge conflict marker. Resolve the conflict."
    # For an unclosed quote or bracket, or a missing colon, the parser stumbles lines after the cause.
    late = error.context_mark and "block" not in (error.context or "")
    mark = error.context_mark if late else error.problem_mark
    lines = text.splitlines()
    number = min(mark.line if mark else 0, len(lines) - 1)
    line = lines[number]
    if "\t" in line[: len(line) - len(line.lstrip())] or "tab character" in (error.problem or ""):
        advice = "Indent with spaces, not tabs."
    elif line.lstrip().startswith("```"):
        advice = "Remove the ``` lines of the Markdown fence."
    elif odd := re.search(r"^.*[:-][\xa0\u3000]|^ *[\xa0\u3000]", text, re.MULTILINE):
        number = text.count("\n", 0, odd.start())
        advice = "It has a no-break or full-width space. Type a plain one."
    elif "nesting depth" in (error.problem or ""):
        advice = f"It may have {MAX_DEPTH} levels."
    elif re.match(r"\s*[\w-]+(：|:\S)", line) or "expected ':'" in (error.problem or ""):
        advice = "Write `key: value`, with a plain colon and a space."
    else:
        advice = _QUOTE
    return f"line {number + 1} is not valid YAML ({error.problem}). {advice}"
