"""The draft that a set-up conversation works on: a scratch home with one project, outside the real one."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.commands.setup.adding import FIRST_BUDGET, default_team, installed_client, working_folder
from perpetuum.commands.setup.proposal import proposed_team
from perpetuum.commands.setup.sandbox import obstacles
from perpetuum.commands.skills import copy_skill, digest_files
from perpetuum.cron.plain_words import read_plain
from perpetuum.errors import Refused, Unreadable
from perpetuum.files import locked_or_refused, read_text, write_atomic
from perpetuum.git.repository import Repository
from perpetuum.harness import draft as harness
from perpetuum.harness.config import Config
from perpetuum.harness.home import Home, Project
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Status
from perpetuum.harness.team.models import parse_model
from perpetuum.health.doctor.machine import file_problems, timer_environment
from perpetuum.health.doctor.project import team_problems
from perpetuum.health.pending import project_pending
from perpetuum.i18n import locale_language
from perpetuum.problem import Problem
from perpetuum.templates import SKILLS
from perpetuum.work.known_repository import note_repository

# Names the home that the draft is for. We remove no folder that lacks it.
_MARK = "draft-for"
_UNCONFINED = "why-not-confined"
_FIRST_WINDOW = "every night from 23:00 to 06:00"
_FIRST_LIMITS = FIRST_BUDGET | {"day_starts": '"12:00"', "stop_by": '"07:30"'}


@dataclass(frozen=True)
class Draft:
    folder: Path
    home: Home

    @classmethod
    def at(cls, folder: Path) -> "Draft":
        folder = folder.expanduser().resolve()
        if not (folder / _MARK).is_file():
            raise Refused(f"{folder} is not a draft. Make one with `perpetuum setup PATH --prepare`.")
        return cls(folder, Home(Path(read_text(folder / _MARK))))

    @property
    def project(self) -> Project:
        projects = Home(self.folder).projects()
        if len(projects) != 1:
            raise Refused(f"A draft holds one project, but {self.folder}/projects has {len(projects)}.")
        return projects[0]

    @property
    def skill(self) -> Path:
        return self.folder / "skill" / "perpetuum"

    @property
    def why_not_confined(self) -> str:
        """What stood in the way of that when the draft was made."""
        return read_text(self.folder / _UNCONFINED, missing="")

    @property
    def version(self) -> str:
        return digest_files(self.folder / "projects")

    def check(self) -> None:
        """Refuse with every fault at once, or else note that this version is the one to be shown."""
        if faults := self._faults():
            raise Refused("\n  ".join(["The draft is not ready:", *faults]))
        write_atomic(self.folder / "shown", self.version)

    def create(self) -> Project:
        """A yes is to the summary that was shown, and to nothing that was written after it."""
        if read_text(self.folder / "shown", missing="") != self.version:
            raise Refused(
                "Nobody has seen a summary of the draft as it is now, so nothing was created. "
                f"Show the one from `perpetuum setup --draft {self.folder} --check`, and ask again."
            )
        self.check()
        project = harness.adopt(self.home, self.project)
        note_repository(project)
        return project

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def held(self) -> AbstractContextManager[None]:
        """While one `setup` holds the draft, no other can create it, so its agent cannot say the yes."""
        return locked_or_refused(
            self.folder / "setup.lock",
            "This draft belongs to a running `perpetuum setup`, which asks the user itself. "
            "Tell them to leave the conversation with /exit.",
        )

    def _faults(self) -> list[str]:
        project = self.project
        harness.check_id(self.home, project.id)
        problems = file_problems(project_pending(project))
        with suppress(Unreadable):  # named just above
            environment = timer_environment(self.home, None)
            problems += team_problems(project, project.config(), project.team(), environment, drafted=True)
            if project.team().confined and self.why_not_confined and (found := obstacles(self.home, project)):
                choice = "Or, if the user chooses to do without a sandbox, set `permissions: guarded`."
                problems.append(Problem(" ".join(map(str, found)), choice))
        return [str(problem) for problem in problems] + [
            f"{story.id} is {story.status}. A first Story is ready or a candidate."
            for story in load_backlog(project).stories
            if story.status not in {Status.READY, Status.CANDIDATE, Status.CANCELLED}
        ]


def prepare(
    home: Home,
    path: Path,
    *,
    id: str | None = None,
    client: str | None = None,
    model: str | None = None,
    ready: Callable[[Home], None] = lambda _: None,
) -> Draft:
    """Refuse now what would be refused after the conversation. Writes nothing in the home.

    `ready` may install what the proposal depends on.
    """
    folder = working_folder(path)
    if id is None and (present := harness.projects_in(home, folder)):
        raise Refused(
            f"{folder} is already the project {present[0].id}, whose files are in {present[0].folder}. "
            "To set up a second project there, give it an --id."
        )
    id = harness.free_id(home, folder) if id is None else id
    harness.check_id(home, id)
    config = Config(folder.name or id, folder, installed_client(home, client, model))
    ready(home)
    zone, language = home.settings().timezone, locale_language()
    here = Repository.open(folder)
    draft = Draft(Path(tempfile.mkdtemp(prefix="perpetuum-draft-")).resolve(), home)
    with ExitStack() as unfinished:
        unfinished.callback(draft.discard)
        project = harness.write_harness(
            Home(draft.folder),
            id,
            config,
            crons=read_plain(_FIRST_WINDOW),
            timezone=zone,
            language=language,
            limits=_FIRST_LIMITS,
            team=proposed_team(here, timer_environment(home, None)["PATH"])
            | default_team(here)
            | ({"model": parse_model(model)} if model else {}),
        )
        if unconfined := obstacles(home, project):
            write_atomic(draft.folder / _UNCONFINED, "\n".join(map(str, unconfined)))
        # Here the client may read it without asking, and it need not be installed.
        copy_skill(SKILLS / "perpetuum", draft.skill)
        write_atomic(draft.folder / _MARK, str(home.path))
        unfinished.pop_all()
    return draft
