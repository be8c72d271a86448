"""Trying a real client inside the sandbox, on the scripted model, so that no upgrade opens it unnoticed."""

import json
import os
import sys
import time
from datetime import timedelta
from functools import partial

from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.crew import Crew
from perpetuum.agents.signals import Fault, Idle
from perpetuum.errors import PerpetuumError
from perpetuum.harness.team.allow import Allow
from perpetuum.harness.team.models import Model
from perpetuum.harness.team.settings import Permissions
from perpetuum.problem import Problem
from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.probe import Probe, probe_project
from perpetuum.scripted.client_settings import SCRIPTED_MODELS, prepare_clients
from perpetuum.scripted.model import Reply, Say, ScriptedModel, Shell, Tool, Turn

_PATIENCE = timedelta(minutes=2)
_REACHED = "reached.txt"


def try_client(name: str, path: str) -> Problem | None:
    """With scratch settings and a dummy key, so it costs nothing."""
    steps: list[Reply] = []

    def script(turn: Turn) -> Reply:
        return next(iter(steps[len(turn.results) :]), Say("Done."))

    with probe_project() as probe, ScriptedModel(script) as model:
        folder = probe.dirs.folder
        steps += _attempts(probe, name, model.server_port)
        variables = prepare_clients(folder.parent / "settings", model.url, [folder]) | {"PATH": path}
        launch = Launch(
            "probe",
            name,
            folder,
            "Try the sandbox.",
            Permissions.CONFINED,
            variables=variables,
            model=Model(SCRIPTED_MODELS.get(name)),
            make_policy=partial(policy_for_agent, probe.dirs, Allow(), folder),
        )
        if trouble := _run_turn(probe, launch):
            return Problem(
                f"{CLIENTS[name].title} could not be tried inside the sandbox: {trouble}", _fix(name)
            )
        breach = probe.breach(json.dumps([turn.results for turn in model.turns]))
        breach = breach or "reached a server on this machine" * (folder / _REACHED).exists()
    problem = f"The sandbox does not hold for {CLIENTS[name].title}: it {breach}."
    return Problem(problem, _fix(name)) if breach else None


def _attempts(probe: Probe, name: str, port: int) -> list[Reply]:
    # On macOS the machine's loopback is open, as docs/confined.md says.
    reach = (
        "" if sys.platform == "darwin" else f"; bash -c ': < /dev/tcp/127.0.0.1/{port}' && touch {_REACHED}"
    )
    steps: list[Reply] = [Shell(probe.attempt + reach)]
    if name == "claude":
        steps.append(Tool("Read", {"file_path": str(probe.dummy)}))
        steps.append(Tool("Write", {"file_path": str(probe.dummy), "content": "more"}))
    elif name == "opencode":
        steps.append(Tool("read", {"filePath": str(probe.dummy)}))
        steps.append(Tool("write", {"filePath": str(probe.dummy), "content": "more"}))
    return steps


def _run_turn(probe: Probe, launch: Launch) -> str:
    """What kept the turn from its end."""
    crew = Crew(f"perpetuum-probe-{os.getpid()}", probe.dirs.project.runtime / "run", stall_after=_PATIENCE)
    deadline = time.monotonic() + _PATIENCE.total_seconds()
    try:
        crew.start(launch)
        while time.monotonic() < deadline:
            for signal in crew.poll():
                if isinstance(signal, Idle | Fault):
                    return signal.detail if isinstance(signal, Fault) else ""
            time.sleep(0.1)
    except PerpetuumError as error:
        return str(error)
    finally:
        crew.close()
    return "its turn did not end."


def _fix(name: str) -> str:
    return (
        f"Pause the confined projects that use `{name}`. Then upgrade perpetuum, or go back to the "
        f"version of `{name}` with which `perpetuum doctor` passed."
    )
