"""Adding a project without a conversation."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.client_names import ClientName
from perpetuum.commands.setup.proposal import in_git
from perpetuum.commands.setup.sandbox import obstacles
from perpetuum.cron.plain_words import read_plain
from perpetuum.errors import Refused
from perpetuum.formats.markdown import one_line
from perpetuum.formats.values import Language, parse_branch, parse_choice
from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.git.repository import Repository
from perpetuum.harness import draft
from perpetuum.harness.config import Config
from perpetuum.harness.goal import new_goal_text
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.team.models import model_fault, parse_model
from perpetuum.harness.team.settings import Permissions, Team, WorkspaceKind, check_pattern, edited_team_text
from perpetuum.i18n import locale_language
from perpetuum.work.known_repository import note_repository
from perpetuum.work.workspaces import KINDS

FIRST_BUDGET = {"max_tokens_per_day": "2000000"}  # of every new project


def add_project(
    home: Home,
    path: Path,
    *,
    crons: Sequence[str],
    id: str | None = None,
    name: str | None = None,
    client: str | None = None,
    model: str | None = None,
    timezone: str | None = None,
    goal: str | None = None,
    checks: Sequence[str] = (),
    language: str | None = None,
    workspace: str | None = None,
    permissions: str | None = None,
    target: str | None = None,
    prepare: Sequence[str] | None = None,
    copy: Sequence[str] = (),
    offer_sandbox: Callable[[Home], object],
) -> tuple[Project, bool]:
    """Create the whole Harness or nothing, and say whether it is new: a removed project comes back.

    `offer_sandbox` may install what confinement needs. The units are the caller's to apply.
    """
    folder = working_folder(path)
    crons = read_plain("\n".join(crons))
    name, checks = one_line(name or ""), [check for check in map(str.strip, checks) if check]
    language = language and parse_choice(language, Language).value
    here = Repository.open(folder)
    team = _given(
        model=model and parse_model(model),
        workspace=workspace and parse_choice(workspace, WorkspaceKind).value,
        permissions=permissions and parse_choice(permissions, Permissions).value,
        target=target is not None and _existing_branch(here, target),
        copy=[check_pattern(name) for name in map(str.strip, copy) if name],
    )
    if prepare is not None:  # An empty list says that a fresh checkout needs nothing.
        team["prepare"] = [each for each in map(str.strip, prepare) if each]
    if (present := draft.projects_in(home, folder)) and id in (None, present[0].id):
        raise Refused(
            f"{folder} is already the project {present[0].id}. Change when it runs with "
            f"`perpetuum project schedule {present[0].id} CRON`, or add a second one with a new --id."
        )
    removed = (each for each in draft.projects_in(home, folder, removed=True) if id in (None, each.id))
    if project := next(removed, None):
        client = installed_client(home, client or project.config().client, model or project.team().model)
        kept = project.team()
        settings: dict[str, object] = {"workspace": kept.workspace, "permissions": kept.permissions}
        settings = settings | _given(target=kept.target) | team
        _refuse_unworkable(home, project, settings, offer_sandbox)
        with project.changing():
            edit_schedule(project, crons=crons, **_given(timezone=timezone))
            _restore(project, name, client, _given(checks=checks, language=language) | team)
            _restore_goal(project, goal or "")
        return project, False
    id = draft.free_id(home, folder) if id is None else id
    draft.check_id(home, id)
    team = default_team(here) | team
    if KINDS[str(team["workspace"])].opens_pull_requests:
        branch = team.pop("target", None)
        team |= {"forge": {"base": branch}} if target else {}
    with TemporaryDirectory() as scratch:
        written = draft.write_harness(
            Home(Path(scratch)),
            id,
            Config(name or folder.name or id, folder, installed_client(home, client, model)),
            crons=crons,
            timezone=timezone or home.settings().timezone,
            language=language or locale_language(),
            goal=goal or "",
            checks=checks,
            team=team,
            limits=FIRST_BUDGET,
        )
        _refuse_unworkable(home, written, team, offer_sandbox)
        project = draft.adopt(home, written)
    note_repository(project)
    return project, True


def default_team(here: Repository) -> dict[str, object]:
    """Return the keys that every new team.md names, so that nobody has to know the defaults."""
    branch = in_git(here) and here.current_branch()
    return {"workspace": Team.workspace.value, "permissions": Team.permissions.value} | _given(target=branch)


def working_folder(path: Path) -> Path:
    folder = Path(os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's own raises for an unknown user)
    if not folder.exists():
        raise Refused(f"There is no folder {folder}. Create it, or give the path of your project.")
    if not folder.is_dir():
        raise Refused(f"{folder} is a file. Give the folder that the agents should work in.")
    if (name := str(folder)) != name.strip() or "\n" in name:
        raise Refused(f"The name {name!r} holds a line break or ends in a space. Rename the folder.")
    return folder


def installed_client(home: Home, wanted: str | None, model: str | None) -> str:
    """The wanted client, or else the first that is installed."""
    names = [parse_choice(wanted, ClientName).value] if wanted else list(CLIENTS)
    for name in names:
        if CLIENTS[name].find(home.environment().get("PATH")):
            if fault := model_fault(name, model):
                raise Refused(f"{fault} Give one with --model.")
            return name
    missing = " or ".join(f"{CLIENTS[name].title} (`{name}`)" for name in names)
    raise Refused(f"There is no {missing} on PATH. Install it and sign in, then add the project again.")


def other_clients(home: Home, client: str) -> list[str]:
    """Return the installed clients that could stand in for that one."""
    path = home.environment().get("PATH")
    return [name for name, other in CLIENTS.items() if name != client and other.find(path)]


def _existing_branch(here: Repository, name: str) -> str:
    branch = parse_branch(name)
    if not in_git(here) or not (here.tip(branch) or here.current_branch() == branch):
        raise Refused(f"{here} has no branch {branch}. Create it, or give another --target.")
    return branch


def _refuse_unworkable(
    home: Home, project: Project, settings: Mapping[str, object], offer_sandbox: Callable[[Home], object]
) -> None:
    """Refuse now what would stop the first run, and name each flag that is the user's to choose."""
    here, workspace, faults = Repository.open(project.config().path), str(settings["workspace"]), []
    kind = KINDS[workspace]
    lands_here = kind.has_worktree and not kind.opens_pull_requests
    if kind.has_worktree and not (in_git(here) and here.head()):
        faults.append(
            f"`workspace: {workspace}` needs a git repository with a commit, and {here} has none. Run "
            "`git init` there and commit, or let agents change the folder itself with --workspace folder."
        )
    elif lands_here and "target" not in settings and not here.current_branch():
        faults.append(f"{here} is on no branch. Name the one that Stories land on with --target.")
    if settings["permissions"] == Permissions.CONFINED:
        if not faults:
            offer_sandbox(home)
        if found := obstacles(home, project):
            choice = "Or choose to do without a sandbox, with --permissions guarded: agents then act as you."
            faults.append(" ".join([*map(str, found), choice]))
    if faults:
        raise Refused("\n".join(faults))


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}


def _restore(project: Project, name: str, client: str, team: dict[str, object]) -> None:
    config = _given(name=name, agent=client != project.config().client and {"kind": client})
    path = project.config_path
    project.write(path, edit_yaml(path, project.read(path), config))
    if team:
        text = project.read(project.team_path, missing="")
        project.write(project.team_path, edited_team_text(project.team_path, text, team))
    project.delete(project.removed_path)


def _restore_goal(project: Project, goal: str) -> None:
    kept = project.goal()
    if goal.strip() in kept:
        return
    if kept:
        raise Refused(
            f"The removed project {project.id} has another goal, in {project.goal_path}. "
            "Leave out --goal to bring it back, or start afresh with a new --id."
        )
    project.write(project.goal_path, new_goal_text(goal, project.team().language))
