"""Times and stored names, as a person says them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from perpetuum.formats.durations import describe_duration

_NEAR_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}


def clock(moment: datetime, zone: str) -> str:
    local, today = moment.astimezone(ZoneInfo(zone)), datetime.now(ZoneInfo(zone)).date()
    day = f"{local:%a} {local.day} {local:%b}" + ("" if local.year == today.year else f" {local.year}")
    return f"{_NEAR_DAYS.get((local.date() - today).days, day)} {local:%H:%M}"


def relative(moment: datetime) -> str:
    gap = moment - datetime.now(UTC)
    unit = timedelta(hours=1) if abs(gap) > timedelta(hours=3) else timedelta(minutes=1)
    count = round(gap / unit) if gap > timedelta() else -gap // unit
    if count == 0:
        return "in a moment" if gap > timedelta() else "just now"
    length = "1 min" if count == 1 else describe_duration(count * unit)
    return f"in {length}" if gap > timedelta() else f"{length} ago"


def words(name: str) -> str:
    """`in_progress` is "In progress"."""
    return name.replace("_", " ").replace("-", " ").capitalize()
