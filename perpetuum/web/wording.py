"""The board's words in the browser's language, and times and stored names as a person says them."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from flask import has_request_context, request
from markupsafe import Markup

from perpetuum.formats.amounts import describe_dollars
from perpetuum.formats.durations import describe_duration
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.phrases import LANGUAGES, phrase
from perpetuum.phrases.board import PHRASES
from perpetuum.web.prose import with_code

_NEAR_DAYS = {-1: "frame.yesterday", 0: "frame.today", 1: "frame.tomorrow"}
# As `stamp` writes them: the end of a heading in history.md, and the line that opens a note in a Story.
_STAMP = re.compile(r"(?m)(^## .* · |^\*\*)(\d{4}-\d\d-\d\d \d\d:\d\d) UTC(?=\**$)")


def language() -> str:
    return _preferred(request.environ.get("HTTP_ACCEPT_LANGUAGE", "")) if has_request_context() else "en"


@lru_cache(maxsize=16)
def _preferred(header: str) -> str:
    """The first that we have. Werkzeug's own match would answer `zh-CN, en` in English."""
    from werkzeug.http import parse_accept_header

    asked = sorted(parse_accept_header(header), key=lambda each: -each[1])
    tags = (tag.partition("-")[0].lower() for tag, quality in asked if quality)
    return next((tag for tag in tags if tag in LANGUAGES), "en")


def say(key: str, /, **values: object) -> str:
    return phrase(language(), f"board.{key}", **values)


def say_in_page(key: str, /, **values: object) -> Markup:
    """The templates' `t`. A value stays text, unless it is Markup."""
    markup = _marked_up(language(), key)
    return markup.format(**values) if values else markup


@cache
def _marked_up(language: str, key: str) -> Markup:
    return with_code(PHRASES[key][LANGUAGES.index(language)])


def script_words() -> dict[str, str]:
    return {key.removeprefix("script."): say(key) for key in PHRASES if key.startswith("script.")}


def words(name: str) -> str:
    """`in_progress` is "In progress"."""
    return _named(language(), name)


@lru_cache(maxsize=256)
def _named(language: str, name: str) -> str:
    known = PHRASES.get("name." + re.sub(r"\W+", "_", name))
    return known[LANGUAGES.index(language)] if known else re.sub("[_-]", " ", name).capitalize()


def field_label(name: str) -> str:
    """`agents.executor.model` is "Executor: Model"."""
    *roles, key = name.removeprefix("agents.").split(".") if name.startswith("agents.") else [name]
    return ": ".join([*map(words, roles), say(f"field.{key}")])


def tokens(count: int | None) -> str:
    return say("frame.unknown") if count is None else describe_tokens(count)


def dollars(amount: float | None, known: float = 0) -> str:
    """`known` is the part that has a price, where the whole has none."""
    if amount is None and known:
        return phrase(language(), "night.cost_floor", known=describe_dollars(known))
    return say("frame.unknown") if amount is None else describe_dollars(amount)


def duration(length: timedelta) -> str:
    return re.sub("[a-z]+", lambda unit: say(f"frame.unit_{unit[0]}"), describe_duration(length))


def day_name(day: date) -> str:
    weekday, month = say("frame.weekdays").split()[day.weekday()], say("frame.months").split()[day.month - 1]
    return say("frame.day", weekday=weekday, day=day.day, month=month)


def clock(moment: datetime, zone: str) -> str:
    local, today = moment.astimezone(ZoneInfo(zone)), datetime.now(ZoneInfo(zone)).date()
    day = say(near) if (near := _NEAR_DAYS.get((local.date() - today).days)) else day_name(local)
    if not near and local.year != today.year:
        day = say("frame.dated", day=day, year=local.year)
    return f"{day} {local:%H:%M}"


def exact(moment: datetime, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M} {zone}"


def local_stamps(text: str, zone: str) -> str:
    """One of our files, with the times that we stamped in it moved to the page's time zone."""

    def moved(stamp: re.Match[str]) -> str:
        try:
            return stamp[1] + exact(datetime.fromisoformat(f"{stamp[2]}Z"), zone)
        except (ValueError, OverflowError):
            return stamp[0]

    return _STAMP.sub(moved, text)


def relative(moment: datetime) -> str:
    gap = moment - datetime.now(UTC)
    unit = timedelta(hours=1) if abs(gap) > timedelta(hours=3) else timedelta(minutes=1)
    count = round(gap / unit) if gap > timedelta() else -gap // unit
    if count == 0:
        return say("frame.soon" if gap > timedelta() else "frame.just_now")
    length = f"1 {say('frame.unit_min')}" if count == 1 else duration(count * unit)
    return say("frame.in" if gap > timedelta() else "frame.ago", length=length)
