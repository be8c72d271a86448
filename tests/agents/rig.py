"""A Crew with one real client, a scripted model and a clock that a test can wind forward."""

import json
import os
import subprocess
import termios
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest

from perpetuum.agents.clients.codex.hooks import list_hooks
from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.crew import Crew
from perpetuum.agents.environment import agent_environment
from perpetuum.agents.signals import Fault, Idle
from perpetuum.agents.tmux import Tmux
from perpetuum.harness.team.models import Model
from perpetuum.harness.team.settings import Permissions
from perpetuum.scripted.client_settings import SCRIPTED_MODELS, prepare_clients
from perpetuum.scripted.model import Say, ScriptedModel
from tests.support import wait_for

AGENT = "executor-1"


def only(*clients):
    return pytest.mark.parametrize("client", clients)


core = pytest.mark.core  # See conftest.py.


def in_order(*replies):
    """A script that makes these tool calls in each turn, and then ends it."""
    return lambda turn: (*replies, Say("finished"))[min(len(turn.results), len(replies))]


@contextmanager
def attached(tmux, name, *, writable):
    """A person's terminal on that session. Gives its keyboard."""
    keyboard, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (30, 100))
    command = tmux.attach_command(name, writable)
    viewer = subprocess.Popen(command, stdin=terminal, stdout=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    threading.Thread(target=_drain, args=(os.dup(keyboard),), daemon=True).start()
    try:
        clients = ["tmux", "-L", tmux.socket, "list-clients"]
        wait_for(lambda: subprocess.run(clients, capture_output=True).stdout)
        yield keyboard
    finally:
        viewer.kill()
        viewer.wait()
        os.close(keyboard)


def _drain(display):
    with suppress(OSError), os.fdopen(display, "rb", buffering=0) as output:
        while output.read(65536):
            pass


class Rig:
    def __init__(self, client, scratch, folder):
        self.client, self.scratch, self.folder = client, scratch, folder
        self.model = ScriptedModel(in_order())
        self.tmux = Tmux(f"test-{uuid.uuid4().hex[:12]}")
        self.run_folder = scratch / "a run's folder"
        self.skipped = 0
        self.crew = Crew(self.tmux.socket, self.run_folder, stall_after=timedelta(minutes=20), clock=self.now)
        self.usual_model = Model(SCRIPTED_MODELS.get(client))
        self.at_work = "esc interrupt" if client == "opencode" else "esc to interrupt"  # on its screen
        self.signals = []
        self._unread = []
        self.settings = scratch / "settings" / client
        self.prepare([folder])

    def __enter__(self):
        self.model.__enter__()
        return self

    def __exit__(self, *_):
        self.crew.close()
        self.model.__exit__()

    def now(self):
        return time.monotonic() + self.skipped

    def prepare(self, trusted, **options):
        self.variables = prepare_clients(self.settings.parent, self.model.url, trusted, **options)

    def start(
        self, script=None, prompt="Do the work.", *, name=AGENT, permissions="guarded", writable=(), **more
    ):
        self.model.script = script or self.model.script
        level, more = Permissions(permissions), {"model": self.usual_model, **more}
        return self.crew.start(
            Launch(name, self.client, self.folder, prompt, level, writable, self.variables, **more)
        )

    def poll(self):
        signals = self.crew.poll()
        self.signals += signals
        self._unread += signals
        return signals

    def until(self, condition, *, skipping=0):
        """Poll until the condition holds. Each poll winds the clock on by `skipping` seconds."""

        def step():
            self.skipped += skipping
            self.poll()
            return condition()

        return wait_for(step, 90, lambda: f"{self.signals}\n{self.crew.screen(AGENT)}")

    def next(self, kind, **options):
        """The next signal of that kind. A Fault on the way fails the test."""

        def found():
            while self._unread:
                if isinstance(signal := self._unread.pop(0), kind):
                    return signal
                assert not isinstance(signal, Fault), f"{signal.detail}\n{signal.screen}"
            return None

        return self.until(found, **options)

    def run(self, *replies, **options):
        """The results of one turn that makes these tool calls."""
        self.start(in_order(*replies), **options)
        self.next(Idle)
        return self.model.turns[-1].results

    def until_in_tool(self):
        self.until(lambda: self.crew._terminals[AGENT].reader.in_tool)

    def shows(self, text):
        self.until(lambda: text in self.crew.screen(AGENT))

    def as_person(self, *words):
        command = ["tmux", "-L", self.tmux.socket, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def add_settings(self, text):
        """To the user's own settings.json or config.toml."""
        with (self.settings / ("settings.json" if self.client == "claude" else "config.toml")).open(
            "a"
        ) as file:
            file.write(text)

    def add_own_hook(self, event, command, *, trusted):
        if self.client == "claude":
            hook = {"hooks": [{"type": "command", "command": command}]}
            self.add_settings(json.dumps({"hooks": {event: [hook]}}))
            return
        self.add_settings(f'[hooks]\n{event} = [{{hooks = [{{type = "command", command = "{command}"}}]}}]\n')
        if trusted:
            (hook,) = list_hooks(CLIENTS["codex"].find(), [], agent_environment(self.variables))
            self.add_settings(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
