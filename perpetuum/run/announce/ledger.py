"""What has been sent where, which buttons are out, and when we last looked for taps."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256

from perpetuum.files import locked
from perpetuum.harness.home import Home, Project
from perpetuum.stored import stored_or, write_stored


@dataclass(frozen=True)
class Notice:
    key: str  # a notice with the same key is sent once
    title: str
    body: str
    reviews: tuple[str, ...] = ()  # the Stories whose pages a report links to


@dataclass(frozen=True)
class Offer:
    """The buttons of one item. A tap names a number, so only these answers can come from outside."""

    item: str
    nonce: str
    answers: tuple[str, ...]  # as they stood when it was sent
    made_at: datetime

    def reply(self, number: int) -> str:
        return f"{self.item} {self.nonce} {number}"


@dataclass
class Ledger:
    """runtime/announced.json."""

    sent: dict[str, list[str]] = field(default_factory=dict)  # by a notice's key: the marks of its URLs
    warnings: list[str] = field(default_factory=list)
    report: Notice | None = None  # the latest, until every URL has it
    misses: dict[str, int] = field(default_factory=dict)  # by a notice's key: how often it has failed
    offers: dict[str, Offer] = field(default_factory=dict)  # by a notice's key


@dataclass(frozen=True)
class Listening:
    """phone.json, in the home."""

    heard_at: datetime | None = None  # the last poll that every server answered
    warnings: tuple[str, ...] = ()


def ledger_lock(project: Project) -> AbstractContextManager[int]:
    return locked(project.runtime / "announce.lock")


def read_ledger(project: Project) -> Ledger:
    return stored_or(project.runtime / "announced.json", Ledger, Ledger())


def write_ledger(project: Project, ledger: Ledger) -> None:
    if ledger != read_ledger(project):
        write_stored(project.runtime / "announced.json", ledger)


def read_listening(home: Home) -> Listening:
    return stored_or(home.path / "phone.json", Listening, Listening())


def write_listening(home: Home, listening: Listening) -> None:
    write_stored(home.path / "phone.json", listening)


def mark_of(url: str, offer: Offer | None = None) -> str:
    """Agents can read the ledger, so a URL is kept only as a hash. With buttons, a notice is another one."""
    return sha256((url + (offer.nonce if offer else "")).encode()).hexdigest()[:12]
