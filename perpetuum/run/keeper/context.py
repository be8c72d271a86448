"""What holds for the whole of one run. Settings are read once, so an edit counts from the next run."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.agents.tmux import socket_name
from perpetuum.harness.config import Config
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import run_folder, run_id
from perpetuum.harness.team.settings import Delegate, Supervision, Team
from perpetuum.run.keeper.lead import Lead
from perpetuum.run.keeper.lineup import Lineup
from perpetuum.work.workspaces import kind_for


@dataclass(frozen=True)
class RunContext:
    project: Project
    config: Config
    team: Team
    zone: ZoneInfo
    started_at: datetime
    trigger: str
    slot: int | None = None  # under `parallel`

    @property
    def id(self) -> str:
        return run_id(self.started_at)

    @property
    def folder(self) -> Path:
        return run_folder(self.project, self.id)

    @property
    def socket(self) -> str:
        return socket_name(self.project.home, self.project.id, self.slot)

    @cached_property
    def lead(self) -> Lead:
        return Lead(self.project, alone=not self.slot)

    @property
    def lean(self) -> bool:
        return self.team.supervision is Supervision.LEAN

    @property
    def prepares_slowly(self) -> bool:
        """Whether a Story's first agent waits for `prepare`.

        A parent that starts it through cc-use waits in its place.
        """
        team = self.team
        prepares = bool(team.prepare or team.copy) and kind_for(team).has_worktree
        return prepares and (team.delegate is Delegate.BUILTIN or self.lean)

    @cached_property
    def lineup(self) -> Lineup:
        return Lineup(self.project.home, self.config, self.team)
