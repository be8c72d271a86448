"""What one project needs for its next run."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perpetuum.agents.clients.protocol import ClientMissing, Environment
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.delegation import delegation_problems
from perpetuum.errors import PerpetuumError
from perpetuum.harness.config import Config
from perpetuum.harness.draft import harness_problems
from perpetuum.harness.home import Project
from perpetuum.harness.stories.store import load_outline
from perpetuum.harness.team.models import Choice, Model
from perpetuum.harness.team.settings import Team, choices_for
from perpetuum.health.doctor.jobs import job_problems
from perpetuum.health.doctor.machine import file_problems, folder_problems, git_problems
from perpetuum.health.doctor.metrics import metric_problems
from perpetuum.health.doctor.repository import repository_problems
from perpetuum.health.pending import Need, Pending
from perpetuum.problem import Problem
from perpetuum.roles import Role
from perpetuum.run.inputs import unreadable_inputs
from perpetuum.work.known_repository import repository_problem
from perpetuum.work.workspaces import kind_for


def unmended_files(project: Project, needs: list[Pending]) -> list[Problem]:
    # Among the needs, a file that has stopped a run appears only as an escalation, which outlives the fault.
    escalated = {need.item.ask.background for need in needs if need.item and need.item.ask}
    with suppress(OSError, PerpetuumError):
        inputs = map(str, unreadable_inputs(project, load_outline(project)))
        unmended = [problem for problem in (*harness_problems(project), *inputs) if problem in escalated]
        needs = needs + [Pending(project.id, Need.UNREADABLE, "", problem) for problem in unmended]
    return file_problems(needs)


def team_problems(
    project: Project, config: Config, team: Team, environment: Environment, *, drafted: bool = False
) -> Iterator[Problem]:
    """Where the settings ask for what the folder or the machine does not have."""
    if not config.path.is_dir():
        return
    if gone := repository_problem(project):
        yield replace(gone, key="")
        return
    yield from folder_problems(config.path, project.id)
    if kind_for(team).has_worktree or (config.path / ".git").exists():
        missing = list(git_problems(environment["PATH"]))
        yield from missing
        yield from () if missing else repository_problems(project, team, environment)
    if team.forge and not drafted:  # A draft has no `secrets`. Set-up ends with `doctor`, which asks.
        from perpetuum.health.doctor.forge import forge_problems  # It loads `requests`.

        yield from forge_problems(project, team.forge, pushes=kind_for(team).opens_pull_requests)
    yield from metric_problems(project, team)
    yield from job_problems(project, team, environment["PATH"])
    for found in delegation_problems(config, team, environment):
        yield replace(found, project=project.id)


def client_problems(name: str, folders: Mapping[Path, Team], environment: Environment) -> Iterator[Problem]:
    """Version and login are the same in every folder, and slow to ask, so trusted folders are passed over."""
    client = CLIENTS[name]
    untrusted = [folder for folder in folders if not client.trusts(folder, environment)]
    for folder in untrusted or list(folders)[:1]:
        yield from client.problems(folder, environment)
    for permissions in dict.fromkeys(team.permissions for team in folders.values()):
        with suppress(ClientMissing):  # which `problems` has named
            if problem := client.permission_problem(permissions, environment):
                yield problem


def fallback_problems(project: Project, config: Config, team: Team) -> Iterator[Problem]:
    """Yield one for each list that holds only the first choice, and so would not help at a limit."""
    lists = {"fallback": list(Role)} if team.fallback else {}
    lists |= {f"agents.{role}.fallback": [Role(role)] for role, own in team.agents.items() if own.fallback}
    for key, roles in lists.items():
        if all(len(choices_for(role, config, team)) == 1 for role in roles):
            problem = f"`{key}` in team.md gives nobody but the first choice."
            yield Problem(problem, "Name another client, or another model.", project.id)


def model_problems(name: str, choices: Iterable[Choice], environment: Environment) -> Iterator[Problem]:
    """Yield one for each model that the client can tell it lacks."""
    for model in dict.fromkeys(each.model.name for each in choices if each.client == name):
        try:
            yield from filter(None, [CLIENTS[name].model_problem(Model(model), environment)])
        except ClientMissing as error:
            yield Problem(error.problem, error.fix)
