"""The person whom set-up, `project add` and `project upgrade` tell things and ask."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from perpetuum.formats.yes import is_explicit_yes
from perpetuum.interrupts import handling


class Person(Protocol):
    def say(self, text: str) -> None: ...

    def ask(self, question: str) -> str | None:
        """Return the answer, or None when nobody is there to give one."""


def agrees(person: Person, question: str, *, default: bool = True) -> bool:
    """Ask for a yes or a no. Enter takes the default, and nobody's silence is a no."""
    answer = person.ask(f"\n{question} {'[Y/n]' if default else '[y/N]'} ")
    return answer is not None and (is_explicit_yes(answer) if answer else default)


def open_client(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
    """Give the terminal to a client. It has no timeout, and Ctrl-C is the client's to interpret."""
    with handling((signal.SIGINT, signal.SIGQUIT), lambda _: None):
        subprocess.run(command, cwd=folder, env={**environment, "PWD": str(folder)}, check=False)
