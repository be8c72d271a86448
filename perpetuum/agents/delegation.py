"""What `delegate: cc-use` needs of a machine, and leaves on it."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from perpetuum.agents.clients.protocol import Environment
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.harness.config import Config
from perpetuum.harness.team.settings import Delegate, Permissions, Team, client_for
from perpetuum.problem import Problem
from perpetuum.roles import CHILDREN

STATE_FOLDER = ".cc-use"
_OTHERWISE = "or set `delegate: builtin` in team.md."


def delegation_problems(config: Config, team: Team, environment: Environment) -> list[Problem]:
    if team.delegate is not Delegate.CC_USE:
        return []
    problems = []
    if team.permissions is not Permissions.FULL:
        problems.append(Problem("`delegate: cc-use` needs `permissions: full`.", f"Set that, {_OTHERWISE}"))
    for name in sorted({client_for(role, config, team) for role in CHILDREN}):
        if not any(
            (folder / "cc-use" / "SKILL.md").is_file() for folder in _folders(name, config, environment)
        ):
            client = CLIENTS[name]
            problem = f"`delegate: cc-use` is set, but the cc-use skill is not installed for {client.title}."
            problems.append(Problem(problem, f"Install it in {client.skills_folder()}, {_OTHERWISE}"))
    return problems


def forget_sessions(folder: Path, names: Iterable[str]) -> None:
    """Remove what cc-use keeps in a working folder about these sessions, which it never saw end."""
    state = folder / STATE_FOLDER / "state"
    for name in names:
        shutil.rmtree(state / name, ignore_errors=True)
    with suppress(OSError):
        state.rmdir()
        state.parent.rmdir()


def _folders(client: str, config: Config, environment: Environment) -> list[Path]:
    """The user's skills, those beside the client's settings wherever these are, and the project's."""
    settings = [
        Path(value)
        for name, value in environment.items()
        if name.startswith(client.upper()) and name.endswith(("_DIR", "_HOME"))
    ]
    beside = [folder / "skills" for folder in (Path.home() / f".{client}", *settings)]
    return [CLIENTS[client].skills_folder(), *beside, *config.path.glob(".*/skills")]
