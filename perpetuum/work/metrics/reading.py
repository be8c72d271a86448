"""Running a metric's command once, and reading its number."""

import math
import re
import shlex
from dataclasses import replace
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.work.checks.lines import stopping_at_failure
from perpetuum.work.checks.runner import CheckRunner

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A digit inside a name, as in p95 or v1.2, is no number.
_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
    r"|(?<![\w.])[-+]?(?:nan|inf(?:inity)?)(?:\b|(?=[mun]?s\b))",
    re.ASCII | re.IGNORECASE,
)
_BEGIN, _END = "<perpetuum-output>", "</perpetuum-output>"


class MeasurementFailed(Refused):
    """A command gave no value. That is never a score."""


def last_number(output: str) -> float | None:
    """Return the last number in a text. It may be NaN or infinite."""
    found = _NUMBER.findall(_COLOUR.sub("", output).replace("\N{MINUS SIGN}", "-"))
    return float(found[-1].replace(",", "")) if found else None


def read_value(runner: CheckRunner, command: str, folder: Path, scratch: Path) -> float:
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
    value = last_number(output)
    if not check.passed:
        problem = check.summary
    elif value is None:
        problem = f"`{command}` printed no number on its standard output"
    elif not math.isfinite(value):
        problem = f"`{command}` printed {value} as its last number"
    else:
        return value
    raise MeasurementFailed(f"{problem}\n{check.tail(15)}".rstrip())
