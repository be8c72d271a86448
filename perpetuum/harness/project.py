"""One project's Harness: where its files are, and how they are read and changed."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from perpetuum.errors import Unreadable
from perpetuum.files import MIB
from perpetuum.harness import journal

if TYPE_CHECKING:
    from perpetuum.harness.config import Config
    from perpetuum.harness.home import Home
    from perpetuum.harness.team import Team


@dataclass(frozen=True)
class Project:
    home: "Home"
    id: str

    @property
    def folder(self) -> Path:
        return self.home.projects_folder / self.id

    @property
    def runtime(self) -> Path:
        return self.folder / "runtime"

    @property
    def config_path(self) -> Path:
        return self.folder / "project.yaml"

    @property
    def goal_path(self) -> Path:
        return self.folder / "goal.md"

    @property
    def team_path(self) -> Path:
        return self.folder / "team.md"

    @property
    def schedule_path(self) -> Path:
        return self.folder / "schedule.yaml"

    @property
    def history_path(self) -> Path:
        return self.folder / "history.md"

    @property
    def removed_path(self) -> Path:
        return self.folder / "REMOVED"

    @property
    def stories_folder(self) -> Path:
        return self.folder / "stories"

    @property
    def reports_folder(self) -> Path:
        return self.folder / "reports"

    def config(self) -> "Config":
        from perpetuum.harness.config import read_config

        return read_config(self.config_path, self.read(self.config_path, missing=""))

    def team(self) -> "Team":
        from perpetuum.harness.team import read_team

        return read_team(self.team_path, self.read(self.team_path, missing=""))

    def language(self) -> str:
        """For what we write to the human. A broken team.md must not keep us from saying that it is broken."""
        try:
            return self.team().language
        except Unreadable:
            return "en"

    def goal(self) -> str:
        """Empty when the file holds nothing but comments and the headings of a blank goal."""
        from perpetuum.harness.goal import stated_goal

        return stated_goal(self.read(self.goal_path, missing=""))

    def changing(self) -> AbstractContextManager[None]:
        """Hold the project's lock. All writes inside land together at the outermost exit, or not at all."""
        return journal.changing(self.folder)

    def read(self, path: Path, *, missing: str | None = None, limit: int = MIB) -> str:
        """The text as this thread's pending writes leave it. Without `missing`, an absent file raises."""
        try:
            return journal.read(self.folder, path, limit)
        except FileNotFoundError:
            if missing is None:
                raise
            return missing

    def write(self, path: Path, text: str) -> None:
        journal.write(self.folder, path, text)

    def delete(self, path: Path) -> None:
        journal.write(self.folder, path, None)
