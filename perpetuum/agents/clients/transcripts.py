"""Following the transcripts of one session, whose formats are no stated interface."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from perpetuum.agents.clients.events import Ended, Event, Failure, Stopping
from perpetuum.harness.logs.entries import Kind, LogEntry
from perpetuum.harness.runtime.counts import NO_MODEL, ByModel, Counts
from perpetuum.harness.runtime.quota import Quota

Json = dict[str, Any]

UNKNOWN_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
# In seconds. A client writes its transcript a moment after it runs a hook.
TRANSCRIPT_LAG = 1.5
# A longer line holds a picture or a file, and would cost the keeper its small footprint.
_LONGEST_LINE = 1024 * 1024


@dataclass(frozen=True)
class Metered:
    """What one model reply used. A later record with the same key replaces the earlier."""

    key: str
    model: str
    counts: Counts


class Transcript:
    """A JSON-lines file that grows. Each line is read once."""

    def __init__(self, path: Path, *, own: bool) -> None:
        self.path = path
        self.own = own  # false for one of the client's subagents
        self.tools: dict[str, str] = {}  # the calls that have not returned, by id
        self.calls: dict[str, LogEntry] = {}  # the same, as the Story's log has them
        self.model = NO_MODEL  # for a client that names it once in a turn
        self._offset = 0

    def lines(self) -> Iterator[bytes]:
        try:
            if self.path.stat().st_size <= self._offset:
                return
            with self.path.open("rb") as file:
                file.seek(self._offset)
                while line := file.readline(_LONGEST_LINE):
                    if not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
                        return
                    self._offset += len(line)
                    yield line
        except OSError:
            return


class Reader(ABC):
    """Turns one session's hook payloads and transcript lines into events, and counts its tokens.

    `log_entries` gives what a line adds to the Story's log, unmasked and whole, and keeps `Transcript.calls`.
    """

    def __init__(self, log_entries: Callable[[Json, dict[str, LogEntry]], Iterator[LogEntry]]) -> None:
        self._log_entries = log_entries
        self.quota: tuple[Quota, ...] = ()  # as last reported
        self.log: Callable[[LogEntry], None] | None = None  # takes what belongs in the Story's log
        self._logged_tokens = 0
        self._transcripts: dict[Path, Transcript] = {}
        self._replies: dict[str, Metered] = {}
        self._counts: dict[str, Counts] = {}
        self._answered = False
        self._miscounted = False
        self._understood = False
        self._stopped_at: float | None = None

    @abstractmethod
    def on_hook(self, payload: Json, at: float) -> Iterator[Event]: ...

    @abstractmethod
    def on_line(self, line: Json, transcript: Transcript) -> Iterator[Event]: ...

    @abstractmethod
    def usage(self, line: Json, transcript: Transcript) -> Iterator[Metered]: ...

    def look_around(self) -> Iterator[Event]:
        """Called once a second, for what no hook announces."""
        return iter(())

    def explain_retries(self, screen: str) -> Failure | None:
        """If the transcript shows a request failing over and over, the cause that the screen gives it."""
        return None

    def follow(self, path: Path, *, own: bool) -> None:
        if path not in self._transcripts:
            self._transcripts[path] = Transcript(path, own=own)

    def take_over(self, paths: Collection[Path]) -> None:
        """Count the transcripts of an earlier session of the same agent, and hear nothing from them."""
        for path in paths:
            self.follow(path, own=False)
        self.read([], thorough=True)
        for transcript in self.transcripts:
            transcript.tools.clear()
        self._logged_tokens = self._tokens()

    def read(self, hooks: list[tuple[float, bytes]], *, thorough: bool) -> list[Event]:
        """What is new, oldest first. Only a thorough read takes in the subagents."""
        events: list[Event] = []
        for at, payload in hooks:
            try:
                events += self.on_hook(json.loads(payload), at)
            except UNKNOWN_SHAPE:
                continue
        if thorough:
            events += self.look_around()
        self._stopped_at = next((e.at for e in reversed(events) if isinstance(e, Stopping)), self._stopped_at)
        for transcript in list(self._transcripts.values()):
            if transcript.own or thorough:
                for line in transcript.lines():
                    events += self._read_line(line, transcript)
        if not self._understood and self._stopped_at and time.time() - self._stopped_at > TRANSCRIPT_LAG:
            # No line will confirm the end of this turn, so the hook's word must do.
            events.append(Ended(self._stopped_at))
            self._stopped_at = None
        return sorted(events, key=lambda event: (event.at, isinstance(event, Ended)))

    def note_answer(self) -> None:
        """The model has answered, so from now on no count means an unknown format, not zero."""
        self._answered = True

    @property
    def transcripts(self) -> Collection[Transcript]:
        return self._transcripts.values()

    @property
    def counts(self) -> ByModel | None:
        """None if the transcripts are in a format that we do not know."""
        return None if self._miscounted or (self._answered and not self._counts) else dict(self._counts)

    @property
    def in_tool(self) -> bool:
        return any(transcript.tools for transcript in self._transcripts.values())

    def _count(self, reply: Metered) -> None:
        if reply.counts == Counts():  # a message that the client wrote itself
            return
        if earlier := self._replies.get(reply.key):
            self._counts[earlier.model] = self._counts[earlier.model].beyond(earlier.counts)
        self._counts[reply.model] = self._counts.get(reply.model, Counts()) + reply.counts
        self._replies[reply.key] = reply

    def _read_line(self, text: bytes, transcript: Transcript) -> list[Event]:
        try:
            line = dict(json.loads(text))
        except UNKNOWN_SHAPE:
            return []
        try:
            for reply in self.usage(line, transcript):
                self._count(reply)
        except UNKNOWN_SHAPE:
            self._miscounted = True
        if self.log:
            self._log_line(line, transcript, self.log)
        try:
            events = list(self.on_line(line, transcript))
        except UNKNOWN_SHAPE:
            return []
        self._understood |= bool(events)
        return events

    def _log_line(self, line: Json, transcript: Transcript, log: Callable[[LogEntry], None]) -> None:
        at = datetime.now(UTC)
        with suppress(*UNKNOWN_SHAPE):
            for entry in self._log_entries(line, transcript.calls):
                log(replace(entry, subagent=entry.subagent or not transcript.own))
            at = datetime.fromtimestamp(written_at(line), UTC)
        if new := self._tokens() - self._logged_tokens:
            self._logged_tokens += new
            log(LogEntry(at, Kind.USED, tokens=new))

    def _tokens(self) -> int:
        return sum(counts.tokens for counts in self._counts.values())


def written_at(line: Json) -> float:
    return datetime.fromisoformat(line["timestamp"]).timestamp()


def as_added(content: str) -> str:
    """A new file, as a diff shows it."""
    return "\n".join(f"+{line}" for line in content.splitlines())


def content_text(content: str | list[Json]) -> str:
    """A message's content as text. A block without any, such as a picture, stands as its type."""
    if isinstance(content, str):
        return content
    return "\n".join(str(block.get("text", f"[{block['type']}]")) for block in content)
