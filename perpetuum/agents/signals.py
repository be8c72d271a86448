"""What the clients' hooks and transcripts tell us, in terms that hold for every client."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


@dataclass(frozen=True)
class Busy:
    """A turn began, whoever started it."""

    agent: str


@dataclass(frozen=True)
class Idle:
    """A turn ended. With `background`, a task of the client's own is still pending and will wake it."""

    agent: str
    background: bool = False
    last_words: str = ""


@dataclass(frozen=True)
class Delivered:
    """The client has confirmed a message. Its turn has begun, so this implies Busy."""

    agent: str
    message: str


class Cause(StrEnum):
    MISSING = "missing"  # the client is not on PATH, or exits before its first turn
    DIALOG = "dialog"  # a question at its start, such as trust, that every agent would meet
    SCREEN = "screen"  # an unknown screen or a question in mid-work, which the next agent may not meet
    LOGIN = "login"  # logged out, or a 401
    ACCOUNT = "account"  # no credit, a spending cap, or an account that is on hold
    MODEL = "model"  # the server does not know the model, or withholds it
    LIMIT = "limit"  # a usage limit
    SERVER = "server"  # the client has given up on a request
    STALLED = "stalled"  # silence for `stall_after`, a tool call of two hours, or one failure over and over
    DIED = "died"  # its process ended, and we did not end it


@dataclass(frozen=True)
class Fault:
    """The agent cannot go on. Sent once; the terminal stays as it is until it is stopped."""

    agent: str
    cause: Cause
    detail: str  # one line, such as: Claude Code asks whether to trust /home/me/shop
    fix: str = ""  # what the human should run, where that helps
    screen: str = ""
    resets_at: datetime | None = None


Signal = Busy | Idle | Delivered | Fault
