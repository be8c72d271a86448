"""Codex under `confined`: the sandbox as one of its permission profiles."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from perpetuum.agents.clients.program import command_hook, script_command
from perpetuum.agents.clients.protocol import AgentSandbox, ClientMissing, Environment
from perpetuum.agents.clients.transcripts import Json
from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.problem import Problem
from perpetuum.sandbox.package_managers import startup_variables

PROFILE = "perpetuum-walls"
PERMIT_COMMAND = shlex.join(script_command("clients/codex_permit.py"))
_GUARDED = (".git", ".codex", ".agents", ".aws")
_RULE = re.compile(r"^\s*(prefix_rule|network_rule)\((.*?)\)\s*(?:#.*?)?$", re.MULTILINE | re.DOTALL)
_HARMLESS = re.compile(r"""decision\s*=\s*["'](forbidden|prompt|deny)["']""")


def confined_settings(
    sandbox: AgentSandbox,
    configs: Sequence[Json],
    environment: Environment,
    skills: Sequence[Path],
    platform: str,
) -> Json:
    policy = sandbox.policy.opened(read=filter(Path.is_dir, skills))
    files = dict.fromkeys([":minimal", *map(str, policy.read)], "read")
    files |= dict.fromkeys(map(str, policy.write), "write") | dict.fromkeys(map(str, policy.frozen), "read")
    # Codex guards these inside each writable path, with a placeholder for each that is absent. It cannot make
    # one in a file, and one sandbox removes them under another. What must be frozen is there by now.
    guarded = (path / name for path in policy.write for name in _GUARDED)
    files |= {str(path): "write" for path in guarded if not os.path.lexists(path) and str(path) not in files}
    network: Json = {
        "enabled": True,
        "allow_local_binding": True,
        "domains": dict.fromkeys(policy.hosts, "allow"),
    }
    if platform == "darwin":
        network["unix_sockets"] = {policy.variables["TMPDIR"]: "allow"}
    else:
        network["dangerously_allow_all_unix_sockets"] = True  # Others' sockets are out of sight.
    passing = {name: value for name, value in environment.items() if name.startswith("PERPETUUM_")}
    passing |= {**policy.variables, **startup_variables(policy.variables)}
    if wrapper := policy.bwrap_wrapper():  # Codex takes the first bubblewrap on a command's PATH.
        passing["PATH"] = f"{wrapper.parent}{os.pathsep}{passing['PATH']}"
    names = [*policy.names, *passing]
    uses_filters = any("filters" in config.get("shell_environment_policy", {}) for config in configs)
    admitted = {"filters": dict.fromkeys(names, "include")} if uses_filters else {"include_only": names}
    return {
        "default_permissions": PROFILE,
        f"permissions.{PROFILE}": {"filesystem": files, "network": network},
        "features.network_proxy": True,  # Without it, the list of hosts is ignored.
        "features.shell_snapshot": False,  # It would bring back what the user's shell exports.
        "shell_environment_policy": {
            "inherit": "all",
            "ignore_default_excludes": True,
            "set": passing,
            **admitted,
        },
    }


def confined_servers(sandbox: AgentSandbox, configs: Sequence[Json]) -> Json:
    """Codex starts the user's local MCP servers outside its sandbox, so they go through our wrapper."""
    servers = {name: each for config in configs for name, each in config.get("mcp_servers", {}).items()}
    local = {name: server for name, server in servers.items() if "command" in server}
    if not local:
        return {}
    wrapper = sandbox.script("confine", f'exec {shlex.join(sandbox.policy.command())} "$@"')
    return {
        name: {"command": str(wrapper), "args": [server["command"], *server.get("args", ())]}
        for name, server in local.items()
    }


def permit_hook(folders: Sequence[Path]) -> Json:
    """None where the user has rules in one of these folders, since those would no longer see the command."""
    if any(path.stat().st_size for folder in folders for path in folder.glob("rules/*.rules")):
        return {}
    return {"hooks.PreToolUse": command_hook(PERMIT_COMMAND, matcher="Bash")}


def refuse_foreign(sandbox: AgentSandbox) -> None:
    """Codex cannot be told to pass over a folder's settings without a dialog."""
    for path in (path for path in sandbox.foreign if ".codex" in path.parts):
        problem = (
            f"{path} is not as in {sandbox.policy.dirs.folder}, and Codex would obey it outside the sandbox."
        )
        raise ClientMissing(Problem(problem, "If it is yours, make the two alike. If not, remove it."))


def unsafe_codex_settings(configs: Mapping[Path, Json]) -> Iterator[Problem]:
    """For the settings in each of these folders."""
    otherwise = "or set `permissions: guarded` in team.md."
    for folder, config in configs.items():
        for path in sorted(folder.glob("rules/*.rules")):
            with suppress(OSError, Unreadable):
                if any(not _HARMLESS.search(rule) for _, rule in _RULE.findall(read_text(path))):
                    problem = (
                        f"{path} has an `allow` rule, and Codex runs such a command outside the sandbox."
                    )
                    fix = f"Remove those rules, give perpetuum a CODEX_HOME in the env file, {otherwise}"
                    yield Problem(problem, fix)
        has_hooks = {*config.get("hooks", ())} - {"state"}
        for path in [folder / "config.toml"] * bool(has_hooks) + [*folder.glob("hooks.json")]:
            problem = f"{path} has hooks, which Codex runs outside the sandbox, on files that agents write."
            yield Problem(problem, f"Remove them, {otherwise}")
        if PROFILE in config.get("permissions", ()):
            yield Problem(f"{folder / 'config.toml'} adds to our profile `{PROFILE}`.", "Remove that table.")
