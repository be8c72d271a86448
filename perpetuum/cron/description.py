"""A cron line in English."""

from collections.abc import Sequence
from itertools import groupby

from cron_descriptor import Options, get_description

from perpetuum.cron.fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, Field, Values
from perpetuum.cron.lines import Cron, Days


def describe(crons: Sequence[Cron]) -> str:
    """Made from the expanded fields, so that `*/45` is never called "every 45 minutes"."""
    first, *others = dict.fromkeys(_describe(cron, days) for cron in crons for days in cron.days)
    return "; and ".join([first, *(words[0].lower() + words[1:] for words in others)])


def _describe(cron: Cron, days: Days) -> str:
    options = Options()
    options.locale_code = "en_US"
    options.use_24hour_time_format = True
    clock = [_spell(MINUTE, cron.minutes), _spell(HOUR, cron.hours)]
    calendar = [_spell(DAY, days.days), _spell(MONTH, days.months), _spell(WEEKDAY, days.weekdays)]
    words: str = get_description(" ".join(clock + calendar), options)
    # With both day fields given, the library would say "or", where these days must match both.
    words = words.replace(", or on ", ", only on ").replace(", or ", ", ")
    words = words.replace("At 0 minutes past the hour", "On the hour")
    if calendar == ["*"] * 3 and words.startswith("At") and "past the hour" not in words:
        return f"Every day at{words.removeprefix('At')}"
    return words


def _spell(field: Field, values: Values) -> str:
    if values == field.every:
        return "*"
    if field in (MINUTE, HOUR) and len(values) > 1 and values == field.expand(f"*/{values[1]}"):
        even = len(field.every) % values[1] == 0
        if even and (field is MINUTE or len(values) > 3):
            return f"*/{values[1]}"
    pairs = groupby(enumerate(values), lambda pair: pair[1] - pair[0])
    runs = [[value for _, value in run] for _, run in pairs]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)
