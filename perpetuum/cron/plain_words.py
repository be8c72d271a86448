"""Schedules in plain words, such as "weekdays at 9am", as cron lines. Nothing is guessed."""

import re
from collections import defaultdict

from perpetuum.cron.fields import LONGEST_LINE, WEEKDAY, Values
from perpetuum.cron.lines import MOST_CRONS, parse_cron
from perpetuum.cron.windows import MINUTES_A_DAY, Window, find_window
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
_SPAN = rf"(?:from )?({_CLOCK})(?: to | until | till | through | ?[-–] ?)({_CLOCK})"
_NIGHT = r"(?:every |each |at )?nights?|nightly|overnight"
_NIGHTLY = "02:00"
_DAYTIME = range(7, 17)  # hours


def read_plain(text: str) -> list[str]:
    """Each line, or part between semicolons, is a cron line or a phrase."""
    parts = [part.strip() for part in re.split(r"[\n;]", text) if part.strip()]
    if not 0 < len(parts) <= MOST_CRONS:
        raise Refused(f"A schedule has 1 to {MOST_CRONS} lines, such as 'every day at 2:30' or '30 2 * * *'.")
    return [line for part in parts for line in ([parse_cron(part).text] if _is_cron(part) else _phrase(part))]


def read_repeat(text: str) -> list[str]:
    """Return the lines of `read_plain`. Words for a window, such as "every night", mean once, as it opens."""
    lines = read_plain(text)
    window = None if _is_cron(text.strip()) else find_window([*map(parse_cron, lines)])
    return Window(window.start, 1, weekdays=window.weekdays).lines() if window and window.step == 1 else lines


def _is_cron(text: str) -> bool:
    return len(text) > LONGEST_LINE or "*" in text or bool(re.match(r"@|[\d,/-]+(\s+[\d,/-]+\s|$)", text))


def _phrase(text: str) -> list[str]:
    rest = " ".join(text.lower().split()).removeprefix("and ").removesuffix(".")
    rest = re.sub(rf"\bbetween ({_CLOCK}) and ", r"from \1 to ", rest).replace("weeknight", "weekday night")

    def take(pattern: str) -> re.Match[str] | None:
        nonlocal rest
        if match := re.search(rf"\b(?:{pattern})\b", rest):
            rest = rest[: match.start()] + rest[match.end() :]
        return match

    interval, span, times = take(_INTERVAL), take(_SPAN), take(_TIMES)
    monthly, weekdays, daily, night = take(_MONTHLY), take(_WEEKDAYS), take(_DAILY), take(_NIGHT)
    unclear = (times and (interval or span)) or not (times or interval or span or night)
    if rest.strip(" ,") or unclear or sum(map(bool, (monthly, weekdays, daily))) > 1:
        raise Refused(
            f"{text!r} is not a schedule that we can read. Write it as in 'every day at 2:30', "
            "'every night from 23:00 to 06:00', 'weekdays at 9am and 2pm' or 'every 15 minutes', "
            "or as cron: '30 2 * * *'."
        )
    date, days = monthly[1] if monthly else "*", _weekdays(weekdays[1]) if weekdays else "*"
    if span:
        step = _step(interval) if interval else 1
        lines = _window(span[1], span[2], step, WEEKDAY.expand(days), date, night=bool(night))
    elif interval and night:
        raise Refused(f"Say when the night of {text!r} starts and ends, as in 'from 23:00 to 06:00'.")
    elif interval:
        lines = [f"{_interval(interval)} {date} * {days}"]
    elif night and (weekdays or monthly):
        words = re.findall(_CLOCK, times[1] if times else _NIGHTLY)
        moments = (Window(_minute(word, night=True), 1, 1, WEEKDAY.expand(days)) for word in words)
        lines = [line for moment in moments for line in _lines(moment, date)]
    else:
        lines = [f"{at} {date} * {days}" for at in _times(times[1] if times else _NIGHTLY, bool(night))]
    return [parse_cron(line).text for line in lines]


def _window(first: str, last: str, step: int, weekdays: Values, date: str, *, night: bool) -> list[str]:
    start = _minute(first, night)
    if not (length := (_minute(last) - start) % MINUTES_A_DAY):
        raise Refused(
            f"A window from {first} to {last} ends when it starts. For all day, write 'every minute'."
        )
    if not step:
        raise Refused("The least step in a window is one minute.")
    return _lines(Window(start, length, step, weekdays), date)


def _lines(window: Window, date: str) -> list[str]:
    if date != "*" and window.ticks[-1] >= MINUTES_A_DAY:
        raise Refused(
            "Cron cannot follow a day of the month past midnight. Write each date's part by itself."
        )
    return window.lines(date)


def _minute(word: str, night: bool = False) -> int:
    """Minutes after midnight. A night's small hours count on from the evening that names it."""
    clock = parse_clock({"noon": "12:00", "midnight": "0:00", "24:00": "0:00"}.get(word, word))
    if night and clock.hour in _DAYTIME:
        raise Refused(f"{word!r} is not at night. Write the evening as in 23:00 or 11pm.")
    return clock.hour * 60 + clock.minute + MINUTES_A_DAY * (night and clock.hour < _DAYTIME.start)


def _step(match: re.Match[str]) -> int:
    return int(match[1] or 1) * (1 if (match[2] or "h").startswith("m") else 60)


def _interval(match: re.Match[str]) -> str:
    minutes = _step(match)
    if 0 < minutes < 60 and 60 % minutes == 0:
        return "* *" if minutes == 1 else f"*/{minutes} *"
    if minutes and minutes % 60 == 0 and 1440 % minutes == 0:
        return {60: "0 *", 1440: "0 0"}.get(minutes, f"0 */{minutes // 60}")
    raise Refused(
        f"Cron cannot run {match[0]}: it counts afresh each hour and each day. "
        "Choose minutes that divide 60 or hours that divide 24, or list the times."
    )


def _times(text: str, night: bool) -> list[str]:
    hours: dict[int, set[int]] = defaultdict(set)
    for word in re.findall(_CLOCK, text):
        hour, minute = divmod(_minute(word, night) % MINUTES_A_DAY, 60)
        hours[minute].add(hour)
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
