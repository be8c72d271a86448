"""What perpetuum needs from a client. To add one, see docs/architecture.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from perpetuum.agents.clients.transcripts import Reader
from perpetuum.agents.screens import Dialog
from perpetuum.errors import Failed
from perpetuum.files import write_atomic
from perpetuum.harness.models import Model
from perpetuum.harness.team import Permissions
from perpetuum.problem import Problem

if TYPE_CHECKING:
    from perpetuum.sandbox.policy import Policy

Environment = Mapping[str, str]


@dataclass(frozen=True)
class AgentSandbox:
    """One agent's sandbox, as its client needs it."""

    policy: "Policy"
    folder: Path  # the agent's own among our files, which it cannot write
    foreign: tuple[Path, ...] = ()  # the clients' settings in its working folder that are not the user's
    shared: bool = False  # another agent could yet write such settings there

    def script(self, name: str, text: str) -> Path:
        write_atomic(path := self.folder / name, f"#!/bin/sh\n{text}\n", mode=0o700)
        return path


@dataclass(frozen=True)
class Launch:
    name: str
    client: str
    folder: Path
    prompt: str
    permissions: Permissions
    writable: tuple[Path, ...] = ()
    variables: Environment = field(default_factory=dict)
    model: Model = field(default_factory=Model)
    # Under `confined`: what makes the policy from the final variables, and then the sandbox built on it.
    make_policy: "Callable[[Environment], Policy] | None" = None
    sandbox: "AgentSandbox | None" = None

    @property
    def guarded(self) -> bool:
        return self.permissions is not Permissions.FULL

    @property
    def arguments(self) -> tuple[str, ...]:
        """The end of the command line. A child that cc-use starts gets its prompt later."""
        return ("--", self.prompt) if self.prompt else ()


class ClientMissing(Failed):
    """The client cannot be started at all."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem.problem
        self.fix = problem.fix


class Client(Protocol):
    @property
    def name(self) -> str:
        """Its program, and its name in project.yaml."""

    @property
    def title(self) -> str: ...

    @property
    def sign_in(self) -> str:
        """The command that signs a person in."""

    @property
    def lasting_login(self) -> str:
        """A sentence of advice for a login that keeps getting lost, if there is any."""

    @property
    def variables(self) -> Environment:
        """What an unattended session needs in its environment."""

    @property
    def routing(self) -> str:
        """A pattern for the names of the variables that send its requests through a gateway."""

    @property
    def offline_when_guarded(self) -> bool:
        """Whether `permissions: guarded` leaves its commands no network."""

    @property
    def dialogs(self) -> Sequence[Dialog]: ...

    @property
    def draft_keys(self) -> tuple[Sequence[str], Sequence[str]]:
        """The tmux keys that set a draft aside, and those that bring it back after one message."""

    def find(self, path: str | None = None) -> Path | None: ...

    def problems(self, folder: Path, environment: Environment) -> list[Problem]:
        """What would stop a run in that folder: version, login and trust. Makes no model request."""

    def permission_problem(self, permissions: Permissions, environment: Environment) -> Problem | None:
        """Why it cannot work at that level on this machine."""

    def unsafe_settings(self, folder: Path, environment: Environment) -> list[Problem]:
        """The settings in the user's home or in that folder that would run something outside the sandbox."""

    def trusts(self, folder: Path, environment: Environment) -> bool: ...

    def key_variables(self, environment: Environment) -> tuple[str, ...]:
        """The names of the variables through which it may sign in."""

    def skills_folder(self) -> Path: ...

    def conversation(self, prompt: str, writable: Sequence[Path]) -> list[str]:
        """The command for a person's own terminal, where the client may ask them for approvals."""

    def command(self, launch: Launch, environment: Environment) -> list[str]:
        """The command for an unattended session. Raises ClientMissing."""

    def reader(self, environment: Environment) -> Reader: ...

    def draft(self, styled_screen: str) -> str | None:
        """What is typed in the input box, or None if the screen shows no input box."""

    def thinking(self, screen: str) -> str:
        """The part of a plain screen that changes while a reply streams in, and not with time alone."""
