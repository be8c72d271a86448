"""Settings that are declared once, as the fields of a dataclass or a Struct.

A field's name is its key, its default is the setting's, and its type says how it is read. Where that is not
enough, the type is annotated with a `Setting`. A field named `warnings` gets those about unknown keys.
"""

from collections.abc import Callable, Collection
from datetime import time, timedelta
from enum import StrEnum
from functools import cache
from types import UnionType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

from perpetuum.formats.durations import parse_duration
from perpetuum.formats.fields import Fields
from perpetuum.formats.values import parse_clock, parse_flag

T = TypeVar("T")
_PARSERS: dict[type, Callable[[str], object]] = {
    str: str,
    bool: parse_flag,
    time: parse_clock,
    timedelta: parse_duration,
}


class Setting(NamedTuple):
    parse: Callable[[str], Any] | None = None  # checks the text, or each entry of a list
    read: Callable[[Fields, str], Any] | None = None  # in place of all that the type would say
    least: int = 0  # for a number; for a duration, 1 refuses 0
    most: int | None = None  # for a number
    shorthand: str | None = None  # the key of a section for which a single value stands
    key: str = ""  # if it is not the field's name
    hint: str = ""  # what follows the key in the comments of a new file
    form: str = ""  # the part of the board's form that edits it
    # These two come from the field.
    kind: Any = None
    default: Any = None

    @property
    def is_list(self) -> bool:
        return get_origin(self.kind) is tuple

    @property
    def shown_default(self) -> str:
        """The default as one would type it, or empty if there is none."""
        if isinstance(self.default, timedelta):
            return f"{self.default.total_seconds() / 60:g}m"
        return "" if self.default is None else str(self.default).lower()

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(self.kind) if isinstance(self.kind, type(StrEnum)) else ()


@cache
def settings_of(declared: type) -> dict[str, Setting]:
    """The settings of a dataclass, by the names of its fields."""
    settings = {}
    for name, annotation in declared.__annotations__.items():
        kind, setting = (
            get_args(annotation) if hasattr(annotation, "__metadata__") else (annotation, Setting())
        )
        kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
        settings[name] = setting._replace(
            key=setting.key or name, kind=kind, default=getattr(declared, name, None)
        )
    settings.pop("warnings", None)
    return settings


def keys_of(declared: type) -> tuple[str, ...]:
    return tuple(dict.fromkeys(setting.key for setting in settings_of(declared).values()))


def hints_of(declared: type, given: Collection[str] = ()) -> str:
    """The comment lines with which a new file shows the settings that are not `given`."""
    shown = (each for each in settings_of(declared).values() if each.hint and each.key not in given)
    return "".join(f"# {setting.key}: {setting.hint}\n" for setting in shown)


def read_declared(declared: type[T], fields: Fields, **known: object) -> T:
    """The dataclass with the file's values. `known` are those that the caller has read."""
    kind: type = declared
    for name, setting in settings_of(kind).items():
        if name not in known and (value := _read(setting, fields)) is not None:
            known[name] = value
    if "warnings" in kind.__annotations__ and "warnings" not in known:
        known["warnings"] = fields.all_warnings
    return declared(**known)


def _read(setting: Setting, fields: Fields) -> object:
    key, kind = setting.key, setting.kind
    if setting.read:
        return setting.read(fields, key)
    if fields.raw(key) is None:
        return None
    if setting.is_list:
        return fields.entries(key, setting.parse) if setting.parse else fields.texts(key)
    if setting.parse:
        return fields.parsed(key, setting.parse)
    if setting.choices:
        return fields.choice(key, kind)
    if kind is int:
        return fields.number(key, least=setting.least, most=setting.most)
    if kind not in _PARSERS:
        return read_declared(kind, fields.section(key, keys_of(kind), shorthand=setting.shorthand))
    value = fields.parsed(key, _PARSERS[kind])
    if setting.least and value == timedelta():
        raise fields.error(key, "it must be longer than 0, as in 30m.")
    return value
