"""The JSON files that we keep for ourselves: one bounded, typed way to read them, and one to write them."""

import json
import re
from codecs import BOM_UTF8
from dataclasses import is_dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from perpetuum.errors import Unreadable
from perpetuum.files import MIB, read_bytes, write_atomic

LIMIT = 16 * MIB
T = TypeVar("T")
D = TypeVar("D")

# Any time but one of this millennium with its zone. Most files hold none, and need no second pass.
_ODD_TIME = re.compile(rb'"(?!2\d{3}-[^"]{14,30}(?:Z|[+-]\d\d:\d\d)")\d{4}-\d\d-\d\d[Tt ]\d')
_YEARS = range(1900, 9000)  # Beyond these, a change of zone or a sum can overflow.


def read_stored(path: Path, kind: type[T], *, limit: int = LIMIT) -> T:
    """The file as a `kind`. A missing file raises as usual, and any other fault is `Unreadable`."""
    return parse_stored(path, read_bytes(path, limit=limit), kind)


def stored_if_present(path: Path, kind: type[T], missing: D) -> T | D:
    """For a file on which a decision rests: only one that is not there gives `missing`."""
    try:
        return read_stored(path, kind)
    except FileNotFoundError:
        return missing


def parse_stored(path: Path, data: bytes | str, kind: type[T], advice: str = "") -> T:
    """The content of that file as a `kind`, or `Unreadable`."""
    try:
        return decode_stored(data, kind)
    except ValueError as error:
        raise Unreadable(path, f"it is damaged ({error}). {advice or 'Restore it, or delete it.'}") from None


def stored_or(path: Path, kind: type[T], default: D) -> T | D:
    """For a file that we can do without: `default` when it is missing, damaged or too large."""
    try:
        return read_stored(path, kind)
    except (OSError, Unreadable):
        return default


def decode_stored(data: bytes | str, kind: type[T]) -> T:
    """One JSON value as a `kind`, or a ValueError. A time without a zone is taken as this machine's."""
    data = (data.encode() if isinstance(data, str) else data).removeprefix(BOM_UTF8)
    try:
        if b"\\ud" in data:  # Maybe a file name that is not UTF-8, which only the standard parser takes.
            return convert_stored(json.loads(data), kind)
        value = msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(error) from None
    zoned: T = _zoned(value) if _ODD_TIME.search(data) else value
    return zoned


def convert_stored(value: object, kind: type[T]) -> T:
    """As `decode_stored`, for what another parser has read."""
    zoned: T = _zoned(msgspec.convert(value, kind))
    return zoned


def stored_text(value: object) -> str:
    """Indented, for a file that a person may read. It keeps a file name that is not UTF-8."""
    text = json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode() + "\n"


def write_stored(path: Path, value: object, *, mode: int | None = None) -> None:
    write_atomic(path, msgspec.json.encode(value).decode() + "\n", mode=mode)


def _zoned(value: Any) -> Any:
    if isinstance(value, datetime):
        if value.year not in _YEARS:
            raise ValueError(f"the year {value.year} is out of range")
        return value if value.tzinfo else value.astimezone()
    if isinstance(value, dict):
        return {key: _zoned(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_zoned, value))
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.replace(value, **_zoned(msgspec.structs.asdict(value)))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _zoned(getattr(value, name)) for name in value.__dataclass_fields__})
    return value
