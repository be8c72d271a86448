"""What `delegate: cc-use` needs of a machine."""

from pathlib import Path

from perpetuum.agents.client import CLIENTS, Problem
from perpetuum.agents.protocol import Environment
from perpetuum.harness.config import Config
from perpetuum.harness.team import Delegate, Permissions, Team

_PARENTS = ("project-supervisor", "story-supervisor", "orchestrator")
_OTHERWISE = "or set `delegate: builtin` in team.md."


def delegation_problems(config: Config, team: Team, environment: Environment) -> list[Problem]:
    if team.delegate is not Delegate.CC_USE:
        return []
    problems = []
    if team.permissions is not Permissions.FULL:
        problems.append(Problem("`delegate: cc-use` needs `permissions: full`.", f"Set that, {_OTHERWISE}"))
    for name in sorted({team.agents.get(role, config.client) for role in _PARENTS}):
        if not any(
            (folder / "cc-use" / "SKILL.md").is_file() for folder in _folders(name, config, environment)
        ):
            client = CLIENTS[name]
            problem = f"`delegate: cc-use` is set, but the cc-use skill is not installed for {client.title}."
            problems.append(Problem(problem, f"Install it in {client.skills_folder()}, {_OTHERWISE}"))
    return problems


def _folders(client: str, config: Config, environment: Environment) -> list[Path]:
    """The user's skills, those beside the client's settings, and the project's."""
    user = CLIENTS[client].skills_folder()
    settings = environment.get("CLAUDE_CONFIG_DIR" if client == "claude" else "CODEX_HOME")
    beside = Path(settings) if settings else Path.home() / f".{client}"
    return [
        user,
        beside / "skills",
        config.path / (".claude" if client == "claude" else ".agents") / "skills",
    ]
