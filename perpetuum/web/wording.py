"""The board's words in the browser's language, and times and stored names as a person says them."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from flask import has_request_context, request
from markupsafe import Markup
from werkzeug.http import parse_accept_header

from perpetuum.formats.amounts import describe_cost
from perpetuum.formats.durations import describe_duration
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.i18n import LANGUAGES, N_, NC_, passed_on, translate, unfilled
from perpetuum.web import labels, prose

_NEAR_DAYS = {-1: N_("yesterday"), 0: N_("today"), 1: N_("tomorrow")}
_UNITS = {
    "s": NC_("unit of time", "s"),
    "min": NC_("unit of time", "min"),
    "h": NC_("unit of time", "h"),
    "days": NC_("unit of time", "days"),
}

# As `stamp` writes them: the end of a heading in history.md, and the line that opens a note in a Story.
_STAMP = re.compile(r"(?m)(^## .* · |^\*\*)(\d{4}-\d\d-\d\d \d\d:\d\d) UTC(?=\**$)")


def language() -> str:
    return _preferred(request.environ.get("HTTP_ACCEPT_LANGUAGE", "")) if has_request_context() else "en"


@lru_cache(maxsize=16)
def _preferred(header: str) -> str:
    """The first that we have. Werkzeug's own match would answer `zh-CN, en` in English."""
    asked = sorted(parse_accept_header(header), key=lambda each: -each[1])
    tags = (tag.partition("-")[0].lower() for tag, quality in asked if quality)
    return next((tag for tag in tags if tag in LANGUAGES), "en")


def gettext(message: str, /, **values: object) -> str:
    """Return the message in the language of this request, filled in."""
    return translate(language(), message, **values)


def gettext_markup(message: str, /, **values: object) -> Markup:
    """Return the message as HTML, for the templates' `_`. A value stays text, unless it is Markup."""
    markup = _marked_up(language(), message)
    return markup.format(**values) if values else markup


def pgettext_markup(context: str, message: str, /, **values: object) -> Markup:
    return gettext_markup(NC_(context, message), **values)


@cache
def _marked_up(language: str, message: str) -> Markup:
    return prose.with_code(unfilled(language, message))


def cause(text: str) -> str:
    """Return an error or a problem, which was made in English, in the language of this request."""
    return passed_on(language(), text)


def with_code(message: str) -> Markup:
    """Return such a text with its `commands` set as code."""
    return prose.with_code(cause(message) if type(message) is str else message)


def script_words() -> dict[str, str]:
    return {name: gettext(message) for name, message in labels.SCRIPT.items()}


def words(name: str) -> str:
    """`in_progress` is "In progress"."""
    known = labels.NAMES.get(re.sub(r"\W+", "_", name))
    return gettext(known) if known else re.sub("[_-]", " ", name).capitalize()


def field_label(name: str) -> str:
    """`agents.executor.model` is "Executor: Model"."""
    *roles, key = name.removeprefix("agents.").split(".") if name.startswith("agents.") else [name]
    return ": ".join([*map(words, roles), gettext(labels.FIELDS[key])])


def tokens(count: int | None) -> str:
    return gettext("unknown") if count is None else describe_tokens(count)


def dollars(amount: float | None, known: float = 0) -> str:
    return describe_cost(amount, known, language())


def duration(length: timedelta) -> str:
    return re.sub("[a-z]+", lambda unit: gettext(_UNITS[unit[0]]), describe_duration(length))


def day_name(day: date) -> str:
    weekday = gettext("Mon Tue Wed Thu Fri Sat Sun").split()[day.weekday()]
    month = gettext("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec").split()[day.month - 1]
    return gettext("{weekday} {day} {month}", weekday=weekday, day=day.day, month=month)


def clock(moment: datetime, zone: str) -> str:
    local, today = moment.astimezone(ZoneInfo(zone)), datetime.now(ZoneInfo(zone)).date()
    near = _NEAR_DAYS.get((local.date() - today).days)
    day = gettext(near) if near else day_name(local)
    if not near and local.year != today.year:
        day = gettext("{day} {year}", day=day, year=local.year)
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
        return gettext(N_("in a moment") if gap > timedelta() else N_("just now"))
    length = f"1 {gettext(_UNITS['min'])}" if count == 1 else duration(count * unit)
    return gettext(N_("in {length}") if gap > timedelta() else N_("{length} ago"), length=length)
