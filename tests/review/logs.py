"""Writing a Story's log as an agent's terminal does."""

from datetime import UTC, datetime, timedelta
from itertools import count

from perpetuum.harness.logs.entries import Kind, LogEntry, LoggedAgent
from perpetuum.harness.logs.writing import LogWriter

_seconds = count()


def moment():
    return datetime(2027, 1, 4, tzinfo=UTC) + timedelta(seconds=next(_seconds))


def logging(project, story, name="executor-1", task=None, mask=str):
    """A function that adds one entry, a second after the last."""
    agent = LoggedAgent(name, name.rpartition("-")[0], "claude", "R-1", moment(), task)
    writer = LogWriter(project, story, agent)
    return lambda kind, text="", *more, **named: writer.add(
        LogEntry(moment(), Kind(kind), text, *more, **named), mask
    )
