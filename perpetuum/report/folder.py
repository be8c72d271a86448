"""reports/: a file for each day, and the period that tells where the next report begins."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path

from perpetuum.files import write_atomic
from perpetuum.harness.home import Project
from perpetuum.stored import stored_or, write_stored


@dataclass(frozen=True)
class Period:
    """runtime/report.json: the last report."""

    day: date
    since: datetime
    until: datetime
    scheduled: date | None = None  # the last day whose timed report was finished


def last_period(project: Project) -> Period | None:
    return stored_or(project.runtime / "report.json", Period, None)


def write_period(project: Project, period: Period) -> None:
    write_stored(project.runtime / "report.json", period)


def next_period(last: Period | None, day: date, now: datetime) -> Period:
    """A report begins where the last one ended. A second one on a day replaces the first."""
    if last is None or last.until > now:
        return Period(day, now - timedelta(days=1), now)
    return Period(day, last.since if last.day == day else last.until, now, last.scheduled)


def scheduled_day(report_time: time, local_now: datetime) -> date:
    """The last day whose report time has come."""
    return local_now.date() - timedelta(days=local_now.time() < report_time)


def rename_foreign_report(project: Project, last: Period | None, day: date) -> None:
    """A report of that day that is not ours, such as the earlier perpetuum's, is set aside."""
    path = _dated(project, day)
    if path.exists() and (last is None or last.day != day):
        names = (path.with_name(f"{day}.earlier{number or ''}.md") for number in range(1000))
        path.rename(next(name for name in names if not name.exists()))


def write_report(project: Project, day: date, text: str) -> Path:
    path, latest = _dated(project, day), project.reports_folder / "latest.md"
    write_atomic(path, text)
    # If latest.md is a link to an older day, writing through it would destroy that day's report.
    if latest.is_symlink():
        latest.unlink()
    write_atomic(latest, text)
    return path


def _dated(project: Project, day: date) -> Path:
    return project.reports_folder / f"{day}.md"
