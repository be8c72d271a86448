"""Lengths of time as people write and read them."""

import re
from datetime import timedelta

from perpetuum.errors import Refused

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,6}(?:\.\d+)?)\s*(d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"


def parse_duration(value: object) -> timedelta:
    """Read `90s`, `20m`, `1h30m`, `2 days` or `0`. Any other bare number is ambiguous."""
    text = str(value).strip().lower()
    if text == "0":
        return timedelta()
    if len(text) > 40 or not re.fullmatch(f"(?:{_PART})+", text):
        raise Refused(
            f"{str(value)!r} is not a length of time. Write it with a unit, as in 90s, 20m, 6h or 2d."
        )
    return timedelta(seconds=sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(_PART, text)))


def describe_duration(length: timedelta) -> str:
    seconds = round(length.total_seconds())
    if seconds < 90:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{round(hours / 24)} days"
    return " ".join(f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count)
