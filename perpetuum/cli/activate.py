"""The command that timers call. It has a module to itself, so that a tick that is not due loads little."""

from perpetuum.cli.options import project_arg
from perpetuum.harness.home import Home
from perpetuum.run import activation


@project_arg
def activate(project: str) -> None:
    """For timers: start a run if one is due, and stay until it ends.

    Example:
      perpetuum activate shop
    """
    activation.activate(Home.current().project(project))
