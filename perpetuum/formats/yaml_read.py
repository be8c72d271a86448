"""Reading YAML within bounds, and without its guesses: `no`, `010` and `9:30` stay what was typed."""

import re
from pathlib import Path
from typing import Any

_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
# Only numbers that print as they were typed, so that a title of 1.10 loses nothing.
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}|(-?(?:0|[1-9][0-9]{0,8})\.(?:0|[0-9]{0,3}[1-9]))").fullmatch
# These few are seldom needed, and so not compiled at import.
_ODD_SPACE = "[\xa0\u2000-\u200a\u202f\u205f\u3000]"
_LAYOUT = r"^\s*(?:-\s+)*(?:[\w-]+\s*:\s+)?|(?<=\S)\s+$"
_BLOCK = r"( *)(?:- +)*(?:[\w-]+ *: +)?[|>][-+0-9]{0,2} *(?:#.*)?"  # its lines are all text
# One `key: value` or `- value` line whose value, if it is not in single quotes, holds no sign of YAML's.
_SIMPLE_LINE = re.compile(r"(?m)^(?:([a-z_]{1,64}):|( *-))(?: (?:(\w[^:#\n]*(?<! ))|('[^'\n]*'|\[\])))?$")


def load_mapping(path: Path, text: str) -> dict[str, Any]:
    """Text keys over texts, whole numbers, true, false, None, lists and mappings. An empty file is empty."""
    if (simple := _simple_mapping(text)) is not None:
        return simple
    from perpetuum.formats.yaml_events import parsed_mapping  # PyYAML takes 10 ms to import.

    return parsed_mapping(path, plain_spaces(text), _plain)


def _simple_mapping(text: str) -> dict[str, Any] | None:
    """A mapping of texts and lists of texts, as we write a Story's, or None for any other YAML.

    PyYAML's events cost twice as much, and a board has thousands of such files.
    """
    lines = text.split("\n")
    if len(lines) > 1000 or not "".join(lines).isprintable():
        return None
    if len(rows := _SIMPLE_LINE.findall(text)) != len(lines) - lines.count(""):
        return None
    mapping: dict[str, Any] = {}
    open_key = indent = None
    for key, dash, plain, enclosed in rows:
        value = _plain(plain) if plain else [] if enclosed == "[]" else enclosed[1:-1] if enclosed else None
        if key and key not in mapping:
            mapping[key], indent = value, None
            open_key = None if plain or enclosed else key
        elif key or not open_key or indent not in (None, dash):
            return None
        elif indent is None:
            mapping[open_key], indent = [value], dash
        else:
            mapping[open_key].append(value)
    return mapping


def plain_spaces(text: str) -> str:
    """The text with a plain space for each no-break or wide one in its layout, as web pages leave them.

    Values keep theirs, and every character keeps its place.
    """
    if text.isascii() or not re.search(_ODD_SPACE, text):
        return text
    lines, block = [], None
    for line in text.split("\n"):
        if block is None or not (line.startswith(block) or not line.strip()):
            line = re.sub(_LAYOUT, lambda layout: re.sub(_ODD_SPACE, " ", layout[0]), line)
            opens = re.fullmatch(_BLOCK, line)
            block = " " * (len(opens[1]) + 1) if opens else None
        lines.append(line)
    return "\n".join(lines)


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] <= "9" and (number := _NUMBER(text)):
        return float(text) if number[1] else int(text)
    return text
