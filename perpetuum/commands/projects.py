"""Adding and removing projects."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.client_names import ClientName
from perpetuum.commands.runs import stop_run
from perpetuum.commands.units import apply_if_installed
from perpetuum.cron.plain_words import read_plain
from perpetuum.errors import Refused
from perpetuum.formats.markdown import one_line
from perpetuum.formats.values import Language, parse_choice
from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.git.repository import Repository
from perpetuum.harness import draft
from perpetuum.harness.config import Config
from perpetuum.harness.goal import new_goal_text
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.team import WorkspaceKind, check_pattern, edited_team_text
from perpetuum.rights import require_right
from perpetuum.work.workspaces import KINDS

Warn = Callable[[str], object]
_REMOVED = (
    "This project was removed, and no longer runs. `perpetuum project add` on its folder brings it back.\n"
)


def add_project(
    home: Home,
    path: Path,
    *,
    crons: Sequence[str],
    id: str | None = None,
    name: str | None = None,
    client: str | None = None,
    timezone: str | None = None,
    goal: str | None = None,
    checks: Sequence[str] = (),
    language: str | None = None,
    warn: Warn = lambda _: None,
    workspace: str | None = None,
    prepare: Sequence[str] | None = None,
    copy: Sequence[str] = (),
) -> Project:
    """Create the whole Harness or nothing. A folder whose project was removed gets that one back."""
    folder = working_folder(path)
    crons = read_plain("\n".join(crons))
    name, checks = one_line(name or ""), [check for check in map(str.strip, checks) if check]
    language = language and parse_choice(language, Language).value
    team = _workplace_settings(folder, workspace, prepare, copy)
    if (present := draft.projects_in(home, folder)) and id in (None, present[0].id):
        raise Refused(
            f"{folder} is already the project {present[0].id}. Change when it runs with "
            f"`perpetuum project schedule {present[0].id} CRON`, or add a second one with a new --id."
        )
    if project := next(
        (p for p in draft.projects_in(home, folder, removed=True) if id in (None, p.id)), None
    ):
        client = installed_client(home, client or project.config().client)
        with project.changing():
            edit_schedule(project, crons=crons, **_given(timezone=timezone))
            _restore(
                project,
                _given(name=name, agent={"kind": client}),
                _given(checks=checks, language=language) | team,
            )
            _restore_goal(project, goal or "")
    else:
        id = draft.free_id(home, folder) if id is None else id
        draft.check_id(home, id)
        with TemporaryDirectory() as scratch:
            written = draft.write_harness(
                Home(Path(scratch)),
                id,
                Config(name or folder.name or id, folder, installed_client(home, client)),
                crons=crons,
                timezone=timezone or home.settings().timezone,
                language=language or draft.locale_language(),
                goal=goal or "",
                checks=checks,
                team=team,
            )
            project = draft.adopt(home, written)
    for warning in apply_if_installed(home):
        warn(warning)
    return project


def remove_project(project: Project, *, warn: Warn = lambda _: None) -> bool:
    """Stop running it, and keep its Harness. True if that ended a live run."""
    require_right("project remove")
    if project.jobs_path.exists():
        from perpetuum.commands.jobs import require_no_jobs

        require_no_jobs(project)
    # Marked first, so that no tick can start a new run once this one has been stopped.
    project.write(project.removed_path, _REMOVED)
    try:
        return stop_run(project)
    finally:
        for warning in apply_if_installed(project.home):
            warn(warning)


def working_folder(path: Path) -> Path:
    folder = Path(os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's own raises for an unknown user)
    if not folder.exists():
        raise Refused(f"There is no folder {folder}. Create it, or give the path of your project.")
    if not folder.is_dir():
        raise Refused(f"{folder} is a file. Give the folder that the agents should work in.")
    if (name := str(folder)) != name.strip() or "\n" in name:
        raise Refused(f"The name {name!r} holds a line break or ends in a space. Rename the folder.")
    return folder


def installed_client(home: Home, wanted: str | None) -> str:
    """The wanted client, or else the first that is installed."""
    names = [parse_choice(wanted, ClientName).value] if wanted else list(CLIENTS)
    for name in names:
        if CLIENTS[name].find(home.environment().get("PATH")):
            return name
    missing = " or ".join(f"{CLIENTS[name].title} (`{name}`)" for name in names)
    raise Refused(f"There is no {missing} on PATH. Install it and sign in, then add the project again.")


def _workplace_settings(
    folder: Path, workspace: str | None, prepare: Sequence[str] | None, copy: Sequence[str]
) -> dict[str, object]:
    kind = workspace and parse_choice(workspace, WorkspaceKind)
    if kind and KINDS[kind].has_worktree and not Repository.find(folder):
        raise Refused(
            f"--workspace {kind} needs a git repository, and {folder} is in none. Run `git init` there."
        )
    settings = _given(workspace=kind, copy=[check_pattern(name) for name in map(str.strip, copy) if name])
    # An empty list says that a fresh checkout needs nothing.
    return settings | (
        {} if prepare is None else {"prepare": [each for each in map(str.strip, prepare) if each]}
    )


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}


def _restore(project: Project, config: dict[str, object], team: dict[str, object]) -> None:
    if config["agent"] == {"kind": project.config().client}:
        del config["agent"]
    project.write(
        project.config_path, edit_yaml(project.config_path, project.read(project.config_path), config)
    )
    if team:
        text = project.read(project.team_path, missing="")
        project.write(project.team_path, edited_team_text(project.team_path, text, team))
    project.delete(project.removed_path)


def _restore_goal(project: Project, goal: str) -> None:
    if goal.strip() in (kept := project.goal()):
        return
    if kept:
        raise Refused(
            f"The removed project {project.id} has another goal, in {project.goal_path}. "
            "Leave out --goal to bring it back, or start afresh with a new --id."
        )
    project.write(project.goal_path, new_goal_text(goal, project.team().language))
