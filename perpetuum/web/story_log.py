"""A Story's log as its page shows it: a line for each turn, or the entries that a search finds."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from markupsafe import Markup, escape

from perpetuum.commands.review.log import masked_turns
from perpetuum.files import Stamp, file_stamp
from perpetuum.formats.text import folded
from perpetuum.harness.home import Project
from perpetuum.harness.logs.entries import CALLS, LogEntry, parts_of
from perpetuum.harness.logs.reading import AgentLog, LoggedTurn, agent_logs

MOST_TURNS, MOST_FOUND = 200, 100  # the newest turns, and the first entries found


@dataclass(frozen=True)
class ShownTurn:
    launch: str  # the name of its log's folder
    turn: LoggedTurn  # with only the entries that were found; the page asks for the others when it is opened
    calls: int
    failed: int


@dataclass(frozen=True)
class ShownLog:
    turns: list[ShownTurn]
    search: str
    task: str
    cut: bool

    @property
    def found(self) -> int:
        return sum(len(each.turn.entries) for each in self.turns)


def shown_log(project: Project, story: str, search: str, task: str) -> ShownLog | None:
    """None for a Story that has no log."""
    if not (logs := agent_logs(project, story)):
        return None
    logs, search = [log for log in logs if task in ("", log.agent.task)], search.strip()
    turns = _found(project, logs, search) if search else [each for log in logs for each in _outline(log)]
    turns.sort(key=lambda each: each.turn.started_at)
    shown = ShownLog(turns[-MOST_TURNS:], search, task, cut=len(turns) > MOST_TURNS)
    return replace(shown, cut=shown.cut or shown.found >= MOST_FOUND)


def entries_of(project: Project, story: str, launch: str, number: int) -> tuple[LogEntry, ...] | None:
    """Those of one turn. None if it is no longer kept."""
    logs = (log for log in agent_logs(project, story) if log.folder.name == launch)
    turns = masked_turns(project, [turn for log in logs for turn in log.turns() if turn.number == number])
    return turns[0].entries if turns else None


def marked(text: str, search: str) -> Markup:
    """The text as HTML, with what was searched for marked."""
    parts = re.split(f"({re.escape(search)})", text, flags=re.IGNORECASE) if search else [text]
    mark = Markup("<mark>{}</mark>")
    return Markup().join(mark.format(part) if index % 2 else escape(part) for index, part in enumerate(parts))


def _found(project: Project, logs: list[AgentLog], search: str) -> list[ShownTurn]:
    """Searched once masked, so that a search tells nothing of a secret."""
    wanted, room, found = folded(search), MOST_FOUND, []
    for log in logs:
        for turn in masked_turns(project, log.turns()) if room else ():
            hits = [each for each in turn.entries if wanted in folded(f"{each.text}\n{each.output or ''}")]
            if hits := hits[:room]:
                room -= len(hits)
                found.append(_shown(log, turn, tuple(hits)))
    return found


def _outline(log: AgentLog) -> tuple[ShownTurn, ...]:
    return _read_outline(log, *map(file_stamp, parts_of(log.folder)))


@lru_cache(maxsize=256)
def _read_outline(log: AgentLog, *_stamps: Stamp | None) -> tuple[ShownTurn, ...]:
    """A page is made anew with each step of a live run, and only one log has then grown."""
    return tuple(_shown(log, turn, ()) for turn in log.turns())


def _shown(log: AgentLog, turn: LoggedTurn, entries: tuple[LogEntry, ...]) -> ShownTurn:
    calls = sum(entry.kind in CALLS for entry in turn.entries)
    failed = sum(entry.failed for entry in turn.entries)
    return ShownTurn(log.folder.name, replace(turn, entries=entries), calls, failed)
