"""Whether a project's forge answers, and takes its token."""

from collections.abc import Callable, Iterator
from contextlib import closing
from urllib.parse import quote

from perpetuum.errors import PerpetuumError
from perpetuum.forge.address import locate, secrets_path
from perpetuum.forge.branches import require_base, require_push
from perpetuum.forge.server import ForgeServer
from perpetuum.forge.sync import connect
from perpetuum.forge.web_api import ForgeFault, has_moved
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.team.forge import ForgeSettings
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
                pushes = False
            name = server.full_name()
            if name.lower() != address.repo.lower():
                problem = has_moved(address, f"{address.url}/{name}")
                yield Problem(problem, "Open pull requests are kept.", project.id)
            if closed := ", ".join(_unreadable(server, settings, pushes=pushes)):
                problem = f"The token {address.variable} may not read the {closed} of {address.page}."
                yield Problem(problem, "Give it the rights that docs/team.md lists.", project.id)
            server.require_known_writers()
        if pushes:
            folder = Repository.open(project.config().path, project)
            require_base(folder, address, settings.base)
            require_push(folder, address)
    except PerpetuumError as fault:
        fix = f"Check `forge` in {project.team_path}, and the token in {secrets}."
        yield Problem(str(fault), fix, project.id)


def _unreadable(server: ForgeServer, settings: ForgeSettings, *, pushes: bool) -> Iterator[str]:
    """Return what a sync reads and the token may not. The repository's `permissions` are the account's."""
    reads: dict[str, Callable[[], object]] = {"issues": lambda: server.api.get("issues")}
    if pushes:
        reads["pull requests"] = lambda: server.api.get("pulls")
        reads["CI results"] = lambda: server.checks(
            quote(settings.base or server.api.get("")["default_branch"])
        )
    for name, read in reads.items():
        try:
            read()
        except ForgeFault as fault:
            if fault.status == 403:
                yield name
