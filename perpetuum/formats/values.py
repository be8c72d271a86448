"""Single values as people type them, in a file or on the command line."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from perpetuum.client_names import ALSO_TYPED
from perpetuum.errors import Refused
from perpetuum.formats.text import clipped
from perpetuum.i18n import typed

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

Choice = TypeVar("Choice", bound=StrEnum)

_FLAGS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0"), False
)
_YEAR_FIRST = rf"^(\d{{4}})[-/.{typed.YEAR}](\d\d?)[-/.{typed.MONTH}](\d\d?){typed.DAY}?"
_SYNONYMS = {"canceled": "cancelled", "english": "en", "chinese": "zh", **typed.SYNONYMS, **ALSO_TYPED}


class Language(StrEnum):
    ZH = "zh"
    EN = "en"


def plain_word(text: str) -> str:
    """`In Progress` and `in-progress` are `in_progress`."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def parse_choice(text: str, kind: type[Choice]) -> Choice:
    exact: Choice | None = _choices(kind).get(text)
    if exact:
        return exact
    word = plain_word(text).replace("_", "")
    word = _SYNONYMS.get(word, word)
    if kind is Language and (locale := re.fullmatch(r"(en|zh)_[\w.]+", plain_word(text))):
        word = locale[1]
    for choice in kind:
        if plain_word(choice).replace("_", "") == word:
            return choice
    raise Refused(f"{_shown(text)} is not one of {', '.join(kind)}.")


@cache
def _choices(kind: type[StrEnum]) -> dict[str, Any]:
    return {choice.value: choice for choice in kind}


def parse_flag(text: str) -> bool:
    if (flag := _FLAGS.get(text.lower())) is None:
        raise Refused(f"{_shown(text)} is neither true nor false.")
    return flag


def parse_number(text: str) -> int:
    """Read `500000`, `500,000`, `500_000`, `500k`, `0.5M` or `5e5`."""
    digits = re.sub(r"(?<=\d)[,_ ](?=\d{3}(?!\d))", "", text.lower())
    if re.fullmatch(r"\d{1,15}(\.0{1,2})?|\d{1,9}(\.\d{1,3})?( ?[km]|e\+?0?\d)", digits, re.ASCII):
        return round(float(digits.replace(" ", "").replace("k", "e3").replace("m", "e6")))
    raise Refused(f"{_shown(text)} is not a whole number. Write it as in 5, 200000, 500k or 2M.")


def parse_decimal(text: str) -> float:
    """Read `30`, `-0.25` or `1e-3`. A whole number stays one."""
    if not re.fullmatch(r"[-+]?(\d{1,30}(\.\d*)?|\.\d+)(e[-+]?\d\d?)?", text.strip().lower(), re.ASCII):
        raise Refused(f"{_shown(text)} is not a number. Write one with no unit, as in 30 or 0.25.")
    return int(number) if (number := float(text)).is_integer() and abs(number) < 1e15 else number


def parse_clock(text: str) -> time:
    match = re.fullmatch(r"(\d\d?)(?:[:：](\d\d)(?::00)?)?\s*(?:([ap])\.?m\.?)?", text.lower())
    if match and (match[2] or match[3]):
        hour, minute = int(match[1]), int(match[2] or 0)
        if minute < 60 and (1 <= hour <= 12 if match[3] else hour < 24):
            return time(hour % 12 + 12 * (match[3] == "p") if match[3] else hour, minute)
    raise Refused(f"{_shown(text)} is not a time of day. Write it as in 09:00 or 21:30.")


def parse_moment(text: str) -> datetime:
    """A date or time that can be read in only one way. One without an offset is UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _loose_moment(text)
    if not 1900 < moment.year < 9000:
        raise Refused(f"{_shown(text)} is too far from today. Check the year.")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _loose_moment(text: str) -> datetime:
    iso = re.sub(_YEAR_FIRST, lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text.upper())
    iso = re.sub(r"(?<=[ T])(?=\d:)", "0", iso)
    try:
        return datetime.fromisoformat(re.sub(r" ?(UTC|GMT|Z)$", "Z", iso))
    except ValueError:
        if len(days := _possible_days(text)) == 1:
            return days.pop()
        raise Refused(
            f"{_shown(text)} is not a clear date. Write the year first: 2027-01-04 or 2027-01-04T09:30:00Z."
        ) from None


def _possible_days(text: str) -> set[datetime]:
    """14/01/2027 can be only one day, and 01/02/2027 two."""
    days = set()
    for form in ("%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"):
        with suppress(ValueError):
            days.add(datetime.strptime(re.sub(r"[ ,./-]+", " ", text), form).replace(tzinfo=UTC))
    return days


def parse_branch(name: str) -> str:
    """Return a branch's name, if git would take it as one."""
    name = name.strip().removeprefix("refs/heads/")
    if name in ("", "HEAD", "@") or re.search(
        r"[\0- ~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|^[-/]|[./]$|\.lock(/|$)", name
    ):
        raise Refused(f"{name!r} is not the name of a branch. Give one such as main.")
    return name


def parse_zone(text: str) -> "ZoneInfo":
    from zoneinfo import ZoneInfo, available_timezones

    # Listing all zones costs more than the rest of a tick, so the usual spellings are opened directly. Only
    # those: a file system that ignores case would accept one that systemd does not.
    if re.fullmatch(r"(?:Etc/)?(?:UTC|GMT(?:[+-]\d+)?)|[A-Z][a-z]+(?:[/_][A-Z][a-z]+)+", text):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(text)
    names = {plain_word(name): name for name in available_timezones() - {"localtime"}}
    if name := names.get(plain_word(text)):
        return ZoneInfo(name)
    cities = {word.rpartition("/")[2]: name for word, name in sorted(names.items())}
    guess = closest(plain_word(text).rpartition("/")[2], cities)
    advice = f"Did you mean {cities[guess]}?" if guess else "Use an IANA name, such as Europe/Berlin."
    raise Refused(f"{_shown(text)} is not a time zone. {advice}")


def local_zone() -> "ZoneInfo":
    """This machine's zone, or UTC where it has none with an IANA name."""
    from zoneinfo import ZoneInfo

    # A tick asks this, and tzlocal costs more than the rest of it. The link is what systemd and macOS go by.
    with suppress(KeyError, ValueError, OSError):
        name = str(Path("/etc/localtime").readlink()).partition("/zoneinfo/")[2]
        if name and "TZ" not in os.environ:
            return ZoneInfo(name)
    import tzlocal

    try:
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except (KeyError, ValueError):
        return ZoneInfo("UTC")


def closest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word[:100], list(known), n=1, cutoff=0.75)), None)


def _shown(text: str) -> str:
    return repr(clipped(text, 60))


def storable(value: object) -> Any:
    """The value as YAML and JSON hold it."""
    if isinstance(value, str):
        return str(value)  # Without the type of an enum.
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()[:-6] + "Z"
    if isinstance(value, timedelta):
        return f"{round(value.total_seconds())}s"
    if isinstance(value, (list, tuple)):
        return [storable(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): storable(item) for key, item in value.items()}
    return value if value is None or isinstance(value, (int, float)) else str(value)
