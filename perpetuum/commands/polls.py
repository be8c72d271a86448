"""Running the pollers. Each starts and ends its own poll, with `timers.keep_polling`."""

from collections.abc import Callable, Collection

from perpetuum.commands.jobs import poll_slurm
from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Home
from perpetuum.run.announce import PHONE
from perpetuum.run.announce.phone import poll_phone
from perpetuum.run.jobs import SLURM_POLL
from perpetuum.run.slots import LINE, poll_line
from perpetuum.timers.polls import note_poll

# Each returns its warnings, and does nothing but end its poll when it has nothing to look for.
POLLERS: dict[str, Callable[[Home], list[str]]] = {PHONE: poll_phone, LINE: poll_line, SLURM_POLL: poll_slurm}


def run_polls(home: Home, only: Collection[str] | None = None) -> list[str]:
    """Returns warnings. A poller that fails stops no other."""
    warnings = []
    for name in [name for name in POLLERS if name in (only or POLLERS) and home.path.is_dir()]:
        try:
            note_poll(home, name)
            warnings += POLLERS[name](home)
        except (PerpetuumError, OSError) as error:
            warnings.append(str(error))
    return warnings
