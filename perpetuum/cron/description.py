"""Cron lines in words."""

import re
from collections.abc import Iterator, Sequence

from cron_descriptor import Options, get_description

from perpetuum.cron.fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, Field, Values
from perpetuum.cron.lines import Cron, Days
from perpetuum.cron.windows import MINUTES_A_DAY, Window, find_window, ranges
from perpetuum.i18n import N_, NC_, translate

_MOST_SEARCHED = 6  # lines in a window that is not the whole schedule
_EVENING, _MORNING = 17 * 60, 7 * 60
_DAY_HOURS = range(6, 21)  # for single ticks: "every night at 06:00" would be odd
_DAY_NAMES = N_("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
_MONTH_NAMES = N_("January February March April May June July August September October November December")


def describe(crons: Sequence[Cron], language: str = "en") -> str:
    """Made from the expanded fields, so that `*/45` is never called "every 45 minutes"."""
    first, *others = dict.fromkeys(_parts(crons, language))
    return translate(language, NC_("between schedules", "; and ")).join(
        [first, *(words[0].lower() + words[1:] for words in others)]
    )


def _parts(crons: Sequence[Cron], language: str) -> Iterator[str]:
    sizes = (len(crons), *range(min(len(crons) - 1, _MOST_SEARCHED), 0, -1))
    while crons:
        size, window = next(((n, found) for n in sizes if (found := find_window(crons[:n]))), (1, None))
        # One line of steps within a day says it well as it is.
        if window and (size > 1 or window.step == 1 or window.ticks[-1] >= MINUTES_A_DAY):
            yield _window(window, language)
        else:
            yield from (_describe(crons[0], days, language) for days in crons[0].days)
        crons = crons[size:]
        sizes = tuple(range(min(len(crons), _MOST_SEARCHED), 0, -1))


def _window(window: Window, language: str) -> str:
    end, daily = window.start + window.length, window.weekdays == WEEKDAY.every
    hours, minutes = divmod(window.step, 60)
    if window.step > 1 and minutes:
        message = N_("Every {count} minutes from {start} to {end}")
    elif window.step > 1:
        message = (
            N_("Every hour from {start} to {end}")
            if hours == 1
            else N_("Every {count} hours from {start} to {end}")
        )
    elif (window.start >= _EVENING and end >= MINUTES_A_DAY) or (daily and end <= _MORNING):
        message = N_("Every night from {start} to {end}")
    else:
        message = N_("Every day from {start} to {end}") if daily else N_("From {start} to {end}")
    start, last = (f"{each // 60 % 24:02}:{each % 60:02}" for each in (window.start, end))
    words = translate(language, message, start=start, end=last, count=window.step if minutes else hours)
    if daily:
        return words
    days = _named(WEEKDAY, window.weekdays, language)
    comma = translate(language, NC_("between weekdays", ", "))
    return translate(language, "{words} on {days}", words=words, days=comma.join(days))


def _describe(cron: Cron, days: Days, language: str) -> str:
    """The library is given no weekday and no month, for whose names it would load 4 MiB of locale data."""
    options = Options()
    options.locale_code = "zh_CN" if language == "zh" else "en_US"
    options.use_24hour_time_format = True
    line = f"{_spell(MINUTE, cron.minutes)} {_spell(HOUR, cron.hours)} {_spell(DAY, days.days)} * *"
    words: str = get_description(line, options).replace("At 0 minutes past the hour", "On the hour")
    at = translate(language, NC_("how cron-descriptor begins a time", "At "))
    if days == Days(DAY.every, MONTH.every, WEEKDAY.every) and re.match(rf"{at}\d\d:", words):
        by_day = any(hour in _DAY_HOURS for hour in cron.hours)
        every = N_("Every day at ") if by_day else N_("Every night at ")
        return translate(language, every) + words.removeprefix(at)
    weekdays = _restriction(WEEKDAY, days.weekdays, language, needs_only=days.days != DAY.every)
    return words + weekdays + _restriction(MONTH, days.months, language)


def _restriction(field: Field, values: Values, language: str, *, needs_only: bool = False) -> str:
    """Return a clause such as `, only on Monday and Friday`. One range needs no "only", unless told so."""
    if values == field.every:
        return ""
    *others, names = _named(field, values, language)
    if others:
        message = N_("{others}, and {last}") if len(others) > 1 else N_("{others} and {last}")
        comma = translate(language, NC_("between weekdays", ", "))
        names = translate(language, message, others=comma.join(others), last=names)
    elif len(values) > 1 and not needs_only:
        return f", {names}"
    message = N_("only on {names}") if field is WEEKDAY else N_("only in {names}")
    return ", " + translate(language, message, names=names)


def _named(field: Field, values: Values, language: str) -> list[str]:
    """Return the names of these weekdays or months, with three or more in a row as one range."""
    names, terms = translate(language, _DAY_NAMES if field is WEEKDAY else _MONTH_NAMES).split(), []
    for term in ranges(values).split(","):
        first, *last = (names[int(value) - field.low] for value in term.split("-"))
        terms.append(
            translate(language, "{first} through {last}", first=first, last=last[0]) if last else first
        )
    return terms


def _spell(field: Field, values: Values) -> str:
    if values == field.every:
        return "*"
    if field in (MINUTE, HOUR) and len(values) > 1 and values == field.expand(f"*/{values[1]}"):
        even = len(field.every) % values[1] == 0
        if even and (field is MINUTE or len(values) > 3):
            return f"*/{values[1]}"
    return ranges(values)
