"""The terminals of one run."""

import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from perpetuum.agents import cc_use
from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.confinement import with_sandbox
from perpetuum.agents.environment import RUN_MARKER, TERMINAL_MARKER, agent_environment
from perpetuum.agents.launcher import start_prompt, write_launcher, write_shim
from perpetuum.agents.own_places import make_temp_folder, remove_temp_folder, write_git_shim
from perpetuum.agents.processes import end_marked, identify, sweep
from perpetuum.agents.signals import Signal
from perpetuum.agents.terminal import Terminal
from perpetuum.agents.tmux import Tmux
from perpetuum.agents.traces import Spent, agent_folder, forget_transcripts, scratch_folder
from perpetuum.agents.watchdog import Watchdog
from perpetuum.errors import Failed
from perpetuum.files import read_tail
from perpetuum.harness.runtime.counts import ByModel
from perpetuum.harness.runtime.quota import Quota
from perpetuum.harness.runtime.records import ProcessId
from perpetuum.harness.team.settings import Permissions
from perpetuum.sandbox import SLOT


class Crew:
    """The agents' terminals of one run: starts them, hears them, types into them and ends them.

    The default clock stops while the machine sleeps, on Linux and on macOS. `mask` takes the secrets out of
    all that is sent to a terminal or read from it. A `slot` is for a run that has others beside it.
    """

    def __init__(
        self,
        socket: str,
        run_folder: Path,
        *,
        stall_after: timedelta,
        clock: Callable[[], float] = time.monotonic,
        mask: Callable[[str], str] = str,
        slot: int | None = None,
    ) -> None:
        self._tmux = Tmux(socket)
        self._run_folder = run_folder
        self._watchdog = Watchdog()
        self._marker = {RUN_MARKER: str(run_folder), **self._watchdog.marker}
        self._stall_after = stall_after.total_seconds()
        self._clock, self._mask = clock, mask
        self._slot = slot
        self._own = {SLOT: str(slot or 1)}
        self._terminals: dict[str, Terminal] = {}
        self._spent: dict[str, Spent] = {}
        self._with_scratch: set[str] = set()

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """For any process of this run: the allow-list, these variables, and `perpetuum` on PATH."""
        if self._slot and "TMPDIR" not in self._own:
            write_git_shim(self._run_folder / "bin")
            self._own["TMPDIR"] = str(make_temp_folder(self._run_folder))
        environment = agent_environment({**variables, **self._own, **self._marker})
        write_shim(self._run_folder / "bin")
        return environment | {"PATH": f"{self._run_folder / 'bin'}{os.pathsep}{environment['PATH']}"}

    def start(self, launch: Launch) -> ProcessId:
        prompt = start_prompt(self._mask(launch.prompt), self._folder(launch.name) / "prompt.md")
        terminal, launcher = self._prepare(replace(launch, prompt=prompt))
        try:
            terminal.process = identify(self._tmux.start(launch.name, launcher, self._marker))
        except Failed:
            self._tidy(launch.name)
            self._remove_scratch(launch.name)
            raise
        self._terminals[launch.name] = terminal
        return terminal.process

    def expect(self, launch: Launch) -> str:
        """Get ready for a child that cc-use will start in a session of its name. Returns what to send it."""
        terminal, launcher = self._prepare(replace(launch, prompt=""))
        folder = self._folder(launch.name)
        cc_use.write_stand_ins(folder, CLIENTS, launcher)
        self._tmux.set_default_command(cc_use.write_shell(folder.parent))
        self._terminals[launch.name] = terminal
        return cc_use.write_prompt(folder, self._mask(launch.prompt))

    def process(self, name: str) -> ProcessId | None:
        """None until an expected child has started, and once an agent is stopped."""
        return self._terminals[name].process if name in self._terminals else None

    def poll(self) -> list[Signal]:
        now = self._clock()
        return [signal for each in self._terminals.values() for signal in each.poll(now)]

    def send(self, name: str, message_id: str, text: str) -> None:
        """It waits for the end of a turn in progress. Then `poll` gives Delivered, or a Fault."""
        self._terminals[name].send(message_id, self._mask(text), self._clock())

    def screen(self, name: str) -> str:
        """Live, or else as it was when the agent was stopped."""
        if terminal := self._terminals.get(name):
            return terminal.screen()
        path = self._folder(name) / "screen.txt"
        return read_tail(path).decode(errors="replace")

    def tokens(self, name: str) -> int | None:
        """What a token budget counts of `counts`."""
        counts = self.counts(name)
        return None if counts is None else sum(each.tokens for each in counts.values())

    def counts(self, name: str) -> ByModel | None:
        """All that an agent has used, living or stopped. None if its transcript's format is unknown."""
        return self._spent_by(name).counts

    def quota(self, name: str) -> tuple[Quota, ...]:
        """The subscription's windows, as that agent's client last reported them."""
        return self._spent_by(name).quota

    def stop(self, name: str, *, keep_scratch: bool = False) -> None:
        """With `keep_scratch`, the next of its name finds the drafts in its scratch folder."""
        if name in self._terminals:
            self._terminals[name].save_screen()
            end_marked(TERMINAL_MARKER, str(self._folder(name)))
            with suppress(Failed):
                self._tmux.kill_session(name)
            self._retire(name)
        if not keep_scratch:
            self._remove_scratch(name)

    def forget(self, name: str) -> None:
        """Drop what a stopped agent has used, so that the next of its name counts from nothing."""
        self._spent.pop(name, None)
        forget_transcripts(self._folder(name))

    def close(self) -> None:
        for terminal in self._terminals.values():
            terminal.save_screen()
        sweep(self._tmux.socket, self._run_folder)
        self._watchdog.stop()
        if self._slot:
            remove_temp_folder(self._run_folder)
        for name in list(self._terminals):
            self._retire(name)
        for name in list(self._with_scratch):
            self._remove_scratch(name)

    def _folder(self, name: str) -> Path:
        return agent_folder(self._run_folder, name)

    def _spent_by(self, name: str) -> Spent:
        if terminal := self._terminals.get(name):
            return Spent(terminal.reader.counts, terminal.reader.quota)
        return self._spent.get(name, Spent({}))

    def _prepare(self, launch: Launch) -> tuple[Terminal, list[str]]:
        client, folder = CLIENTS[launch.client], self._folder(launch.name)
        if not launch.folder.is_dir():
            raise Failed(f"The working folder {launch.folder} is gone. Restore it, or correct project.yaml.")
        ours = {TERMINAL_MARKER: str(folder), cc_use.SOCKET_VARIABLE: self._tmux.socket}
        variables = self.environment({**launch.variables, **client.variables, **ours})
        scratch = scratch_folder(self._run_folder, launch.name)
        scratch.mkdir(parents=True, exist_ok=True)
        self._with_scratch.add(launch.name)
        launch = replace(launch, variables=variables, writable=(*launch.writable, scratch))
        if launch.permissions is Permissions.CONFINED:
            launch = with_sandbox(launch, self._run_folder)
        # Codex is handed these on its command line.
        ours = {name: value for name, value in launch.variables.items() if name.startswith("PERPETUUM_")}
        secret = {name for name, value in ours.items() if self._mask(value) != value}
        command = client.command(launch, {k: v for k, v in launch.variables.items() if k not in secret})
        (folder / "hooks").mkdir(parents=True, exist_ok=True)
        stdin = launch.prompt if client.prompt_by_stdin else ""
        launcher = write_launcher(folder / "launch.sh", launch.folder, command, launch.variables, stdin)
        self._watchdog.start()
        terminal = Terminal(self._tmux, client, launch, folder, self._clock(), self._stall_after, self._mask)
        return terminal, launcher

    def _retire(self, name: str) -> None:
        self._terminals[name].read(thorough=True)
        self._spent[name] = self._spent_by(name)
        del self._terminals[name]
        self._tidy(name)

    def _tidy(self, name: str) -> None:
        for file in ("launch.sh", "launch.in"):
            (self._folder(name) / file).unlink(missing_ok=True)
        shutil.rmtree(self._folder(name) / "hooks", ignore_errors=True)

    def _remove_scratch(self, name: str) -> None:
        self._with_scratch.discard(name)
        shutil.rmtree(scratch_folder(self._run_folder, name), ignore_errors=True)
