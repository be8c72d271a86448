"""What a script is asked, and what it can answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Turn:
    """One model request."""

    client: str
    prompts: tuple[str, ...]
    results: tuple[str, ...]  # of tool calls since the last prompt; a failed command's starts `Exit code N`
    at: float  # time.time()
    request: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def first_prompt(self) -> str:
        return self.prompts[0] if self.prompts else ""

    @property
    def prompt(self) -> str:
        return self.prompts[-1] if self.prompts else ""


@dataclass(frozen=True)
class Shell:
    """Run a command to its end, with the client's own shell tool."""

    command: str


@dataclass(frozen=True)
class Tool:
    """Call any other tool, by the name that this client gives it."""

    name: str
    arguments: Mapping[str, Any]
    namespace: str | None = None  # Codex groups the tools of an MCP server


@dataclass(frozen=True)
class Say:
    """End the turn."""

    text: str


@dataclass(frozen=True)
class Fail:
    """An HTTP error. With `resets_in` seconds, a subscription's usage limit."""

    status: int
    resets_in: int | None = None
    message: str = "scripted failure"
    code: str | None = None  # OpenAI's name for it, such as insufficient_quota


@dataclass(frozen=True)
class Hang:
    """Never answer."""


@dataclass(frozen=True)
class Think:
    """Stream thoughts until `done` says so, and then reply."""

    done: Callable[[], bool]
    reply: Shell | Tool | Say


@dataclass(frozen=True)
class HoldForReview:
    """Tell Codex that the server is reviewing the request until `done` says so, and then reply."""

    done: Callable[[], bool]
    reply: Shell | Tool | Say


Reply = Shell | Tool | Say | Fail | Hang | Think | HoldForReview
