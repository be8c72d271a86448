"""What an agent is launched with, and the error of a client that cannot start."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from perpetuum.errors import Failed
from perpetuum.files import write_atomic
from perpetuum.harness.logs.writing import LogWriter
from perpetuum.harness.team.models import Model
from perpetuum.harness.team.settings import Permissions
from perpetuum.problem import Problem
from perpetuum.sandbox.policy import Policy

Environment = Mapping[str, str]


@dataclass(frozen=True)
class AgentSandbox:
    """One agent's sandbox, as its client needs it."""

    policy: Policy
    folder: Path  # the agent's own among our files, which it cannot write
    foreign: tuple[Path, ...] = ()  # the clients' settings in its working folder that are not the user's
    shared: bool = False  # another agent could yet write such settings there

    def script(self, name: str, text: str) -> Path:
        write_atomic(self.folder / name, f"#!/bin/sh\n{text}\n", mode=0o700)
        return self.folder / name


@dataclass(frozen=True)
class Origin:
    """The user's own folder, by which a client keys their local settings, while an agent works in a copy."""

    folder: Path
    store: Path  # a folder that confined agents cannot read, since such settings may hold a token


@dataclass(frozen=True)
class Launch:
    name: str
    client: str
    folder: Path
    prompt: str  # empty for a child that cc-use starts, which gets it later
    permissions: Permissions
    writable: tuple[Path, ...] = ()
    variables: Environment = field(default_factory=dict)
    model: Model = field(default_factory=Model)
    # Under `confined`: what makes the policy from the final variables, and then the sandbox built on it.
    make_policy: Callable[[Environment], Policy] | None = None
    sandbox: AgentSandbox | None = None
    origin: Origin | None = None
    log: LogWriter | None = None  # for an agent that works on a Story

    @property
    def guarded(self) -> bool:
        return self.permissions is not Permissions.FULL


class ClientMissing(Failed):
    """The client cannot be started at all."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem.problem
        self.fix = problem.fix
