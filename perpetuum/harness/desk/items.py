"""What passes between the team and the human, and the words that its three files are written in."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from enum import StrEnum

from perpetuum.i18n import LANGUAGES, headings, passed_on


class ItemKind(StrEnum):
    INSTRUCTION = "instruction"
    QUESTION = "question"
    ESCALATION = "escalation"

    @property
    def letter(self) -> str:
        return self[0].upper()

    @property
    def file(self) -> str:
        return "inbox.md" if self is ItemKind.INSTRUCTION else f"{self}s.md"


class ItemState(StrEnum):
    OPEN = "open"  # waits for the human
    ANSWERED = "answered"  # the human has spoken, and the Project Supervisor has yet to absorb it
    ABSORBED = "absorbed"
    RECOVERED = "recovered"  # the fault went away by itself
    WITHDRAWN = "withdrawn"  # code closed it, as no decision is needed any more


UNASKED = (ItemState.RECOVERED, ItemState.WITHDRAWN)  # closed without the human


class Doubt(StrEnum):
    """Why what was typed in an open item was not taken as its answer."""

    QUOTED = "quoted"  # the quoted words of the item itself have changed
    ELSEWHERE = "elsewhere"  # it is addressed to another item
    MIXED = "mixed"  # it holds a piece of an item, or the marks of a merge
    HEADING = "heading"  # it may be the title of what follows
    SLIP = "slip"  # only keys that were meant for the editor
    NO_WORDS = "no_words"  # only punctuation, a comment, an unticked box or what is struck out


@dataclass(frozen=True)
class Ask:
    background: str
    impact: str
    evidence: str
    recommendation: str
    decision: str  # the smallest one needed


@dataclass(frozen=True)
class Item:
    id: str
    kind: ItemKind
    state: ItemState
    title: str
    story: str | None = None
    ask: Ask | None = None  # None for an instruction, and for an entry written as free prose
    prose: str = ""
    reply: str = ""  # the human's words: the instruction, the answer or the resolution
    note: str = ""  # what the team did about it
    stray: bool = False  # typed as a reply, but matched to no item, and so kept as an instruction
    key: str | None = None
    count: int = 1
    opened_at: datetime | None = None  # unknown for what was written by hand
    last_seen_at: datetime | None = None
    closed_at: datetime | None = None
    stories: tuple[str, ...] = ()  # all that it names; `story` is the first
    options: tuple[str, ...] = ()  # a question's alternatives to its recommendation
    doubt: Doubt | None = None
    several: bool = False  # an answer may choose more than one of those

    def shown_in(self, language: str) -> "Item":
        """Return it as a person is shown it. An escalation's cause and fix are stored in English."""
        if self.kind is not ItemKind.ESCALATION or not self.ask:
            return self
        ask = Ask(*(passed_on(language, part) for part in astuple(self.ask)))
        return replace(self, title=passed_on(language, self.title), ask=ask)


class Part(StrEnum):
    """A section of a file."""

    TOP = "top"
    OPEN = "open"
    CLOSED = "closed"
    REPLIES = "replies"


@dataclass(frozen=True)
class Layout:
    """One file in one language."""

    sections: Mapping[Part, str]
    reply_label: str


LAYOUTS = {
    (kind, language): Layout(
        {Part(part): titles[index] for part, titles in headings.DESK_SECTIONS[kind].items()},
        headings.DESK_REPLY[kind][index],
    )
    for index, language in enumerate(LANGUAGES)
    for kind in ItemKind
}
OPTIONS = ("option1", "option2")  # With the recommendation, they fill the three buttons of a notification.
LABELS = {name: dict(zip(LANGUAGES, labels, strict=True)) for name, labels in headings.DESK_LABELS.items()}
