"""What we ask of a service manager."""

import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from perpetuum.errors import Failed
from perpetuum.files import write_atomic
from perpetuum.harness.home import Home
from perpetuum.problem import Problem
from perpetuum.subprocesses import run_captured
from perpetuum.timers.installation import Installation
from perpetuum.timers.jobs import Address, Job
from perpetuum.timers.status import helper_environment

REINSTALL = "Run `perpetuum install-units`."
WORKER = ".apply"  # follows the name in a unit's second pair of files


@dataclass(frozen=True)
class Unit:
    """The files that make a manager do one job."""

    name: str
    files: Mapping[str, str]  # by file name

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            # launchd refuses a file that the group can write.
            write_atomic(folder / name, text, mode=0o644)


@dataclass(frozen=True)
class FailedUnit:
    """A job whose last start went wrong."""

    unit: str
    ran: bool  # False: our program was not even started
    log: str  # the command that shows why


class Backend(Protocol):
    suffixes: tuple[str, ...]

    @property
    def folder(self) -> Path: ...

    def answers(self) -> bool: ...

    def render(self, job: Job, name: str, installation: Installation) -> Unit: ...

    def listens(self, unit: Unit, address: Address) -> bool: ...

    def armed(self, units: Collection[Unit]) -> set[str]:
        """The names of those that will fire."""

    def failures(self, units: Collection[Unit]) -> list[FailedUnit]: ...

    def forget_failures(self, units: Collection[Unit]) -> None: ...

    def replace(
        self, old: Sequence[Unit], new: Sequence[Unit], *, arm: bool, busy: Collection[str]
    ) -> list[str]:
        """Have exactly the new units, and end no process of those that are busy. Returns warnings."""

    def start(self, unit: Unit) -> bool: ...

    def end(self, units: Collection[Unit]) -> None:
        """Stop their processes."""

    def linger(self) -> bool | None:
        """Whether timers outlive a logout. None: unknown, or not something that this manager has."""

    def enable_linger(self) -> None: ...

    def problems(self, home: Home) -> list[Problem]: ...


def call(
    *command: str, check: bool = True, environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    environment = helper_environment() if environment is None else environment
    try:
        result = run_captured(command, env=environment, timeout=60)
    except FileNotFoundError:
        result = subprocess.CompletedProcess(command, 127, "", "it is not on PATH")
    except subprocess.TimeoutExpired:
        raise Failed(f"{command[0]} did not answer within a minute. Try again.") from None
    if check and result.returncode:
        said = " ".join(result.stderr.split())[:500] or f"exit {result.returncode}"
        raise Failed(f"`{' '.join(command[:4])}` failed: {said}")
    return result
