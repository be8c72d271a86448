"""What `permissions: confined` needs, and which hosts a project's checks ask for."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from perpetuum.agents.clients.protocol import Environment
from perpetuum.agents.confinement import confinement_problems
from perpetuum.harness.config import Config
from perpetuum.harness.home import Project
from perpetuum.harness.team.allow import allow_line
from perpetuum.harness.team.settings import Team, clients_of
from perpetuum.problem import Problem
from perpetuum.sandbox.advice import has_gpu, is_served
from perpetuum.sandbox.building import allowed_paths
from perpetuum.work.checks.first_try import HostWatch


def sandbox_problems(project: Project, config: Config, team: Team, environment: Environment) -> list[Problem]:
    """What would stop a run before its first agent."""
    found = confinement_problems(project, team, environment, clients_of(config, team))
    return [replace(problem, project=project.id) for problem in found]


def sandbox_advice(project: Project, team: Team) -> Iterator[Problem]:
    for entry, path in zip(team.allow.read, allowed_paths(team.allow.read), strict=True):
        if not path.exists():
            problem = f"`allow.read` has {entry}, which does not exist."
            yield Problem(problem, f"Correct {project.team_path}.", project.id)
    for name in (name for name in team.allow.env if name not in project.home.environment()):
        problem = f"`allow.env` has {name}, which is not set."
        yield Problem(problem, f"Put it in {project.home.env_path}.", project.id)
    for port in (port for port in team.allow.ports if not is_served(port)):
        problem = f"`allow.ports` has {port}, on which nothing listens."
        yield Problem(problem, f"Start that server, or correct {project.team_path}.", project.id)
    if team.allow.gpu and sys.platform == "linux" and not has_gpu():
        problem = "`allow.gpu` is set, and /dev has no GPU."
        yield Problem(problem, f"Load its driver, or correct {project.team_path}.", project.id)


def hosts_problem(project: Project, watch: HostWatch) -> Problem:
    line = allow_line(hosts=[*watch.team.allow.hosts, *watch.hosts])
    return Problem(
        f"`prepare` and the checks asked for {', '.join(watch.hosts)}, which `allow.hosts` lacks.",
        f"If you trust those, put `{line}` in {project.team_path}. Check again: one may lead to another.",
        project.id,
    )
