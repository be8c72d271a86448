"""The syntax of a cron line's five fields. What Debian's cron does not accept is refused by name."""

import re
from dataclasses import dataclass

from perpetuum.errors import Refused

Values = tuple[int, ...]  # ascending

LONGEST_LINE = 1000
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_TERM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_EXTENSION = re.compile(r"\?|.*#.*|\d*l|l[w\d-].*|\d+w|[hr](\(.*\))?(/\d+)?|.*~.*")


@dataclass(frozen=True)
class Field:
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    @property
    def every(self) -> Values:
        return self.expand("*")

    def expand(self, word: str) -> Values:
        values = {value for term in word.split(",") for value in self._term(term)}
        # Both 0 and 7 are Sunday.
        return tuple(sorted({value % 7 for value in values} if self is WEEKDAY else values))

    def _term(self, term: str) -> range:
        if _EXTENSION.fullmatch(term):
            raise Refused(
                f"{term.upper()!r} in the {self.title} field is an extension that standard cron lacks. "
                "Use numbers, *, lists, ranges and steps."
            )
        if not (match := _TERM.fullmatch(term)):
            raise Refused(f"{term!r} in the {self.title} field is not a number, *, a range or a step.")
        step = int(match["step"] or 1)
        if step == 0:
            raise Refused(f"{term!r} in the {self.title} field has a step of 0. The least is 1.")
        if not match["first"]:
            return range(self.low, self.high + 1, step)
        first, last = self._value(match["first"]), self._value(match["last"] or match["first"])
        if match["step"] and not match["last"]:
            raise Refused(f"{term!r} is a step without a range. Write {first}-{self.high}/{step}.")
        if first > last:
            start = str(last) if last == self.low else f"{self.low}-{last}"
            raise Refused(
                f"the {self.title} range {term!r} runs backwards. Write {first}-{self.high},{start}."
            )
        return range(first, last + 1, step)

    def _value(self, word: str) -> int:
        if word in self.names:
            return self.low + self.names.index(word)
        if word.isdigit() and self.low <= int(word) <= self.high:
            return int(word)
        names = f", or {self.names[0]} to {self.names[-1]}" if self.names else ""
        raise Refused(f"there is no {self.title} {word!r}. Use {self.low} to {self.high}{names}.")


MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DAY = Field("day of the month", 1, 31)
MONTH = Field(
    "month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
)
WEEKDAY = Field("weekday", 0, 7, ("sun", "mon", "tue", "wed", "thu", "fri", "sat"))
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)


def split_fields(text: str) -> list[str]:
    if len(text) > LONGEST_LINE:
        raise Refused(f"A cron line has at most {LONGEST_LINE} characters, and this one has {len(text)}.")
    line = text.strip().lower()
    if line.startswith("@") and line not in _NICKNAMES:
        raise Refused(
            f"The cron line {text.strip()!r} names no time. "
            f"Use five fields, or one of {', '.join(_NICKNAMES)}."
        )
    words = _NICKNAMES.get(line, line).split()
    if len(words) != len(FIELDS):
        raise Refused(
            f"The cron line {text.strip()!r} needs five fields (minute, hour, day, month, weekday) "
            f"and has {len(words)}. Write it in quotes, as in '30 2 * * *'."
        )
    return words
