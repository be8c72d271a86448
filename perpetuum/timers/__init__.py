"""systemd and launchd."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perpetuum.harness.home import Home
    from perpetuum.timers.manager import Manager


def current_manager(home: "Home") -> "Manager | None":
    """This user's service manager, if one answers."""
    # Imported here: every run loads this package, for `status` and `awake` alone.
    from perpetuum.timers.launchd import Launchd
    from perpetuum.timers.manager import Manager
    from perpetuum.timers.systemd import Systemd

    return next((Manager(home, backend) for backend in (Systemd(), Launchd()) if backend.answers()), None)
