"""What passes between us and the short process that speaks to a notification service."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Button:
    label: str
    reply: str  # what a tap posts


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    rest: str = ""  # where the whole text is; it ends a body that had to be cut
    link: str = ""  # what a tap on the notification opens
    # For ntfy alone:
    buttons: tuple[Button, ...] = ()
    sequence: str = ""  # a later message with the same one replaces this, or clears it


class Verb(StrEnum):
    SEND = "send"
    HEARTBEAT = "heartbeat"  # a plain GET
    # For ntfy alone:
    CLEAR = "clear"
    READ_REPLIES = "read replies"
    TAP = "tap"  # the first button, as a phone would


@dataclass(frozen=True)
class NotifierJob:
    url: str
    verb: Verb
    message: Message


@dataclass(frozen=True)
class Receipt:
    warning: str = ""
    silent: bool = False  # the service gave no answer in time
    replies: tuple[str, ...] = ()
