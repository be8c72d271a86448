"""A Story's log, as a person is shown it. Secrets that became known after it was written are masked too."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.logs.entries import Kind, LogEntry, LoggedAgent
from perpetuum.harness.logs.reading import LogCursor, LoggedTurn, agent_logs, read_story_log
from perpetuum.secrecy.known import known_secrets
from perpetuum.secrecy.masking import Secrets


def story_log(project: Project, story: str, *, agent: str = "", task: str = "") -> list[LoggedTurn]:
    """The turns of all its agents, or of those that a name, a role or a delivery's task chooses."""
    turns = read_story_log(project, story, agent=agent, task=task)
    if not turns and (logs := agent_logs(project, story)):
        names = dict.fromkeys(f"{log.agent.name} {log.agent.task or ''}".strip() for log in logs)
        raise Refused(f"The log of {story} has no such agent or task. It has: {', '.join(names)}.")
    return masked_turns(project, turns)


def masked_turns(project: Project, turns: list[LoggedTurn]) -> list[LoggedTurn]:
    if not turns or not (secrets := known_secrets(project)):
        return turns
    return [replace(turn, entries=tuple(_masked(secrets, each) for each in turn.entries)) for turn in turns]


def follow_story_log(
    project: Project, story: str, *, agent: str = "", task: str = ""
) -> Iterator[tuple[LoggedAgent, LogEntry]]:
    """Each entry so far, and then each new one without end. A call that is under way comes twice."""
    cursors: dict[Path, LogCursor] = {}
    while True:
        new: list[tuple[LoggedAgent, LogEntry]] = []
        for log in agent_logs(project, story, agent=agent, task=task):
            cursor = cursors.setdefault(log.folder, LogCursor(log.folder, log.agent.started_at))
            entries = [entry for entry in cursor.read() if entry.kind is not Kind.USED]
            returned = {entry.key for entry in entries if not entry.unfinished}
            new += [(log.agent, each) for each in entries if not (each.unfinished and each.key in returned)]
        if new:
            secrets = known_secrets(project)
            yield from ((who, _masked(secrets, each)) for who, each in sorted(new, key=lambda x: x[1].at))
        time.sleep(0.3)


def _masked(secrets: Secrets, entry: LogEntry) -> LogEntry:
    return replace(entry, text=secrets.mask(entry.text), output=entry.output and secrets.mask(entry.output))
