"""The daily report: every project's facts first, and only then whatever may be slow or may fail."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from functools import partial
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from perpetuum.errors import Unreadable
from perpetuum.files import locked
from perpetuum.formats.values import local_zone
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import report_zone
from perpetuum.interrupts import ENDINGS, handling
from perpetuum.report.folder import last_period, scheduled_day
from perpetuum.rights import require_right
from perpetuum.run.announce.heartbeat import heartbeat_url, last_beat

if TYPE_CHECKING:
    from perpetuum.report.writing import Written

AGENTS_AT_ONCE = 3


def write_reports(home: Home, projects: Sequence[Project], *, scheduled: bool = False) -> list["Written"]:
    """With `scheduled`, only those that are due: a timer may fire many times a day."""
    require_right("report")
    enabled, at, zone = _settings(home)
    slot = scheduled_day(at, datetime.now(zone)) if scheduled else None
    if (scheduled and not enabled) or not _due(projects, slot):
        return []
    # A firing that is not due pays for none of these.
    from perpetuum.health.survey import survey_machine
    from perpetuum.report.writing import begin, finish

    stop = threading.Event()  # A signal only sets it, so that the agents get closed.
    # Waiting for the lock, rather than giving up, is what lets the one daily firing meet a report by hand.
    with locked(home.path / "report.lock"), handling(ENDINGS, lambda _: stop.set()):
        machine = survey_machine(home)
        drafts = [begin(project, machine, zone, datetime.now(UTC)) for project in _due(projects, slot)]
        with ThreadPoolExecutor(AGENTS_AT_ONCE) as pool:
            return list(pool.map(partial(finish, slot=slot, stopped=stop.is_set), drafts))


def send_heartbeat(home: Home) -> str:
    """After the timer's reports, call the heartbeat if this day's call is owed. Returns a warning."""
    if not (url := heartbeat_url(home)):
        return ""
    enabled, at, zone = _settings(home)
    now = datetime.now(zone)
    day = scheduled_day(at, now)
    if not last_beat(home).is_owed(day, now):
        return ""
    from perpetuum.report.heartbeat import beat

    return beat(home, url, day, reported=enabled)


def _settings(home: Home) -> tuple[bool, time, ZoneInfo]:
    try:
        settings = home.settings()
    except Unreadable:
        return True, time(), local_zone()  # The report is where the human learns of that file.
    return settings.report.enabled, settings.report.at, report_zone(home)


def _due(projects: Sequence[Project], slot: date | None) -> list[Project]:
    periods = {project: last_period(project) if slot else None for project in projects}
    return [project for project, last in periods.items() if last is None or last.scheduled != slot]
