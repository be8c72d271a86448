"""Typed, forgiving reading of a hand-edited YAML mapping. Every complaint names the file and the key."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from perpetuum.errors import Refused, Unreadable
from perpetuum.formats import values
from perpetuum.formats.values import Choice
from perpetuum.formats.yaml_read import load_mapping

T = TypeVar("T")
D = TypeVar("D")
_NONE: Any = None


def read_fields(path: Path, text: str, known: Collection[str]) -> "Fields":
    return Fields(path, load_mapping(path, text), known)


class Fields:
    """A known key may be typed in any letter case, with `-` or a space for `_`. An empty one is absent."""

    def __init__(
        self, path: Path, mapping: Mapping[str, Any], known: Collection[str], prefix: str = ""
    ) -> None:
        self.path = path
        self.unknown: dict[str, Any] = {}
        self._known = known
        self._prefix = prefix
        self._values: dict[str, Any] = {}
        self._sections: dict[str, Fields] = {}
        if all(map(known.__contains__, mapping)):  # The usual case, of which a board has thousands.
            self._values.update(mapping)
            return
        for typed, value in mapping.items():
            key = typed if typed in known else values.plain_word(typed)
            if key not in known:
                self.unknown[typed] = value
            elif key in self._values:
                raise Unreadable(path, f"`{prefix}{key}` is there twice, in two spellings. Keep one.")
            else:
                self._values[key] = value

    @property
    def warnings(self) -> tuple[str, ...]:
        """One for each key that we do not know."""
        return tuple(self._warning(key) for key in list(self.unknown)[:20])

    @property
    def all_warnings(self) -> tuple[str, ...]:
        """With those of the sections that have been read."""
        return sum((section.all_warnings for section in self._sections.values()), self.warnings)

    @property
    def typos(self) -> tuple[str, ...]:
        """Only for those that look like a key of ours, where other keys are welcome."""
        return tuple(self._warning(key) for key in list(self.unknown)[:20] if self._meant(key))

    @property
    def given(self) -> Collection[str]:
        return self._values.keys()

    def raw(self, key: str) -> object:
        return self._values.get(key)

    def is_list(self, key: str) -> bool:
        return isinstance(self._values.get(key), list)

    def is_text(self, key: str) -> bool:
        return isinstance(self._values.get(key), str)

    def text(self, key: str, default: D = _NONE) -> str | D:
        value = self._values.get(key)
        return (value.strip() if type(value) is str else self._text(key, value)) or default

    def texts(self, key: str) -> tuple[str, ...]:
        """A list, or one text."""
        value = self._values.get(key)
        items = value if isinstance(value, list) else [value]
        return tuple([text for item in items if (text := self._text(key, item))])

    def entries(self, key: str, check: Callable[[str], T]) -> tuple[T, ...]:
        """A list, or `a, b` on one line, with each entry through `check`."""
        texts = self.texts(key)
        if len(texts) == 1 and not self.is_list(key):
            texts = tuple(filter(None, map(str.strip, texts[0].split(","))))
        try:
            return tuple(dict.fromkeys(map(check, texts)))
        except Refused as error:
            raise self.error(key, str(error)) from None

    def number(self, key: str, *, least: int = 0, most: int | None = None) -> int | None:
        number = self.parsed(key, values.parse_number)
        if number is not None and (number < least or (most is not None and number > most)):
            bounds = f"at least {least}" if most is None else f"from {least} to {most}"
            raise self.error(key, f"it must be {bounds}, not {number}.")
        return number

    def moment(self, key: str) -> datetime | None:
        return self.parsed(key, values.parse_moment)

    def choice(self, key: str, kind: type[Choice], default: D = _NONE) -> Choice | D:
        return self.parsed(key, lambda text: values.parse_choice(text, kind), default)

    def parsed(self, key: str, parse: Callable[[str], T], default: D = _NONE) -> T | D:
        """The key's text through `parse`, whose refusal then names this file and key."""
        value = self._values.get(key)
        text = value.strip() if type(value) is str else self._text(key, value)
        if not text:
            return default
        try:
            return parse(text)
        except Refused as error:
            raise self.error(key, str(error)) from None

    def section(self, key: str, known: Collection[str], *, shorthand: str | None = None) -> "Fields":
        """A nested mapping. With `shorthand`, a single value there stands for that key."""
        value = self._values.get(key)
        if shorthand and isinstance(value, str):
            value = {shorthand: value}
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            value = {name: entry for item in value for name, entry in item.items()}
        if not isinstance(value, dict | None):
            raise self.error(key, f"it takes indented `key: value` lines, for {', '.join(known)}.")
        self._sections[key] = Fields(self.path, value or {}, known, f"{self._prefix}{key}.")
        return self._sections[key]

    def sections(
        self, key: str, known: Collection[str], read: Callable[[str], Mapping[str, str]]
    ) -> list["Fields"]:
        """A list of mappings, or one. `read` makes a mapping of an entry that is only text."""
        value, found = self._values.get(key), []
        items = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
        for item in items:
            if isinstance(item, dict) or self._text(key, item):
                mapping = item if isinstance(item, dict) else read(self._text(key, item))
                found.append(Fields(self.path, mapping, known, f"{self._prefix}{key}."))
                self._sections[f"{key} {len(found)}"] = found[-1]
        return found

    def error(self, key: str, problem: str) -> Unreadable:
        return Unreadable(self.path, f"`{self._prefix}{key}`: {problem}")

    def _text(self, key: str, value: object) -> str:
        if isinstance(value, str):
            return value.strip()
        if isinstance(value, list | dict):
            kind = "a list" if isinstance(value, list) else "a `key: value` pair"
            raise self.error(key, f'YAML reads {kind} where text belongs. Put the text in quotes: "…"')
        return "" if value is None else str(value).lower()

    def _meant(self, key: str) -> str | None:
        return values.closest(values.plain_word(key), self._known)

    def _warning(self, key: str) -> str:
        meant = self._meant(key)
        advice = f"Did you mean `{meant}`?" if meant else f"The keys are {', '.join(self._known)}."
        return f"{self.path}: `{self._prefix}{key}` is not a setting, and has no effect. {advice}"
