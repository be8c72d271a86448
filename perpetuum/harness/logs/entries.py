"""What a Story's log is made of, and where it lies."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from perpetuum.harness.home import Project

AGENT_FILE = "agent.json"


class Kind(StrEnum):
    TOLD = "told"  # a prompt, which begins a turn
    SAID = "said"
    COMMAND = "command"  # `text` is the command line
    EDIT = "edit"  # `text` is the path, and `output` the diff, or why it failed
    TOOL = "tool"  # any other call: `text` is the tool's name and arguments
    FAULT = "fault"  # why the keeper gave the agent up
    USED = "used"  # only `tokens`, which a reader adds to its turn
    GAP = "gap"  # made by a reader, where entries were dropped or are damaged


CALLS = (Kind.COMMAND, Kind.EDIT, Kind.TOOL)


@dataclass(frozen=True)
class LogEntry:
    """One thing that happened. A call is logged as it starts, with no `output`, and again as it returns."""

    at: datetime
    kind: Kind
    text: str = ""
    output: str | None = None
    failed: bool = False
    key: str = ""  # of a call. A later entry with the same key replaces the earlier.
    tokens: int = 0
    subagent: bool = False

    @property
    def unfinished(self) -> bool:
        return self.kind in CALLS and self.output is None


@dataclass(frozen=True)
class LoggedAgent:
    """Whose entries they are. Each launch has a log of its own."""

    name: str
    role: str
    client: str
    run: str
    started_at: datetime
    task: str | None = None  # of a delivery


def logs_folder(project: Project) -> Path:
    """It has a folder for each Story, and in that one for each launch, whose names sort by time."""
    return project.runtime / "logs"


def parts_of(folder: Path) -> list[Path]:
    """The files that hold one launch's entries, oldest first. Their names are numbers from 0."""
    return sorted(folder.glob(f"{'[0-9]' * 6}.jsonl"))
