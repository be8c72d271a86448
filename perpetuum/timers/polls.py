"""Polls: looking for news from outside, on one timer that exists only while some poller needs it.

A poller says so with `timers.keep_polling`, which leaves a file of its name in the home's polls/. That
file puts the timer among the home's jobs, so it outlives a reboot. Its time is that of the last poll.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from perpetuum.files import locked
from perpetuum.harness.home import Home

POLL_MINUTES = 2
_WATCH_SECONDS = 30


def polls_folder(home: Home) -> Path:
    return home.path / "polls"


def wanted_polls(home: Home) -> list[str]:
    return sorted(path.name for path in polls_folder(home).glob("[!.]*"))


def mark_poll(home: Home, name: str, needed: Callable[[], bool]) -> None:
    """`needed` is asked under a lock, so that the last caller's answer is the one that is kept."""
    mark = polls_folder(home) / name
    with locked(home.path / "polls.lock"):
        if not needed():
            mark.unlink(missing_ok=True)
        elif not mark.exists():
            mark.parent.mkdir(exist_ok=True)
            mark.touch()


def note_poll(home: Home, name: str) -> None:
    with locked(home.path / "polls.lock"):
        mark = polls_folder(home) / name
        if mark.exists():
            mark.touch()


def overdue_polls(home: Home) -> list[str]:
    """Those that no timer has seen to, as on a machine that has only a crontab."""
    folder = polls_folder(home)
    return [name for name in wanted_polls(home) if not _changed_within(folder / name, POLL_MINUTES * 60)]


def polls_just_changed(home: Home) -> bool:
    """Whether the watch may still be adding or removing the timer."""
    return _changed_within(polls_folder(home), _WATCH_SECONDS)


def _changed_within(path: Path, seconds: float) -> bool:
    with suppress(OSError):
        return abs(time.time() - path.stat().st_mtime) < seconds
    return False
