"""The record of one run: `run.json` while it lives, and `receipt.json` once it has ended."""

import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from perpetuum.files import write_atomic
from perpetuum.formats.text import first_line
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.stages import AgentState, Outcome, Phase
from perpetuum.stored import stored_or, stored_text

KEPT_RUNS = 50
_RUN_ID = re.compile(r"R-\d{8}-\d{6}-\d{3}")


@dataclass(frozen=True)
class ProcessId:
    """A pid alone may have been reused."""

    pid: int
    started: float


@dataclass(frozen=True)
class Stint:
    """The time that one agent spent on one client and model."""

    role: str
    client: str
    model: str | None = None
    tokens: int = 0
    ended_by: str = ""  # why it had to fall back, even if nobody was left
    stands_in: bool = False  # it is an entry of `fallback`


@dataclass(frozen=True)
class AgentRecord:
    name: str
    role: str
    client: str
    parent: str | None = None
    story: str | None = None
    task: str | None = None
    state: AgentState = AgentState.WORKING
    brief: str = ""
    report: str = ""
    tokens: int | None = 0  # None: its transcript is in a format that we do not know
    process: ProcessId | None = None
    model: str | None = None
    stints: tuple[Stint, ...] = ()  # oldest first. The last is on `client` and `model`

    @property
    def clients(self) -> str:
        """Its client, after any that it fell back from."""
        return " → ".join(dict.fromkeys(each.client for each in self.stints)) or self.client


@dataclass(frozen=True)
class CheckRecord:
    command: str
    passed: bool
    summary: str
    output: str


@dataclass(frozen=True)
class Verdict:
    round: int
    accepted: bool
    text: str  # the Validator's evidence or reason
    time: datetime
    checks: tuple[CheckRecord, ...] = ()
    collided_with: tuple[str, ...] = ()  # the Stories that landed first; then it cost no round


@dataclass(frozen=True)
class RunRecord:
    id: str
    started_at: datetime
    trigger: str
    keeper: ProcessId
    socket: str
    story: str | None = None
    story_title: str = ""
    phase: Phase = Phase.CHOOSING
    folder: str = ""  # where the Story's agents work
    agents: tuple[AgentRecord, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    changed: tuple[str, ...] = ()  # goal, team, schedule, and Stories edited to done or to fewer checks
    ended_at: datetime | None = None
    outcome: Outcome | None = None
    summary: str = ""
    tokens: int | None = 0
    slot: int | None = None  # from 1, under `parallel`

    @property
    def living(self) -> tuple[str, ...]:
        """The names of the agents that have not ended."""
        return tuple(agent.name for agent in self.agents if agent.state != AgentState.ENDED)

    @property
    def headline(self) -> str:
        """Its Story and its phase."""
        story = f'{self.story} "{first_line(self.story_title, 80)}"' if self.story else "no Story yet"
        return f"{story}: {self.phase}"


def run_id(started_at: datetime) -> str:
    return f"R-{started_at:%Y%m%d-%H%M%S}-{started_at.microsecond // 1000:03}"


def run_folder(project: Project, run: str) -> Path:
    return project.runtime / "runs" / run


def run_ids(project: Project) -> list[str]:
    """Newest first. Folders that we did not name are not ours to read or remove."""
    folders = (project.runtime / "runs").glob("R-*")
    return sorted((folder.name for folder in folders if _RUN_ID.fullmatch(folder.name)), reverse=True)


def read_run(project: Project, run: str) -> RunRecord | None:
    for name in ("receipt.json", "run.json"):
        if record := stored_or(run_folder(project, run) / name, RunRecord, None):
            return record
    return None


def read_runs(project: Project, count: int = KEPT_RUNS) -> list[RunRecord]:
    """Newest first."""
    return [record for run in run_ids(project)[:count] if (record := read_run(project, run))]


def write_run(project: Project, record: RunRecord) -> None:
    name = "receipt.json" if record.outcome else "run.json"
    write_atomic(run_folder(project, record.id) / name, stored_text(record))


def prune_runs(project: Project, spare: Collection[str]) -> None:
    """Remove the oldest folders. One long run may outlast many short ones beside it, hence `spare`."""
    for run in run_ids(project)[KEPT_RUNS:]:
        if run not in spare:
            shutil.rmtree(run_folder(project, run), ignore_errors=True)


def describe_tokens(tokens: int | None) -> str:
    if tokens is None:
        return "unknown"
    if tokens >= 999_500:
        return f"{tokens / 1e6:.1f}M"
    return f"{round(tokens / 1000)}k" if tokens >= 10_000 else str(tokens)
