"""Running a metric's command once, and reading its number."""

import math
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.formats.markdown import without_escapes
from perpetuum.work.checks.lines import stopping_at_failure
from perpetuum.work.checks.runner import CheckRunner

_GROUPING = "[,_'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
# A digit inside a name, as in p95, top-1 or v1.2, is no number.
_NUMBER = re.compile(
    r"(?<![\w.])(?<![a-z]-)[-+]?"
    rf"(?:(?:[1-9]\d{{0,2}}(?:{_GROUPING}\d{{3}})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
    r"|(?<![\w.])[-+]?(?:nan|inf(?:inity)?)(?:\b|(?=[mun]?s\b))",
    re.ASCII | re.IGNORECASE,
)
# The last number of 41,5 or 1:05 or 1m5s or 41 ± 2 may fall while the value rises.
_COMPOUND = re.compile(
    r"(?<![\w.])(?:\d[\d.,]*,\d+(?!\.?\d)|[\d:]*\d:\d\d(?:\.\d+)?|(?:\d+(?:h|min|m) ?)+\d[\d.]*(?=[ms])"
    r"|\d[\d.]* ?\S{0,4} ?(?:±|\+/?-) ?\d[\d.]*)"
)
_SECONDS = {
    name: seconds
    for names, seconds in {
        "ns nsec": 1e-9,
        "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s usec": 1e-6,
        "ms msec": 1e-3,
        "s sec secs second seconds": 1.0,
        "min minute minutes": 60.0,
    }.items()
    for name in names.split()
}
_SIZE = re.compile(r"[kmgt]|[kmgt]?i?b")
_BEGIN, _END = "<perpetuum-output>", "</perpetuum-output>"


class MeasurementFailed(Refused):
    """A command gave no value. That is never a score."""


@dataclass(frozen=True)
class Reading:
    """A number as a command has printed it."""

    value: float
    unit: str = ""  # only one of time or size, which many programs choose to suit the value
    part_of: str = ""  # a figure such as 1:05, of which the number is only a piece


class Scale:
    """Keeps the readings of one comparison in one unit, or 1.1 s would be less than 900 ms."""

    def __init__(self, unit: str) -> None:
        self._wanted, self._seen = _SECONDS.get(unit.lower()), dict[object, str]()

    def value_of(self, reading: Reading) -> float:
        seconds = _SECONDS.get(reading.unit.lower())
        if seconds and self._wanted:
            return reading.value * (seconds / self._wanted)
        if reading.unit:
            self._seen[seconds or reading.unit.lower()] = reading.unit
        if len(self._seen) > 1:
            raise MeasurementFailed(
                f"The metric's command printed its number in {' and in '.join(self._seen.values())}. It must "
                "keep to one unit. Times are converted if the metric has a `unit`, such as ms."
            )
        return reading.value


def last_number(output: str) -> Reading | None:
    """Return the last number in a text. It may be NaN or infinite."""
    text = without_escapes(output).replace("\N{MINUS SIGN}", "-")
    if not (found := list(_NUMBER.finditer(text))):
        return None
    last = found[-1]
    word = re.match(r" *([^\W\d]+)", text[last.end() :])
    unit = word[1] if word and (word[1].lower() in _SECONDS or _SIZE.fullmatch(word[1].lower())) else ""
    wholes = (
        each[0] for each in _COMPOUND.finditer(text) if each.end() > last.start() if each[0] not in last[0]
    )
    return Reading(float(re.sub(_GROUPING, "", last[0])), unit, next(wholes, ""))


def read_value(runner: CheckRunner, command: str, folder: Path, scratch: Path) -> Reading:
    """Return the last number on the command's standard output, which passes through the file `scratch`.

    A check's two streams are one, in which a warning's line number could come last.
    """
    script, file = shlex.quote(stopping_at_failure(command)), shlex.quote(str(scratch))
    wrapped = (
        f"status=0; /bin/sh -c {script} >{file} || status=$?; "
        f"printf '\\n{_BEGIN}%s\\n{_END}' \"$(tail -c 16000 {file})\"; exit $status"
    )
    [check] = runner.run([wrapped], folder)
    output = check.output.rpartition(_BEGIN)[2].partition(_END)[0] if _BEGIN in check.output else ""
    check = replace(check, command=command, output=check.output.replace(_BEGIN, "").replace(_END, ""))
    reading = last_number(output)
    if not check.passed:
        problem = check.summary
    elif not reading:
        problem = f"`{command}` printed no number on its standard output"
    elif not math.isfinite(reading.value):
        problem = f"`{command}` printed {reading.value} as its last number"
    elif reading.part_of:
        problem = f"`{command}` printed {reading.part_of} last. It must end with one number, such as 41.5"
    else:
        return reading
    raise MeasurementFailed(f"{problem}\n{check.tail(15)}".rstrip())
