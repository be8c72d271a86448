"""What a client's hooks and transcripts say, before `turns` reads it. `at` is seconds since the epoch."""

from dataclasses import dataclass
from datetime import datetime

from perpetuum.agents.signals import Cause


@dataclass(frozen=True)
class Prompted:
    at: float
    text: str = ""


@dataclass(frozen=True)
class Progress:
    """The model answered or a tool returned. `own` is false for the client's subagents."""

    at: float
    own: bool = True


@dataclass(frozen=True)
class Returned:
    """A tool call has ended. `call` is its command, or else the tool's name and arguments."""

    at: float
    call: str
    failed: bool


@dataclass(frozen=True)
class Stopping:
    """The model has finished. One of the user's own Stop hooks may still send it back to work."""

    at: float
    last_words: str = ""
    background: bool = False


@dataclass(frozen=True)
class Ended:
    """The client is back at its input box. With no Stopping before it, a person pressed Escape."""

    at: float


@dataclass(frozen=True)
class Failure:
    at: float
    cause: Cause
    message: str
    resets_at: datetime | None = None


Event = Prompted | Progress | Returned | Stopping | Ended | Failure
