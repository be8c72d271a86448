"""Schedules in plain words, such as "weekdays at 9am", as cron lines. Nothing is guessed."""

import re
from collections import defaultdict

from perpetuum.cron.fields import LONGEST_LINE, WEEKDAY
from perpetuum.cron.lines import MOST_CRONS, parse_cron
from perpetuum.errors import Refused
from perpetuum.formats.values import parse_clock

_CLOCK = r"(?:\d\d?:\d\d(?: ?[ap]m)?|\d\d? ?[ap]m|noon|midnight)"
_DAY = r"(?:sun|mon|tue(?:s)?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?)(?:days?)?"
_AND = r"(?:, and |, ?| and )"
_DAYS = rf"{_DAY}(?:(?: to | through | ?- ?){_DAY})?"

_TIMES = rf"(?:at )?({_CLOCK}(?:{_AND}{_CLOCK})*)"
_INTERVAL = r"every (?:(\d{1,4}) ?)?(m|min|minute|h|hr|hour)s?|hourly"
_WEEKDAYS = rf"(?:only )?(?:on |every )?(weekdays?|weekends?|{_DAYS}(?:{_AND}{_DAYS})*)"
_MONTHLY = (
    r"(?:monthly |every month )?on (?:the |day )(\d\d?)(?:st|nd|rd|th)?(?: of (?:the|every|each) month)?"
)
_DAILY = r"(?:every|each) day|daily"


def read_plain(text: str) -> list[str]:
    """Each line, or part between semicolons, is a cron line or a phrase."""
    parts = [part.strip() for part in re.split(r"[\n;]", text) if part.strip()]
    if not 0 < len(parts) <= MOST_CRONS:
        raise Refused(f"A schedule has 1 to {MOST_CRONS} lines, such as 'every day at 2:30' or '30 2 * * *'.")
    return [line for part in parts for line in ([parse_cron(part).text] if _is_cron(part) else _phrase(part))]


def _is_cron(text: str) -> bool:
    return len(text) > LONGEST_LINE or "*" in text or bool(re.match(r"@|[\d,/-]+(\s+[\d,/-]+\s|$)", text))


def _phrase(text: str) -> list[str]:
    rest = " ".join(text.lower().split()).removeprefix("and ").removesuffix(".")

    def take(pattern: str) -> re.Match[str] | None:
        nonlocal rest
        if match := re.search(rf"\b(?:{pattern})\b", rest):
            rest = rest[: match.start()] + rest[match.end() :]
        return match

    interval, times = take(_INTERVAL), take(_TIMES)
    monthly, weekdays, daily = take(_MONTHLY), take(_WEEKDAYS), take(_DAILY)
    if rest.strip(" ,") or bool(interval) == bool(times) or sum(map(bool, (monthly, weekdays, daily))) > 1:
        raise Refused(
            f"{text!r} is not a schedule that we can read. Write it as in 'every day at 2:30', "
            "'weekdays at 9am and 2pm' or 'every 15 minutes', or as cron: '30 2 * * *'."
        )
    days = f"{monthly[1] if monthly else '*'} * {_weekdays(weekdays[1]) if weekdays else '*'}"
    clocks = [_interval(interval)] if interval else _times(times[1] if times else "")
    return [parse_cron(f"{clock} {days}").text for clock in clocks]


def _interval(match: re.Match[str]) -> str:
    minutes = int(match[1] or 1) * (1 if (match[2] or "h").startswith("m") else 60)
    if 0 < minutes < 60 and 60 % minutes == 0:
        return "* *" if minutes == 1 else f"*/{minutes} *"
    if minutes and minutes % 60 == 0 and 1440 % minutes == 0:
        return {60: "0 *", 1440: "0 0"}.get(minutes, f"0 */{minutes // 60}")
    raise Refused(
        f"Cron cannot run {match[0]}: it counts afresh each hour and each day. "
        "Choose minutes that divide 60 or hours that divide 24, or list the times."
    )


def _times(text: str) -> list[str]:
    hours: dict[int, set[int]] = defaultdict(set)
    for word in re.findall(_CLOCK, text):
        clock = parse_clock({"noon": "12:00", "midnight": "0:00"}.get(word, word))
        hours[clock.minute].add(clock.hour)
    return [f"{minute} {','.join(map(str, sorted(hours[minute])))}" for minute in hours]


def _weekdays(text: str) -> str:
    if text.startswith("week"):
        return "1-5" if text.startswith("weekday") else "0,6"
    terms = []
    for span in re.findall(_DAYS, text):
        first, *others = (
            WEEKDAY.names.index(name[:3]) for name in re.findall(_DAY, span.replace("through", ""))
        )
        last = others[0] if others else first
        terms += [(first + step) % 7 for step in range((last - first) % 7 + 1)]
    return ",".join(map(str, sorted(set(terms))))
