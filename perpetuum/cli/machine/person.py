"""Whoever gave the command: a person at a terminal, or a script or an agent that cannot be asked."""

import sys
import termios

from perpetuum.cli.speech import spoken
from perpetuum.formats.markdown import printable


class Absent:
    """Nobody is there to ask, so every offer is declined."""

    def say(self, text: str) -> None:
        print(printable(spoken(text)), flush=True)

    def ask(self, question: str) -> str | None:
        return None


class AtTerminal(Absent):
    def ask(self, question: str) -> str | None:
        # Keys that were meant for the client answer nothing.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        try:
            return input(_asked(question)).strip()
        except EOFError:
            print()
            return None


def _asked(question: str) -> str:
    words, bracket, keys = question.rpartition(" [") if question.endswith("] ") else (question, "", "")
    return spoken(words) + bracket + keys


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def current_person() -> Absent:
    return AtTerminal() if has_terminal() else Absent()
