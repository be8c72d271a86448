"""The daily call to a monitor such as Healthchecks or Uptime Kuma, which alerts when the call stays away."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from perpetuum.errors import Unreadable
from perpetuum.harness.home import Home
from perpetuum.notify.messages import Verb
from perpetuum.problem import Problem
from perpetuum.run.announce.channels import read_channels
from perpetuum.run.announce.ledger import mark_of
from perpetuum.stored import stored_or, write_stored

_FILE = "heartbeat.json"
_RETRY_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class Beat:
    """heartbeat.json, in the home: how the last daily call went."""

    mark: str = ""  # of its URL
    day: date | None = None
    warning: str = ""  # why it failed, or was left out
    at: datetime | None = None

    def is_owed(self, day: date, now: datetime) -> bool:
        """Under launchd or a crontab, the report's timer fires far more often than is worth a try."""
        return self.day != day or bool(self.warning and self.at and abs(now - self.at) > _RETRY_AFTER)


def call_heartbeat(home: Home, url: str) -> str:
    """Call it now, and return a warning if that failed."""
    return read_channels(home).call([url], Verb.HEARTBEAT)[0].warning


def heartbeat_url(home: Home) -> str | None:
    with suppress(Unreadable, OSError):
        return read_channels(home).heartbeat
    return None


def last_beat(home: Home) -> Beat:
    """It is blank once `heartbeat` has been changed or taken out."""
    beat = stored_or(home.path / _FILE, Beat, Beat())
    return beat if beat.mark and beat.mark == mark_of(heartbeat_url(home) or "") else Beat()


def record_beat(home: Home, url: str, day: date, warning: str) -> None:
    with suppress(OSError):
        write_stored(home.path / _FILE, Beat(mark_of(url), day, warning, datetime.now(UTC)))


def heartbeat_problems(home: Home, *, test: bool) -> Iterator[Problem]:
    """Why the monitor has not heard from us. With `test`, call it now instead."""
    url = heartbeat_url(home)
    warning = call_heartbeat(home, url) if url and test else last_beat(home).warning
    if warning:
        yield Problem(warning, f"Mend that, or correct `heartbeat` in {home.settings_path}.")
