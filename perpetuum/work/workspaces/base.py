"""What every kind of workspace answers, and what they all share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from perpetuum.git.authorship import story_mark
from perpetuum.git.changes import Span
from perpetuum.git.private import PrivateRepository
from perpetuum.git.repository import Repository, ref_name
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.state import log_event
from perpetuum.harness.stories.record import WorkspaceRecord, change_record
from perpetuum.harness.stories.store import note_story
from perpetuum.harness.stories.story import Section, Status
from perpetuum.harness.team.settings import Team
from perpetuum.i18n import translate
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.result import Proof


@dataclass(frozen=True)
class OwnWork:
    """What a Story has committed, apart from all that others have."""

    commits: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """What came of proving a Story's work. If it passed and was to land, it is where it belongs."""

    proof: Proof
    own: OwnWork = OwnWork()
    base: str = ""
    commit: str = ""
    branch: str = ""
    uncommitted: tuple[str, ...] = ()
    behind: tuple[str, ...] = ()  # submodules that the user must update


@dataclass
class Workspace(ABC):
    """One attempt at a Story, from its first claim until it is done. Each change of `record` is saved."""

    project: Project
    story: str
    users_folder: Path
    record: WorkspaceRecord
    stranded: str = ""  # the ref of earlier leftovers that no longer fit, and so have not come back

    description: ClassVar[str]  # completes "Agents work ..."
    whereabouts: ClassVar[str] = ""  # tells where a done Story's work is, by its {branch}
    has_worktree: ClassVar[bool] = False
    changes_checkout: ClassVar[bool] = True  # the user's files change, so no job may be at work on them
    publishes: ClassVar[bool] = False  # a done Story's work is on a branch, for someone else to merge
    opens_pull_requests: ClassVar[bool] = False  # Stories are for the forge's branch, and not a local one

    @classmethod
    def trusted_folder(cls, project: Project) -> Path:
        """Return the folder that the clients must trust. It covers each Story's."""
        return project.config().path

    @classmethod
    def shared_folder(cls, project: Project) -> Path:
        """Return the project's folder for agents without a Story."""
        return project.config().path

    @classmethod
    def provide(cls, project: Project, team: Team) -> None:
        """Make that folder, or bring it up to date."""

    @classmethod
    def require_startable(cls, project: Project, checkout: Repository) -> None:
        """Refuse, and change nothing, if the user's branches leave a Story nowhere to start from."""

    @classmethod
    def fetch(cls, project: Project) -> None:
        """Get what a claim needs from afar. It is called first, under no lock."""

    @abstractmethod
    def take(self, *, resumed: bool) -> None:
        """Ready it for a run's agents, or refuse if the repository is in no state for that."""

    def prepare(self, checker: Checker) -> str:
        """Install what the agents need, and return what failed."""
        return ""

    def note_turn(self, building: bool) -> None:
        """Hear that an Executor goes to work or rests. It is called before the Executor hears of it."""

    def watch(self) -> None:
        """Take note of what the user does in their repository meanwhile. It is called every second."""

    def inspect(self, users_files: Collection[str]) -> None:
        """Refuse work that is not whole or not where it belongs, saying what to mend."""

    @abstractmethod
    def prove(self, checker: Checker, message: str, *, lands: bool) -> Outcome | None:
        """Run gates and checks, and with `lands` land what passes. None if a branch moved meanwhile."""

    def leave(self, status: Status, *, occupied: bool) -> None:
        """Tidy up after a run. While it is `occupied` by a job, nothing of the Story's may move."""

    def remove(self) -> None:
        """Clear away what a done Story no longer needs."""

    def own_work(self) -> OwnWork:
        return OwnWork()

    def uncommitted(self) -> list[Span]:
        """Return the Story's uncommitted work, as ranges between trees."""
        return []

    def swept_in(self, own: OwnWork) -> Sequence[str]:
        """Return the files with uncommitted work of the user's that these commits have taken in."""
        return ()

    def tell(self, message: str, **values: object) -> None:
        """Say it in the log, the Story and the next report."""
        project, language = self.project, self.project.language()
        note = translate(language, message, **values)
        say(project, f"{self.story}: {translate('en', message, **values)}")
        log_event(project, "repository_note", story=self.story, text=note)
        note_story(project, self.story, Section.PROGRESS, note)

    def change(self, **changes: Any) -> None:
        with self.project.changing():
            self.record = replace(self.record, **changes)
            change_record(self.project, self.story, workplace=self.record)

    @cached_property
    def checkout(self) -> Repository:
        """The user's. Outside git, just the project's folder."""
        folder = Repository.open(self.users_folder, self.project)
        return (self.in_git and folder.top_level()) or folder

    @cached_property
    def subfolder(self) -> Path:
        return self.checkout.subfolder_of(self.users_folder)

    @property
    def top(self) -> Repository:
        """The checkout in which the agents work."""
        return self.checkout

    @cached_property
    def private(self) -> PrivateRepository | None:
        return None

    @property
    def records(self) -> Repository:
        """The repository that has the Story's commits, and whose word on them counts."""
        return self.checkout

    @property
    def folder(self) -> Path:
        return self.users_folder

    @property
    def branch(self) -> str:
        """The branch that the agents commit to."""
        return self.record.target

    @property
    def in_git(self) -> bool:
        return bool(self.record.target)

    @property
    def mark(self) -> str:
        return story_mark(self.project.id, self.story)

    @property
    def label(self) -> str:
        """Its part of the names of our refs."""
        return f"{ref_name(self.project.id)}/{ref_name(self.story)}"
