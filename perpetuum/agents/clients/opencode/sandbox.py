"""What OpenCode's tools may touch: the plugin puts its file tools past our gate, and wraps its shell."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from perpetuum.agents.clients.program import gate_command, is_repository
from perpetuum.agents.clients.protocol import AgentSandbox, ClientMissing, Launch
from perpetuum.agents.clients.transcripts import Json
from perpetuum.errors import Unreadable
from perpetuum.files import read_text, write_atomic
from perpetuum.problem import Problem

SETTINGS_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_PROJECT_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_PLUGIN_PLACES = (*_PROJECT_FILES, ".opencode/plugin", ".opencode/plugins")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")  # It reads the first that it finds.
_REFUSAL = "Your edit tools may write only in: {}. The clients' own settings and .git stay as they are."


def guarded_plan(launch: Launch, folder: Path) -> Json:
    """Return the plugin's orders under `guarded`. `folder` takes the gate's file."""
    write = [path.resolve() for path in (launch.folder, *launch.writable) if ".git" not in path.parts]
    gate = gate_command(folder, read=[], write=write, frozen=[], hosts=[])
    return {"gate": gate, "refusal": _REFUSAL.format(", ".join(map(str, write)))}


def confined_plan(sandbox: AgentSandbox, folder: Path, skills: Sequence[Path], config: Json) -> Json:
    """Return the plugin's orders under `confined`, with more settings to enforce than those in `config`."""
    for problem in project_plugins(folder):
        raise ClientMissing(problem)
    policy = sandbox.policy.opened(read=filter(Path.is_dir, skills))
    gate = gate_command(sandbox.folder, policy.read, policy.write, policy.frozen, policy.hosts)
    shell = sandbox.script("confine/bash", f'exec {shlex.join(policy.command(["bash"]))} "$@"')
    watched = [str(above / name) for above in _up_to_top(folder) for name in _PLUGIN_PLACES]
    # Formatters and language servers run the project's own programs, and outside.
    config = config | {"shell": str(shell), "formatter": False, "lsp": False}
    return {"gate": gate, "confined": True, "watched": watched, "config": config}


def copied_instructions(sandbox: AgentSandbox, folder: Path) -> list[str]:
    """Return a copy of the project's. OpenCode would follow a link that an agent later puts in its place."""
    for path in (folder / name for name in _INSTRUCTIONS):
        if path.is_file() and sandbox.policy.can_read(path):
            copy = sandbox.folder / path.name
            write_atomic(copy, read_text(path))
            return [str(copy)]
    return []


def user_plugins(folders: Sequence[Path]) -> Iterator[Problem]:
    """Yield one for each plugin or tool in those folders of the user's settings."""
    for folder in folders:
        yield from _plugins([folder / name for name in SETTINGS_FILES], folder, "plugin", "tool")


def project_plugins(folder: Path) -> Iterator[Problem]:
    """Yield one for each of a project's plugins. OpenCode runs them even with the project's settings off."""
    for above in _up_to_top(folder):
        yield from _plugins([above / name for name in _PROJECT_FILES], above / ".opencode", "plugin")


def _plugins(files: Sequence[Path], folder: Path, *kinds: str) -> Iterator[Problem]:
    places = [folder / f"{kind}{plural}" for kind in kinds for plural in ("", "s")]
    found = [path for place in places if place.is_dir() for path in sorted(place.iterdir())]
    code = [path for path in found if path.suffix in (".js", ".ts")]
    for path in (*code, *filter(_may_name_plugin, files)):
        yield Problem(
            f"{path} gives OpenCode a plugin or a tool, which would run outside the sandbox.",
            "Take that out, or set `permissions: guarded` in team.md.",
        )


def _may_name_plugin(path: Path) -> bool:
    try:
        return path.exists() and any(map(read_settings(path).get, ("plugin", "plugins")))
    except (OSError, Unreadable, ValueError):
        return True


def _up_to_top(folder: Path) -> list[Path]:
    """Return the folder and those above it in its repository, or all above it outside one."""
    folders = [folder.resolve(), *folder.resolve().parents]
    return next((folders[: end + 1] for end, each in enumerate(folders) if is_repository(each)), folders)


def read_settings(path: Path) -> Json:
    """Read JSON that may have comments, last commas and `{env:NAME}`. Raises ValueError."""
    text = read_text(path)
    for noise, instead in (
        (r"//[^\n]*|/\*.*?\*/", ""),
        (r",(?=\s*[]}])", ""),
        (r"\{(env|file):[^}]+\}", "0"),
    ):
        pattern = rf'(?s)("(?:\\.|[^"\\])*")|{noise}'
        text = re.sub(pattern, lambda found: found[1] or instead, text)  # noqa: B023
    if not isinstance(settings := json.loads(text.strip() or "{}"), dict):
        raise ValueError(path)
    return settings
