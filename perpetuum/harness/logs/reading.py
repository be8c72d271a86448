"""Reading a Story's log: whole, as each agent's turns, or entry by entry as it grows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.harness.home import Project
from perpetuum.harness.logs.entries import AGENT_FILE, Kind, LogEntry, LoggedAgent, logs_folder, parts_of
from perpetuum.harness.logs.writing import PART_BYTES
from perpetuum.i18n import N_
from perpetuum.stored import decode_stored, stored_or

DROPPED = N_("Entries are left out here, to keep the log within its size.")
DAMAGED = N_("An entry here is damaged.")
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class LoggedTurn:
    """What one agent did between two prompts."""

    agent: LoggedAgent
    number: int  # among that agent's, from 1
    started_at: datetime
    ended_at: datetime
    tokens: int | None  # None: the client did not say
    entries: tuple[LogEntry, ...]


@dataclass(frozen=True)
class AgentLog:
    """The log of one launch. Its entries are read when they are asked for."""

    agent: LoggedAgent
    folder: Path

    def turns(self) -> list[LoggedTurn]:
        groups = _grouped(LogCursor(self.folder, self.agent.started_at).read())
        return [_turn(self.agent, number, group) for number, group in enumerate(groups, 1)]


def agent_logs(project: Project, story: str, *, agent: str = "", task: str = "") -> list[AgentLog]:
    """Those of a Story, oldest first. `agent` chooses by name or role, and `task` by a delivery's task."""
    logs = (AgentLog(_agent_of(each), each) for each in sorted((logs_folder(project) / story).glob("*/")))
    return [
        log
        for log in logs
        if agent in ("", log.agent.name, log.agent.role) and task in ("", log.agent.task)
        if parts_of(log.folder)
    ]


def read_story_log(project: Project, story: str, *, agent: str = "", task: str = "") -> list[LoggedTurn]:
    """The turns of a Story's agents, in the order in which they began."""
    turns = (turn for log in agent_logs(project, story, agent=agent, task=task) for turn in log.turns())
    return sorted(turns, key=lambda turn: turn.started_at)


class LogCursor:
    """A place in one launch's log. Each `read` gives the entries that were written since the last."""

    def __init__(self, folder: Path, started_at: datetime) -> None:
        self._folder, self._at = folder, started_at
        self._part, self._offset = -1, 0

    def read(self) -> Iterator[LogEntry]:
        for path in parts_of(self._folder):
            if (part := int(path.stem)) > self._part:
                if part > self._part + 1:
                    yield LogEntry(self._at, Kind.GAP, DROPPED)
                self._part, self._offset = part, 0
            if part == self._part:
                yield from map(self._entry, self._new_lines(path))

    def _new_lines(self, path: Path) -> list[bytes]:
        data = b""
        with suppress(FileNotFoundError, IsADirectoryError), path.open("rb") as file:
            file.seek(self._offset)
            data = file.read(4 * PART_BYTES)
        data = data[: data.rfind(b"\n") + 1]  # The rest is being written.
        self._offset += len(data)
        return [line for line in data.split(b"\n") if line]

    def _entry(self, line: bytes) -> LogEntry:
        try:
            entry = decode_stored(line, LogEntry)
        except ValueError:
            return LogEntry(self._at, Kind.GAP, DAMAGED)
        self._at = entry.at
        return entry


def _agent_of(folder: Path) -> LoggedAgent:
    """A lost header does not hide the entries: the folder's name has the agent's."""
    if agent := stored_or(folder / AGENT_FILE, LoggedAgent, None):
        return agent
    name = folder.name.split("-", 3)[-1]
    return LoggedAgent(name, name.rpartition("-")[0], "?", "?", _LONG_AGO)


def _grouped(entries: Iterable[LogEntry]) -> list[list[LogEntry]]:
    """The entries by turn. A call stays where it began, and has its result."""
    groups: list[list[LogEntry]] = []
    calls: dict[str, tuple[list[LogEntry], int]] = {}
    for entry in entries:
        if entry.key in calls:
            group, index = calls.pop(entry.key)
            group[index] = entry
            continue
        if not groups or (entry.kind is Kind.TOLD and not entry.subagent):
            groups.append([])
        if entry.key:
            calls[entry.key] = groups[-1], len(groups[-1])
        groups[-1].append(entry)
    return groups


def _turn(agent: LoggedAgent, number: int, entries: list[LogEntry]) -> LoggedTurn:
    used = [entry.tokens for entry in entries if entry.kind is Kind.USED]
    shown = tuple(entry for entry in entries if entry.kind is not Kind.USED)
    answered = any(entry.kind not in (Kind.TOLD, Kind.FAULT) for entry in shown)
    ended_at = max(entry.at for entry in entries)
    tokens = sum(used) if used or not answered else None
    return LoggedTurn(agent, number, entries[0].at, ended_at, tokens, shown)
