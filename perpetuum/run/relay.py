"""A confined agent cannot write the Harness, so its keeper runs its `perpetuum` commands for it."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import msgspec

from perpetuum.errors import Failed, Refused
from perpetuum.harness.home import Project
from perpetuum.run.requests import ANSWER_SECONDS, Mailbox
from perpetuum.subprocesses import run_captured

NOTICED = "--noticed"
READING = ("story list", "story show", "pending", "job list", "job logs", "rule list", "note list")
# None of these takes a path, once the files of `--…-file` and `--attach` have been read inside the sandbox.
RELAYED = (
    *READING,
    *("story create", "story update", "story cancel", "story archive", "ask", "escalate", "absorb", NOTICED),
    *("rule propose", "note story"),
)
SUFFIX = ".relay"
Identity = Callable[[str], tuple[str, str | None] | None]  # a living agent's role and Story, by its name


def identity_variables(
    project: Project, run_folder: Path, name: str, role: str, story: str | None = None
) -> dict[str, str]:
    """Return the variables by which our commands know which agent gives them."""
    return {
        "PERPETUUM_HOME": str(project.home.path),
        "PERPETUUM_PROJECT": project.id,
        "PERPETUUM_ROLE": str(role),
        "PERPETUUM_AGENT": name,
        "PERPETUUM_STORY": story or "",
        "PERPETUUM_RUN": str(run_folder),
    }


class Relay(msgspec.Struct, frozen=True):
    id: str
    agent: str
    command: str
    arguments: dict[str, Any]


class Relays:
    """Each runs as a process of its own, with that agent's rights and no others."""

    def __init__(self, project: Project, run_folder: Path, commands: Collection[str] = RELAYED) -> None:
        self._project, self._run_folder, self._commands = project, run_folder, commands
        self._mailbox = Mailbox(run_folder)

    def serve(self, identity: Identity) -> None:
        for relay in self._mailbox.take_of(Relay, SUFFIX):
            own, named = self._project.id, relay.arguments.get("project")
            if relay.command == "job logs" and not relay.arguments.get("job") and named != own:
                relay.arguments["job"], named = named, own  # Its one word may be the job.
            if not (who := identity(relay.agent)) or relay.command not in self._commands:
                self._refuse(relay, f"{relay.agent} may not run `perpetuum {relay.command}` in this run.")
            elif named and str(named).lower() != own.lower():
                self._refuse(relay, f"You work on the project {own}, not {named}. Name that one.")
            else:
                threading.Thread(target=self._run, args=(relay, *who), daemon=True).start()

    def _refuse(self, relay: Relay, why: str) -> None:
        self._answer(relay, "", f"perpetuum: {why}\n", Refused.exit_code)

    def _run(self, relay: Relay, role: str, story: str | None) -> None:
        own = identity_variables(self._project, self._run_folder, relay.agent, role, story)
        command = [sys.executable, "-P", "-X", "utf8", "-m", "perpetuum.cli.relayed"]
        sent = msgspec.json.encode(relay).decode()
        try:
            done = run_captured(command, input=sent, env=os.environ | own, cwd="/", timeout=ANSWER_SECONDS)
            self._answer(relay, done.stdout, done.stderr, done.returncode)
        except (OSError, subprocess.TimeoutExpired) as error:
            self._answer(relay, "", f"perpetuum: {error}\n", Failed.exit_code)

    def _answer(self, relay: Relay, output: str, errors: str, status: int) -> None:
        self._mailbox.answer(relay, msgspec.json.encode([output, errors]).decode(), status)
