"""The commands that timers call, in a module of their own so that a tick that is not due loads little."""

from perpetuum.cli.parsing.options import project_arg
from perpetuum.harness.home import Home, Project
from perpetuum.run import activation
from perpetuum.timers.polls import overdue_polls


@project_arg
def activate(project: Project) -> None:
    """For timers: start a run if one is due, and stay until it ends.

    Example:
      perpetuum activate shop
    """
    # A machine with only a crontab has no other timer for them.
    if overdue := overdue_polls(project.home):
        _poll(project.home, overdue)
    activation.activate(project)


def poll() -> None:
    """For timers: look now for answers tapped on a phone, a free slot for a deferred run, and Slurm jobs.

    Example:
      perpetuum poll
    """
    _poll(Home.current(), None)


def _poll(home: Home, only: list[str] | None) -> None:
    from perpetuum.cli.output import warn
    from perpetuum.commands.polls import run_polls

    warn(*run_polls(home, only))
