"""The project's own tmux server. The user's server and their tmux.conf are never used."""

import hashlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from perpetuum.agents.environment import agent_environment
from perpetuum.errors import Failed
from perpetuum.harness.home import Home
from perpetuum.subprocesses import run_captured

_TIMEOUT = 10
_LOOKS_AT_AN_END = 10  # A busy tmux may hear of it later than we do.
# A client that writes more has started. The server's own PATH may hold a folder that agents write.
_TAKE_FIRST_WORDS = f"PATH={os.defpath}; exec head -c 2000"
_ABSENT = ("can't find", "no server running", "(No such file or directory)", "no current target")
_CLOSING = ("server exited", "lost server")
_OPTIONS = {
    "remain-on-exit": "on",  # a dead client's last words are the evidence
    "exit-empty": "off",  # or a start could meet a server that is just leaving
    "detach-on-destroy": "off",  # whoever watches an agent that ends is shown another
    "default-size": "120x40",
    "default-shell": "/bin/sh",
    "history-limit": "200",
    "update-environment": "",
    "status-left": "#S  ",
    "status-left-length": "40",
    "status-right": "Ctrl-b d: leave",
}


def socket_name(home: Home, project_id: str, slot: int | None = None) -> str:
    """Two homes may each hold a project of this name."""
    digest = hashlib.sha256(os.fsencode(home.path.resolve())).hexdigest()[:8]
    return f"perpetuum-{project_id[:32]}-{digest}" + (f"-{slot}" if slot else "")


class SessionGone(Failed):
    """tmux answered that the session, or the whole server, does not exist."""


class Tmux:
    def __init__(self, socket: str) -> None:
        self.socket = socket

    def start(self, name: str, command: Sequence[str], marker: Mapping[str, str]) -> int:
        """Run `command` in a new session, and return its pid. A new server carries `marker`."""
        options = [("set-option", "-g", option, value) for option, value in _OPTIONS.items()]
        session = ("new-session", "-d", "-s", name, "-P", "-F", "#{pane_pid}")
        # tmux 3.5 moves each pane out of the service's cgroup, if it can reach the session bus.
        variables = {**marker, "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        # tmux drops what a program wrote just before it ended, unless the pane is piped somewhere.
        piped = ("pipe-pane", "-t", _pane(name), _TAKE_FIRST_WORDS)
        return int(self._run(*options, (*session, *command), piped, variables=variables))

    def set_default_command(self, command: str) -> None:
        """For sessions that others open on this server. Their keys, too, must get past a watcher."""
        alias = " ".join(["send-keys=send-keys", *self._from_nobody])
        self._run(
            ("set-option", "-g", "default-command", command), ("set-option", "-s", "command-alias[99]", alias)
        )

    def has_session(self, name: str) -> bool:
        try:
            self._run(("has-session", "-t", f"={name}"))
        except SessionGone:
            return False
        return True

    def screen(self, name: str) -> str:
        # The notice that a pane is dead pushes its first line into the history.
        text = self._run(("capture-pane", "-p", "-S", "-5", "-t", _pane(name)))
        return text.strip("\n") + "\n"

    def styled_screen(self, name: str) -> str:
        return self._run(("capture-pane", "-p", "-e", "-t", _pane(name)))

    def cursor_row(self, name: str) -> int | None:
        """None while the cursor is hidden."""
        row = self._run(("display-message", "-p", "-t", _pane(name), "#{?cursor_flag,#{cursor_y},}")).strip()
        return int(row) if row else None

    def submit(self, name: str, heading: str, text: str) -> None:
        """Paste the heading, if any, and then the text, both or neither, and press Enter."""
        paste = ("paste-buffer", "-p", "-d", "-t", _pane(name), "-b")
        headed = [("set-buffer", "-b", f"{name}.heading", heading), (*paste, f"{name}.heading")]
        self._run(
            ("load-buffer", "-b", f"{name}.text", "-"),
            # In copy mode, tmux would leave out the brackets that mark a paste.
            ("copy-mode", "-q", "-t", _pane(name)),
            *(headed if heading else ()),
            (*paste, f"{name}.text"),
            text=text,
        )
        self.press(name, "Enter")

    def was_killed(self, name: str) -> bool:
        """Whether a signal ended the session's program. After a no, its last words are on the screen."""
        ending = ("display-message", "-p", "-t", _pane(name), "#{pane_dead}:#{pane_dead_status}")
        with suppress(Failed):
            for _ in range(_LOOKS_AT_AN_END):
                # tmux can miss the end of a pane's process, until another of its children ends.
                if re.fullmatch(r"1:\d+", self._run(("run-shell", "true"), ending).strip()):
                    return False
                time.sleep(0.05)
            return True
        return False

    def attended(self, name: str) -> bool:
        """Whether a person is attached who can type."""
        return "0" in self._run(("list-clients", "-t", f"={name}", "-F", "#{client_readonly}"))

    def press(self, name: str, *keys: str) -> None:
        send = ("send-keys", *self._from_nobody, "-t", _pane(name), *keys)
        self._run(("copy-mode", "-q", "-t", _pane(name)), send)

    def kill_session(self, name: str) -> None:
        self._run(("kill-session", "-t", f"={name}"))

    def kill_server(self) -> None:
        self._run(("kill-server",))

    def attach_command(self, name: str | None = None, writable: bool = False) -> list[str]:
        """For a person's terminal, which may itself be inside their own tmux."""
        command = ["env", "-u", "TMUX", "-u", "TMUX_TMPDIR", *self._program(), "attach-session"]
        return command + ([] if writable else ["-r"]) + (["-t", f"={name}"] if name else [])

    @cached_property
    def _from_nobody(self) -> tuple[str, ...]:
        """tmux 3.7 sends keys in the name of whoever is attached, and refuses if they only watch."""
        has_flag = "-c target-client" in self._run(("list-commands", "send-keys"))  # since 3.4
        return ("-c", "perpetuum") if has_flag else ()

    def _program(self) -> list[str]:
        if not (program := shutil.which("tmux")):
            raise Failed("tmux is not on PATH. Install it, then run `perpetuum install-units` again.")
        return [str(Path(program).absolute()), "-u", "-f", os.devnull, "-L", self.socket]

    def _run(self, *commands: Sequence[str], text: str = "", variables: Mapping[str, str] = {}) -> str:
        words = [word for command in commands for word in (";", *command)][1:]
        environment = agent_environment(variables)
        try:
            result = run_captured(
                [*self._program(), *words], input=text, env=environment, cwd="/", timeout=_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"tmux did not answer within {_TIMEOUT} s on the socket {self.socket}.") from None
        if result.returncode or (result.stderr and not result.stdout):
            gone = any(phrase in result.stderr for phrase in _ABSENT + _CLOSING)
            raise (SessionGone if gone else Failed)(f"tmux: {result.stderr.strip()}")
        return result.stdout


def _pane(name: str) -> str:
    # Without `=`, executor-1 would also match executor-10. A person may have opened further panes.
    return f"={name}:0.0"
