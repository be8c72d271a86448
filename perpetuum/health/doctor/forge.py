"""Whether a project's forge answers, and takes its token."""

from collections.abc import Iterator
from contextlib import closing

from perpetuum.errors import PerpetuumError
from perpetuum.forge.address import locate, secrets_path
from perpetuum.forge.branches import require_base
from perpetuum.forge.sync import connect
from perpetuum.git.repository import Repository
from perpetuum.harness.forge_settings import ForgeSettings
from perpetuum.harness.home import Project
from perpetuum.problem import Problem


def forge_problems(project: Project, settings: ForgeSettings, *, pushes: bool) -> Iterator[Problem]:
    secrets = secrets_path(project.home)
    try:
        address = locate(project, settings)
        if address.token and address.token in project.home.environment().values():
            problem = f"The forge's token is in {project.home.env_path}, which agents are handed."
            yield Problem(problem, f"Keep it only in {secrets}.", project.id)
        server = connect(project, address, {})
        with closing(server.api):
            if not server.may_push() and pushes:
                problem = f"The token {address.variable} may not push to {address.page}."
                yield Problem(problem, "Give its account write access.", project.id)
            server.require_known_writers()
        if pushes:
            require_base(Repository.open(project.config().path, project), address, settings.base)
    except PerpetuumError as fault:
        yield Problem(
            str(fault), f"Check `forge` in {project.team_path}, and the token in {secrets}.", project.id
        )
