"""An agent's client in a person's own terminal, with the permissions that it has in a run."""

import os
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.confinement import with_sandbox
from perpetuum.agents.environment import TERMINAL_MARKER, agent_environment
from perpetuum.agents.processes import end_marked
from perpetuum.agents.traces import agent_folder, scratch_folder
from perpetuum.files import write_atomic
from perpetuum.harness.team.settings import Permissions

_TERMINAL = ("TERM", "COLORTERM", "TERM_PROGRAM", "TERMINFO")
# A resumed agent remembers our commands, and would go on reporting and editing its Story.
_NO_COMMANDS = "#!/bin/sh\necho 'perpetuum: This is only a talk, which changes no Story.' >&2\nexit 2\n"


def talk(launch: Launch, folder: Path, session: str | None) -> int:
    """Run the client until the person leaves it, and return its status. `folder` takes our files."""
    client, own = CLIENTS[launch.client], agent_folder(folder, launch.name)
    scratch = scratch_folder(folder, launch.name)
    for each in (own / "hooks", scratch):
        each.mkdir(parents=True, exist_ok=True)
    write_atomic(folder / "bin" / "perpetuum", _NO_COMMANDS, mode=0o755)
    terminal = {name: os.environ[name] for name in _TERMINAL if name in os.environ}
    variables = agent_environment(
        {**terminal, **launch.variables, **client.variables, TERMINAL_MARKER: str(own)}
    )
    variables["PATH"] = f"{folder / 'bin'}{os.pathsep}{variables['PATH']}"
    launch = replace(launch, variables=variables, writable=(scratch,))
    if launch.permissions is Permissions.CONFINED:
        launch = with_sandbox(launch, folder)
    command = client.chat(client.command(launch, launch.variables), launch, session)
    # Ctrl-C is the client's. A closed terminal must still let our caller clear away.
    handlers = {signal.SIGINT: lambda *_: None, signal.SIGHUP: _leave, signal.SIGTERM: _leave}
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        environment = {**launch.variables, "PWD": str(launch.folder)}
        return subprocess.run(command, cwd=launch.folder, env=environment, check=False).returncode
    finally:
        end_marked(TERMINAL_MARKER, str(own))
        for number, handler in before.items():
            signal.signal(number, handler)


def _leave(number: int, _frame: object) -> None:
    signal.signal(number, lambda *_: None)  # A shell passes a hang-up on a second time.
    raise SystemExit(128 + number)
