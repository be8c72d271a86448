"""What a worktree and the sandbox ask of a project. `project upgrade` supplies what is lacking."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.confinement import confinement_problems
from perpetuum.errors import PerpetuumError
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.team.settings import (
    FORMER_DEFAULTS,
    Team,
    absent_keys,
    clients_of,
)
from perpetuum.i18n import N_, translate
from perpetuum.problem import Problem
from perpetuum.run.alarms import WORKSPACE
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.dirs import shield_path
from perpetuum.work.checks.first_try import TryResult, commit_to_try, try_settings
from perpetuum.work.checks.sandboxed import CONFINED_HINT
from perpetuum.work.workspaces import kind_for

UPGRADE = "upgrade"  # the key of the escalation that names the command
_NOT_FOUND = 127
# The user's folder may have these, and a fresh checkout has them only from `prepare` or `copy`.
_INSTALLED, _COPIED = (".venv", "venv", "node_modules", "vendor", "deps"), ".env"

Environment = Mapping[str, str]


@dataclass(frozen=True)
class FirstTry:
    """runtime/first-try.json: how the checks fared under the defaults that team.md does not name."""

    tried: str = ""  # the settings and the commit
    breaks: tuple[str, ...] = ()


def unmet_requirement(project: Project, team: Team, environment: Environment) -> Problem | None:
    """Return all that forbids a run as one problem, so that the human mends it in one go."""
    unnamed, found = left_to_default(project), start_problems(project, team, environment)
    key = found[0].key if found else None
    if key == "walls" and not unnamed:
        causes, fixes = dict.fromkeys(p.problem for p in found), dict.fromkeys(p.fix for p in found)
        return Problem(" ".join(causes), " ".join(fixes), key="walls")
    if key in (UPGRADE, WORKSPACE) and not unnamed:
        return replace(found[0], project=None, key=UPGRADE)  # No upgrade mends the repository.
    if key == WORKSPACE:
        return found[0]
    lacks = [each.problem for each in found] or (_first_try(project, team, environment) if unnamed else [])
    if not lacks:
        return None
    message = N_("Run `perpetuum project upgrade {project}` in a terminal.")
    fix = translate(team.language, message, project=project.id)
    problem = " ".join([*describe_defaults(project, team), *dict.fromkeys(lacks)])
    return Problem(problem, fix, key=UPGRADE, evidence="\n".join(dict.fromkeys(map(str, found))))


def start_problems(
    project: Project, team: Team, environment: Environment, *, provide: bool = True
) -> list[Problem]:
    """Return those of the machine, else of the workspace, else of trust. To `provide`, hold the run lock."""
    return (
        machine_problems(project, team, environment)
        or (workspace_problems(project, team) if provide else [])
        or list(trust_problems(project, team, environment))
    )


def left_to_default(project: Project) -> list[str]:
    """Return which of `workspace` and `permissions` team.md leaves out. A new project names both."""
    return absent_keys(project.team_path, project.read(project.team_path, missing=""), FORMER_DEFAULTS)


def describe_defaults(project: Project, team: Team, language: str = "") -> list[str]:
    """Return a sentence for each of the two settings that team.md leaves out."""
    language, message = language or team.language, N_("team.md names no `{key}`, which now means `{value}`.")
    unnamed = left_to_default(project)
    return [translate(language, message, key=key, value=getattr(team, key)) for key in unnamed]


def machine_problems(project: Project, team: Team, environment: Environment) -> list[Problem]:
    """Return why the project cannot be confined here, if it is to be."""
    if not team.confined:
        return []
    clients = clients_of(project.config(), team, stand_ins=False)
    if found := confinement_problems(project, team, environment, clients):
        return [replace(each, project=project.id, key="walls") for each in found]
    shield_path(project.home)
    return []


def workspace_problems(project: Project, team: Team) -> list[Problem]:
    """Make the folder that the clients must trust, or return why that cannot be. No run may be alive."""
    kind = kind_for(team)
    try:
        checkout = Repository.of(project) if kind.has_worktree else None
        if kind.has_worktree and not (checkout and checkout.head()):
            message = N_("`workspace: {workspace}` needs a git repository with a commit in {folder}.")
            problem = translate(
                team.language, message, workspace=team.workspace, folder=project.config().path
            )
            fix = f"Make one, or run `perpetuum project upgrade {project.id} --workspace folder`."
            return [Problem(problem, fix, project.id, UPGRADE)]
        kind.provide(project, team)
    except NoSandbox:
        raise
    except PerpetuumError as error:
        problem = f"No Story can start: {error}"
        return [Problem(problem, "Mend the repository as that says.", project.id, WORKSPACE)]
    return []


def trust_problems(project: Project, team: Team, environment: Environment) -> Iterator[Problem]:
    """Yield those that hold a run. In the user's own folder, the launch meets the dialog and escalates it."""
    if kind_for(team).has_worktree:
        yield from missing_trust(project, team, environment, stand_ins=False)


def missing_trust(
    project: Project, team: Team, environment: Environment, *, stand_ins: bool = True
) -> Iterator[Problem]:
    """Yield one for each client that would stop at its trust dialog. The launch names a missing one."""
    folder = kind_for(team).trusted_folder(project)
    for client in (CLIENTS[name] for name in clients_of(project.config(), team, stand_ins=stand_ins)):
        asks = client.find(environment["PATH"]) and not client.trusts(folder, environment)
        if asks and not client.damaged_settings(environment):
            problem = translate(
                team.language, "{client} does not trust {folder}.", client=client.title, folder=folder
            )
            fix = (
                f"Run `perpetuum project upgrade {project.id}` in a terminal, and answer the client's dialog."
            )
            yield Problem(problem, fix, project.id)


def broken_by_defaults(folder: Path, team: Team, tried: TryResult) -> list[str]:
    """Return what fails for the sandbox or the fresh checkout. A Story may mend any other red check."""
    if tried.refusal:
        return [tried.refusal]
    missing = [name for name in _INSTALLED if team.prepare is None and (folder / name).is_dir()]
    missing += [_COPIED] if not team.copy and (folder / _COPIED).exists() else []
    missing = missing if kind_for(team).has_worktree else []
    red = [
        f"{check.summary}."
        for check in tried.red
        if tried.hosts or missing or check.status == _NOT_FOUND or CONFINED_HINT in check.output
    ]
    if red and tried.hosts:
        red.append(translate(team.language, "The sandbox refused {hosts}.", hosts=", ".join(tried.hosts)))
    if red and missing:
        red.append(translate(team.language, "A fresh checkout has no {names}.", names=", ".join(missing)))
    return red


def note_try(project: Project, team: Team, breaks: list[str]) -> None:
    project.store(_try_path(project), FirstTry(_tried(project, team), tuple(breaks)))


def has_passed_try(project: Project) -> bool:
    last = project.load(_try_path(project), FirstTry, None)
    return last is not None and not last.breaks


def _first_try(project: Project, team: Team, environment: Environment) -> list[str]:
    """Try the checks once before any agent is paid for. After a failure, again only if something changed."""
    last = project.load(_try_path(project), FirstTry, None)
    if last and (not last.breaks or last.tried == _tried(project, team)):
        return list(last.breaks)
    tried = try_settings(project, team, environment) if team.checks or team.prepare else TryResult()
    breaks = broken_by_defaults(project.config().path, team, tried)
    note_try(project, team, breaks)
    return breaks


def _tried(project: Project, team: Team) -> str:
    checkout = Repository.of(project)
    return f"{team.checking} {checkout and commit_to_try(checkout, team)}"


def _try_path(project: Project) -> Path:
    return project.runtime / "first-try.json"
