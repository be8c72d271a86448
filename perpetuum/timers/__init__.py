"""systemd and launchd."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    from perpetuum.harness.home import Home
    from perpetuum.timers.manager import Manager


def current_manager(home: "Home") -> "Manager | None":
    """This user's service manager, if one answers."""
    # Imported here: every run loads this package, for `status` and `awake` alone.
    from perpetuum.timers.launchd import Launchd
    from perpetuum.timers.manager import Manager
    from perpetuum.timers.systemd import Systemd

    return next((Manager(home, backend) for backend in (Systemd(), Launchd()) if backend.answers()), None)


def keep_polling(home: "Home", name: str, needed: "Callable[[], bool]") -> None:
    """Start or end the poll of that name, and have the timer follow. commands/polls.py says what it runs."""
    from perpetuum.timers.installation import is_recorded
    from perpetuum.timers.polls import mark_poll, wanted_polls

    mark_poll(home, name, needed)
    if is_recorded(home) and (manager := current_manager(home)):
        manager.follow_polls(wanted=bool(wanted_polls(home)))
