"""Where the files are: the home, with this machine's settings, and each project's Harness in it."""

import os
import re
import stat
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB, locked, same_file, write_atomic
from perpetuum.harness import journal

if TYPE_CHECKING:
    from perpetuum.harness.config import Config
    from perpetuum.harness.settings import Settings
    from perpetuum.harness.team.settings import Team

T = TypeVar("T")
D = TypeVar("D")
_PLAIN_NAME = re.compile(r"[a-z0-9_-]+")
RESERVED_IDS = ("report", "web", "watch")  # perpetuum-report.timer and its kin


@dataclass(frozen=True)
class Home:
    """The folder that holds this machine's settings and every project's Harness."""

    path: Path

    @classmethod
    def current(cls, given: str | None = None) -> "Home":
        path = Path(given or os.environ.get("PERPETUUM_HOME") or "~/.perpetuum").expanduser()
        return cls(Path(os.path.normpath(path.absolute())))

    @property
    def settings_path(self) -> Path:
        return self.path / "activation.yaml"

    @property
    def env_path(self) -> Path:
        return self.path / "env"

    @property
    def channels_path(self) -> Path:
        """Where notifications went by the last settings that named a place."""
        return self.path / "channels.json"

    @property
    def projects_folder(self) -> Path:
        return self.path / "projects"

    @property
    def landings(self) -> Path:
        """A note for each merge into a checkout that is under way, or was cut short."""
        return self.path / "landings"

    @property
    def sandbox_folder(self) -> Path:
        """It has a folder for each project that has been confined."""
        return self.path / "walls"

    def create(self) -> None:
        """Make what is missing, and keep the home and its secrets private."""
        from perpetuum.formats.env_file import BLANK_ENV
        from perpetuum.harness.allowance import limits_mark
        from perpetuum.harness.settings import new_settings_text

        if self.path.exists() and not self.path.is_dir():
            raise Refused(f"{self.path} is a file. Name a folder with --home or PERPETUUM_HOME.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.stat().st_mode & stat.S_ISVTX:  # A shared folder such as /tmp is not ours to close.
            self.path.chmod(0o700)
        self.projects_folder.mkdir(exist_ok=True)
        with self.locked():
            if not self.settings_path.exists() and not limits_mark(self.settings_path).exists():
                text = new_settings_text(had_notify=self.channels_path.exists())
                write_atomic(self.settings_path, text, mode=0o600)
            if not self.env_path.exists():
                write_atomic(self.env_path, BLANK_ENV, mode=0o600)
            self.env_path.chmod(0o600)

    def locked(self) -> AbstractContextManager[int]:
        """The lock on the home's own files and on its list of projects."""
        return locked(self.path / "home.lock")

    def project_ids(self, *, removed: bool = False) -> list[str]:
        """A Harness that has lost its project.yaml is listed too: it is broken, and may hold a question."""
        marks = ("project.yaml", "schedule.yaml")
        names = {path.parent.name for mark in marks for path in self.projects_folder.glob(f"[!.]*/{mark}")}
        found = (Project(self, name) for name in names if not self._is_copy(name))
        return sorted(project.id for project in found if project.removed_path.exists() == removed)

    def projects(self, *, only: str | None = None) -> list["Project"]:
        return [self.project(only)] if only else [Project(self, id) for id in self.project_ids()]

    def projects_with_jobs(self) -> list["Project"]:
        """Those that ever had one."""
        paths = self.projects_folder.glob("[!.]*/runtime/jobs.json")
        names = sorted(path.parents[1].name for path in paths)
        return [Project(self, name) for name in names if not self._is_copy(name)]

    def _is_copy(self, name: str) -> bool:
        if _PLAIN_NAME.fullmatch(name):  # as every id that we give, so that a tick imports no more
            return False
        from perpetuum.harness.copies import copied_harness

        return copied_harness(self.projects_folder / name) is not None

    def project(self, id: str) -> "Project":
        ids = self.project_ids()
        if matches := [id] if id in ids else [known for known in ids if known.lower() == id.lower()]:
            return Project(self, matches[0])
        if id in self.project_ids(removed=True):
            raise Refused(f"Project {id} was removed. Bring it back with `perpetuum project add PATH`.")
        if ids:
            raise Refused(f"There is no project {id!r}. The projects are: {', '.join(ids)}.")
        raise Refused(
            f"There is no project {id!r}: {self.path} holds none yet. Add one with `perpetuum setup PATH`."
        )

    def settings(self) -> "Settings":
        from perpetuum.harness.settings import read_settings

        return read_settings(self.settings_path)

    def environment(self) -> dict[str, str]:
        from perpetuum.formats.env_file import read_env

        return read_env(self.env_path)

    def extend_environment(self, pairs: Mapping[str, str]) -> None:
        from perpetuum.formats.env_file import extend_env

        self.create()
        with self.locked():
            extend_env(self.env_path, pairs)


@dataclass(frozen=True)
class Project:
    """One project's Harness: where its files are, and how they are read and changed."""

    home: Home
    id: str

    @cached_property
    def folder(self) -> Path:
        return self.home.projects_folder / self.id

    @cached_property
    def runtime(self) -> Path:
        return self.folder / "runtime"

    @cached_property
    def config_path(self) -> Path:
        return self.folder / "project.yaml"

    @property
    def goal_path(self) -> Path:
        return self.folder / "goal.md"

    @cached_property
    def team_path(self) -> Path:
        return self.folder / "team.md"

    @property
    def schedule_path(self) -> Path:
        return self.folder / "schedule.yaml"

    @property
    def history_path(self) -> Path:
        return self.folder / "history.md"

    @property
    def jobs_path(self) -> Path:
        return self.runtime / "jobs.json"

    @property
    def removed_path(self) -> Path:
        return self.folder / "REMOVED"

    @property
    def private_folder(self) -> Path:
        """The agents' own repository, of which each Story's checkout is a worktree."""
        return self.home.path / "repos" / self.id

    @property
    def keeper_repository(self) -> Path:
        """The bare repository whose refs count. No agent writes it."""
        return self.home.path / "keeper" / f"{self.id}.git"

    @property
    def worktrees(self) -> Path:
        """Outside the Harness, which is small and which agents may write."""
        return self.home.path / "worktrees" / self.id

    @property
    def taken_folder(self) -> Path:
        """The clones of `story take`, which are the person's, and closed to confined agents."""
        return self.home.path / "taken" / self.id

    @property
    def stories_folder(self) -> Path:
        return self.folder / "stories"

    @property
    def attachments_folder(self) -> Path:
        return self.folder / "attachments"

    @property
    def reports_folder(self) -> Path:
        return self.folder / "reports"

    def config(self) -> "Config":
        from perpetuum.harness.config import read_config

        try:
            return read_config(self.config_path, self.read(self.config_path))
        except FileNotFoundError:
            cause = "it is missing, so no run starts. Restore it, or move its folder out of the home."
            raise Unreadable(self.config_path, cause) from None

    def team(self) -> "Team":
        from perpetuum.harness.team.known import refuse_lost_settings
        from perpetuum.harness.team.settings import check_efforts, read_team

        text = self.read(self.team_path, missing="")
        team = read_team(self.team_path, text)
        if not team.checks:
            refuse_lost_settings(self.team_path, text)
        if team.effort or any(choice.model.effort for choice in team.agents.values()):
            check_efforts(self.team_path, self.config(), team)
        return team

    def note_team(self) -> None:
        """Remember what team.md holds, so that `team` raises if the file loses it."""
        from perpetuum.harness.team.known import note_team

        note_team(self.team_path, self.read(self.team_path, missing=""))

    def works_in(self, folder: Path) -> bool:
        try:
            return same_file(self.config().path, folder)
        except Unreadable:
            return False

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

    def load(self, path: Path, kind: type[T], missing: D, *, advice: str = "") -> T | D:
        """One of our JSON files, as pending writes leave it. A damaged or empty one is `Unreadable`."""
        from perpetuum.stored import LIMIT, parse_stored  # `story list` needs no JSON reader.

        try:
            return parse_stored(path, self.read(path, limit=LIMIT), kind, advice)
        except FileNotFoundError:
            return missing

    def store(self, path: Path, value: object) -> None:
        from perpetuum.stored import stored_text

        self.write(path, stored_text(value))

    def delete(self, path: Path) -> None:
        journal.write(self.folder, path, None)
