"""The language of the command in hand. Texts stay English until they pass through here to a person."""

import re
from contextvars import ContextVar
from typing import Any
from unicodedata import east_asian_width

from perpetuum.i18n import passed_on, translate

LANGUAGE = ContextVar("language", default="en")
_LOG_LABELS = re.compile(r"[\d-]{10} [\d:]{8} (\[[^]]*\] )?")


def spoken(text: str) -> str:
    return passed_on(LANGUAGE.get(), text)


def say(*texts: object, **how: Any) -> None:
    """Print messages of ours. JSON, ids and what users or agents wrote go by `print`."""
    print(*(spoken(str(text)) for text in texts), **how)


def spoken_log_line(line: str) -> str:
    """Return a line of a run's log, with its time and its labels as they are."""
    head = _LOG_LABELS.match(line)
    return head[0] + spoken(line[head.end() :]) if head else spoken(line)


def named(name: str) -> str:
    """Return a stored name, such as a state or an outcome, in the board's Chinese. English keeps it."""
    if LANGUAGE.get() == "en":
        return name
    from perpetuum.web.labels import NAMES

    known = NAMES.get(re.sub(r"\W+", "_", name))
    return translate(LANGUAGE.get(), known) if known else spoken(name)


def padded(label: str, width: int) -> str:
    """Return it as wide as that on a terminal."""
    return label + " " * (width - columns(label))


def columns(text: str) -> int:
    """Return how wide it is on a terminal, where a Chinese character takes two columns."""
    return len(text) + sum(east_asian_width(each) in "WF" for each in text)
