"""Holds our ticks against two independent judges: cronsim, and the real `systemd-analyze calendar`.

The tests judge a few hundred seeded lines. For more: python -m tests.timers.judges 10000 [SEED]
"""

import random
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from perpetuum.cron.fields import FIELDS
from perpetuum.cron.lines import parse_cron
from perpetuum.errors import Refused
from perpetuum.harness.schedule import Schedule
from perpetuum.harness.ticks import due
from perpetuum.timers.calendars import on_calendar, on_clock_changes

ZONES = [
    "America/Chicago",
    "Europe/Berlin",
    "Europe/Dublin",  # its winter is the exception
    "America/Santiago",  # changes at midnight
    "America/Havana",  # repeats midnight
    "America/Nuuk",  # its gap ends on the next day
    "America/St_Johns",  # -03:30
    "Australia/Lord_Howe",  # changes by half an hour
    "Pacific/Chatham",  # +12:45, and changes at 02:45
    "Antarctica/Troll",  # changes by two hours
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "UTC",
]
# Where the clocks change at midnight or off the hour, cronsim loses or invents ticks of a line with a
# wildcard, or never returns. There, watching the clock takes its place.
BEYOND_CRONSIM = {"America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham"}
TICKS = 6
BATCH = 10


@dataclass(frozen=True)
class Batch:
    zone: ZoneInfo
    start: datetime
    lines: list[str]


def batches(count, seed):
    """Two in three start within hours of a clock change, where the zone has any."""
    chance = random.Random(seed)
    year = datetime.now(UTC).year + 1  # the units' lines for clock changes look only ahead
    for number in range(count // BATCH):
        zone = ZoneInfo(ZONES[number % len(ZONES)])
        start = datetime(year, 1, 1, tzinfo=UTC) + timedelta(seconds=chance.randrange(2 * 365 * 86400))
        if (changes := clock_changes(zone, year)) and chance.random() < 2 / 3:
            start = chance.choice(changes) + timedelta(seconds=chance.randint(-3 * 3600, 3600))
        yield Batch(zone, start, [random_line(chance, start.astimezone(zone)) for _ in range(BATCH)])


@cache
def clock_changes(zone, year):
    hours = [datetime(year, 1, 1, tzinfo=UTC) + timedelta(hours=n) for n in range(2 * 365 * 24)]
    offsets = [hour.astimezone(zone).utcoffset() for hour in hours]
    return [hour for hour, now, before in zip(hours[1:], offsets[1:], offsets, strict=False) if now != before]


def random_line(chance, near):
    words = [random_field(chance, field) for field in FIELDS]
    if chance.random() < 0.4:
        words[1] = ",".join(
            str((near.hour + chance.randint(-1, 3)) % 24) for _ in range(chance.randint(1, 2))
        )
    return " ".join(word if index < 2 or chance.random() < 0.4 else "*" for index, word in enumerate(words))


def random_field(chance, field):
    def spelled(value):
        named = value - field.low < len(field.names) and chance.random() < 0.3
        return chance.choice([str.upper, str.lower])(field.names[value - field.low]) if named else str(value)

    def term():
        first, last = map(spelled, sorted(chance.randint(field.low, field.high) for _ in range(2)))
        step = chance.randint(1, field.high + 2)
        return chance.choice(["*", f"*/{step}", first, last, f"{first}-{last}", f"{first}-{last}/{step}"])

    return ",".join(term() for _ in range(chance.choice([1, 1, 1, 2, 3])))


def our_ticks(line, batch):
    try:
        return [
            tick.astimezone(UTC) for tick in islice(parse_cron(line).after(batch.start, batch.zone), TICKS)
        ]
    except Refused:
        return []


def cronsim_ticks(line, batch):
    try:
        ticks = CronSim(line, batch.start.astimezone(batch.zone))
    except CronSimError:
        return []
    if batch.zone.key in BEYOND_CRONSIM and not ticks.fixup_tz:
        ticks = clock_watcher(ticks, batch)
    # From within a repeated hour, cronsim first offers times of the pass that is over.
    return list(islice((t.astimezone(UTC) for t in ticks if t.astimezone(UTC) > batch.start), TICKS))


def clock_watcher(fields, batch):
    """Look at the clock every minute, as the daemon does, with the fields as cronsim reads them."""
    moment = batch.start.replace(second=0)
    while True:
        clock = moment.astimezone(batch.zone)
        today = clock.month in fields.months and fields.match_day(clock.date())
        if today and clock.hour in fields.hours and clock.minute in fields.minutes:
            yield moment
        moment += timedelta(minutes=1 if today else max(1, 60 * (22 - clock.hour)))


def systemd_firings(calendars, start, count=TICKS):
    """The next firings of each OnCalendar= line."""
    options = [f"--iterations={count}", f"--base-time=@{start.timestamp():.0f}"]
    result = subprocess.run(
        ["systemd-analyze", "calendar", *options, *calendars],
        capture_output=True,
        text=True,
        env={"TZ": "UTC", "PATH": "/usr/bin:/bin"},
    )
    if "Failed to determine next elapse" in result.stderr:
        # A timer passes over such a line until its next firing.
        if len(calendars) == 1:
            return {calendar: [] for calendar in calendars}
        return {calendar: systemd_firings([calendar], start, count)[calendar] for calendar in calendars}
    assert result.returncode == 0, result.stderr
    blocks = result.stdout.split("\n\n")
    found = (re.findall(r"(?:elapse|#\d+): \w+ (\S+ \S+) UTC", block) for block in blocks)
    firings = ([datetime.fromisoformat(f"{moment}Z") for moment in moments] for moments in found)
    return dict(zip(calendars, firings, strict=True))


def timer_firings(calendars, start, until):
    """As a timer does it: after each firing, every line is asked again."""
    while coming := [firing for found in systemd_firings(calendars, start, 1).values() for firing in found]:
        if (start := min(coming)) > until:
            return
        yield start


def against_cronsim(batch):
    for line in batch.lines:
        if (ours := our_ticks(line, batch)) != (theirs := cronsim_ticks(line, batch)):
            yield _verdict("cronsim", line, batch, ours, theirs)


def against_systemd(batch):
    """Every tick has its firing, and only a clock change may add a spare one."""
    ticks = {line: found for line in batch.lines if (found := our_ticks(line, batch))}
    usual = {line: on_calendar([parse_cron(line)], batch.zone) for line in ticks}
    firings = systemd_firings({calendar for line in ticks for calendar in usual[line]}, batch.start)
    for line, ours in ticks.items():
        if ours == sorted({firing for calendar in usual[line] for firing in firings[calendar]})[:TICKS]:
            continue
        calendars = usual[line] + on_clock_changes([parse_cron(line)], batch.zone)
        theirs = list(timer_firings(calendars, batch.start, ours[-1]))
        spare = [firing for firing in set(theirs).difference(ours) if not near_a_change(firing, batch.zone)]
        if spare or not set(theirs).issuperset(ours):
            yield _verdict("systemd", line, batch, ours, theirs)


def near_a_change(moment, zone):
    return len({(moment + timedelta(hours=hours)).astimezone(zone).utcoffset() for hours in (-3, 3)}) > 1


def against_activations(batch):
    """Woken at each tick, and again after it, an activation runs that tick once."""
    for line in batch.lines:
        handled = batch.start
        for tick in our_ticks(line, batch)[:3]:
            schedule, woken = Schedule(batch.zone, (parse_cron(line),)), tick + timedelta(seconds=1)
            first, again = due(schedule, handled, woken), due(schedule, woken, woken + timedelta(seconds=30))
            if (first.tick, first.missed, again.tick) != (tick, 0, None):
                yield f"due: {line!r} in {batch.zone} at {tick}: {first}, then {again}"
            handled = woken


def _verdict(judge, line, batch, ours, theirs):
    def shown(ticks):
        return " ".join(f"{tick.astimezone(batch.zone):%m-%d %H:%M%z}" for tick in ticks)

    start = batch.start.astimezone(batch.zone)
    return (
        f"{judge}: {line!r} in {batch.zone} after {start}\n  ours   {shown(ours)}\n  theirs {shown(theirs)}"
    )


def main(count="10000", seed="1"):
    faults = 0
    for batch in batches(int(count), int(seed)):
        for judge in (against_cronsim, against_systemd, against_activations):
            for verdict in judge(batch):
                faults += 1
                print(verdict, flush=True)
    print(f"{count} lines in {len(ZONES)} zones, {TICKS} ticks each: {faults} disagreements")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
