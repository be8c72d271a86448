"""The lines of events.log that a report tells of. One of another shape is not ours, and is passed over."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import read_events
from perpetuum.stored import decode_stored


@dataclass(frozen=True)
class RunEnded:
    time: datetime
    outcome: str
    story: str | None = None
    summary: str = ""
    tokens: int | None = None
    changed: tuple[str, ...] = ()
    run: str = ""


@dataclass(frozen=True)
class StoryDone:
    story: str
    evidence: str = ""
    checks: tuple[str, ...] = ()


@dataclass(frozen=True)
class RepositoryNote:
    """Something that was kept, set aside or put back in the user's repository."""

    story: str
    text: str


@dataclass(frozen=True)
class TicksMissed:
    count: int = 1


@dataclass(frozen=True)
class Events:
    ended: list[RunEnded] = field(default_factory=list)
    done: list[StoryDone] = field(default_factory=list)
    missed: list[TicksMissed] = field(default_factory=list)
    notes: list[RepositoryNote] = field(default_factory=list)


def events_since(project: Project, since: datetime) -> Events:
    events = Events()
    for line in read_events(project, since):
        with suppress(ValueError):
            match line["event"]:
                case "run_ended":
                    events.ended.append(decode_stored(msgspec.json.encode(line), RunEnded))
                case "story_done":
                    events.done.append(decode_stored(msgspec.json.encode(line), StoryDone))
                case "repository_note":
                    events.notes.append(decode_stored(msgspec.json.encode(line), RepositoryNote))
                case "tick_missed":
                    events.missed.append(decode_stored(msgspec.json.encode(line), TicksMissed))
    return events
