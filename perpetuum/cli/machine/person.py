"""Whoever gave the command: a person at a terminal, or a script or an agent that cannot be asked."""

import sys
import termios
from dataclasses import dataclass

from perpetuum.cli.speech import spoken
from perpetuum.formats.markdown import printable


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


@dataclass(frozen=True)
class Caller:
    """One who cannot be asked declines every offer."""

    can_be_asked: bool

    def say(self, text: str) -> None:
        print(printable(spoken(text)), flush=True)

    def ask(self, question: str) -> str | None:
        if not self.can_be_asked:
            return None
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Keys that were meant for the client answer nothing.
        words, bracket, keys = question.rpartition(" [") if question.endswith("] ") else (question, "", "")
        try:
            return input(spoken(words) + bracket + keys).strip()
        except EOFError:
            print()
            return None
