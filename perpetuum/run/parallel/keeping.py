"""The process of one keeper under `parallel`, as its dispatcher starts it."""

import os
import signal
import sys
import threading
from datetime import datetime
from pathlib import Path

from perpetuum.errors import PerpetuumError, Unreadable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.log import label_lines, say
from perpetuum.harness.schedule import read_schedule
from perpetuum.run.opening import give_up, open_run
from perpetuum.run.tick_log import TickLog
from perpetuum.sandbox import NoSandbox


def keep(home: str, project_id: str, slot: str, started_at: str, trigger: str, leash: str) -> int:
    """Return the exit status. How the run ended is in its receipt."""
    project, now = Project(Home(Path(home)), project_id), datetime.fromisoformat(started_at)
    threading.Thread(target=_stop_at_end_of, args=(int(leash),), daemon=True).start()
    log = TickLog(project)
    label_lines(f"[{slot}] ")
    try:
        try:
            open_run(project, read_schedule(project), trigger, log, now, slot=int(slot))
        except (Unreadable, OSError, NoSandbox) as error:
            give_up(project, error, log)
    except (PerpetuumError, OSError) as error:
        say(project, f"perpetuum: {error}", keep=False)
        return 1
    return 0


def _stop_at_end_of(pipe: int) -> None:
    """The dispatcher writes nothing. The pipe closes when it is told to stop, or dies."""
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    sys.exit(keep(*sys.argv[1:]))
