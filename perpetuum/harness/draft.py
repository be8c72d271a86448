"""A new Harness is written in a scratch home, checked there, and moved into the real one in one step."""

import re
import shutil
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import write_atomic
from perpetuum.harness.config import Config, new_config_text
from perpetuum.harness.desk.actions import blank_files
from perpetuum.harness.goal import new_goal_text
from perpetuum.harness.history import BLANK_HISTORY
from perpetuum.harness.home import RESERVED_IDS, Home, Project
from perpetuum.harness.schedule import new_schedule_text, read_schedule
from perpetuum.harness.stories.store import backlog_problems, load_backlog
from perpetuum.harness.team.settings import new_team_text

_LONGEST_ID = 48


def write_harness(
    home: Home,
    id: str,
    config: Config,
    *,
    crons: Sequence[str],
    timezone: ZoneInfo | str,
    language: str,
    goal: str = "",
    checks: Sequence[str] = (),
    team: Mapping[str, object] = {},
    limits: Mapping[str, str] = {},
) -> Project:
    """Write every file of a new project into a scratch home. `team` and `limits` hold further keys."""
    check_id(home, id)
    project = Project(home, id)
    texts = {
        project.schedule_path: new_schedule_text(crons, timezone, limits),
        project.goal_path: new_goal_text(goal, language),
        project.team_path: new_team_text(checks, language, team),
        project.history_path: BLANK_HISTORY[language],
        **{project.folder / name: text for name, text in blank_files(language).items()},
        project.config_path: new_config_text(id, config, datetime.now(UTC).replace(microsecond=0)),
    }
    for folder in (project.stories_folder, project.reports_folder, project.runtime):
        folder.mkdir(parents=True)
    for path, text in texts.items():
        write_atomic(path, text)
    return project


def harness_problems(project: Project) -> list[str]:
    """Every unreadable file, mistyped key and impossible dependency. An empty goal is not among them."""
    problems: list[str] = []
    readers: list[Callable[[Project], object]] = [Project.config, read_schedule, Project.team, Project.goal]
    for read in readers:
        try:
            problems += getattr(read(project), "warnings", ())
        except Unreadable as error:
            problems.append(str(error))
    backlog = load_backlog(project)
    problems += backlog_problems(project, backlog)
    return problems + [f"{id} {problem}." for id, problem in backlog.dependency_problems()]


def adopt(home: Home, draft: Project) -> Project:
    """Copy a draft into the home. No reader sees half of it, and of two with one id only one arrives."""
    if problems := harness_problems(draft):
        raise Refused("\n".join(["The new project's files need correcting first:", *problems]))
    check_id(home, draft.id)
    draft.note_team()
    home.create()
    project = Project(home, draft.id)
    with home.locked(), TemporaryDirectory(prefix=".new-", dir=home.path) as scratch:
        check_id(home, draft.id)
        copy = shutil.copytree(draft.folder, Path(scratch) / draft.id)
        copy.rename(project.folder)
    return project


def check_id(home: Home, id: str) -> None:
    if not re.fullmatch(rf"[a-z0-9][a-z0-9_-]{{0,{_LONGEST_ID - 1}}}", id):
        raise Refused(
            f"{id!r} cannot be a project id. Use up to {_LONGEST_ID} of a-z, 0-9, - and _, "
            "starting with a letter or digit."
        )
    if id in RESERVED_IDS:
        raise Refused(f"The id {id} is reserved for perpetuum's own units. Choose another with --id.")
    folder = Project(home, id).folder
    if folder.exists():
        raise Refused(f"The id {id} is taken by {folder}. Choose another with --id.")


def free_id(home: Home, path: Path) -> str:
    """The folder's name as a slug. One that is taken, reserved or empty gets a suffix from the full path."""
    name = unicodedata.normalize("NFKD", path.name).encode("ascii", "ignore").decode().lower()
    slug = re.sub(r"[^a-z0-9_]+", "-", name)[: _LONGEST_ID - 9].strip("-_")
    if slug and slug not in RESERVED_IDS and not Project(home, slug).folder.exists():
        return slug
    return f"{slug or 'project'}-{sha256(bytes(path)).hexdigest()[:8]}"


def projects_in(home: Home, path: Path, *, removed: bool = False) -> list[Project]:
    """The projects that work in this folder."""
    projects = (Project(home, id) for id in home.project_ids(removed=removed))
    return [project for project in projects if project.works_in(path)]
