"""What holds for the whole of one run. Settings are read once, so an edit counts from the next run."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.harness.config import Config
from perpetuum.harness.project import Project
from perpetuum.harness.records import run_folder
from perpetuum.harness.team import Team
from perpetuum.run.roles import Role


@dataclass(frozen=True)
class Scene:
    project: Project
    config: Config
    team: Team
    zone: ZoneInfo
    started_at: datetime
    trigger: str

    @property
    def id(self) -> str:
        return f"R-{self.started_at:%Y%m%d-%H%M%S}-{self.started_at.microsecond // 1000:03}"

    @property
    def folder(self) -> Path:
        return run_folder(self.project, self.id)

    def client(self, role: Role) -> str:
        stand_in = self.team.agents.get(Role.EXECUTOR) if role is Role.ORCHESTRATOR else None
        return self.team.agents.get(role) or stand_in or self.config.client
