"""When the report's timer calls the heartbeat: once a day, and only while no news is good news."""

from collections.abc import Sequence
from datetime import date

from perpetuum.harness.home import Home
from perpetuum.health.pending import Need, Pending
from perpetuum.health.survey import pending
from perpetuum.run.announce import announce
from perpetuum.run.announce.channels import read_channels
from perpetuum.run.announce.heartbeat import call_heartbeat, record_beat

_STOPS_WORK = (Need.ESCALATION, Need.UNREADABLE, Need.PROJECT, Need.TIMER)


def beat(home: Home, url: str, day: date, *, reported: bool) -> str:
    """Make this day's call, and return a warning if it failed or was left out."""
    for project in home.projects():  # Without a report, nothing else may have tried again today.
        announce(project)
    fault = untold(pending(home), notifies=bool(read_channels(home).notify), reported=reported)
    if fault:
        warning = f"The heartbeat was left out, so that its monitor tells you of this: {fault.title}"
    else:
        warning = call_heartbeat(home, url)
    record_beat(home, url, day, warning)
    return warning


def untold(needs: Sequence[Pending], *, notifies: bool, reported: bool) -> Pending | None:
    """Return a fault of which no notification has told the human."""
    for need in needs:
        if need.kind is Need.NOTIFICATION and need.project:
            return need
        if need.kind in _STOPS_WORK and not (notifies and (reported or need.kind is Need.ESCALATION)):
            return need
    return None
