"""Claude Code under `confined`: its commands go through our wrapper, and its own tools past our hook."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from perpetuum.agents.clients.program import HOOK_COMMAND, gate_command
from perpetuum.agents.clients.protocol import AgentSandbox
from perpetuum.agents.clients.transcripts import UNKNOWN_SHAPE, Json
from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.problem import Problem

_PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
# Each of these names a command that Claude Code runs by itself.
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper")
_SILENCING = ("allowManagedHooksOnly", "disableAllHooks")  # Either turns our hooks off.


def confined_settings(sandbox: AgentSandbox, settings: Json, config: Path) -> Json:
    """`settings` are those of `guarded`, and `config` is the folder of the user's."""
    skills = [config / name for name in ("skills", "plugins/cache") if (config / name).is_dir()]
    policy = sandbox.policy.opened(read=skills)
    wrapper = sandbox.script(
        "confine",
        # Our hook's own words, and so nothing that an agent chose.
        f'[ "$1" = {shlex.quote(HOOK_COMMAND)} ] && exec {HOOK_COMMAND}\n'
        f'exec {shlex.join(policy.command(["bash", "-c"]))} "$1"',
    )
    program, *words = gate_command(sandbox.folder, policy.read, policy.write, policy.frozen, policy.hosts)
    # A hook with `args` does not go through the wrapper.
    gate = {"hooks": [{"type": "command", "command": program, "args": words}]}
    permissions = settings["permissions"]
    return settings | {
        "hooks": settings["hooks"] | {"PreToolUse": [gate], "PermissionRequest": [gate]},
        "sandbox": {"enabled": False},  # Its own holds git's locks, and has a list of exceptions.
        "env": {
            _PREFIX: str(wrapper),
            "CLAUDE_CODE_SHELL": "/bin/bash",
            "CLAUDE_CODE_TMPDIR": policy.variables["TMPDIR"],
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # It lies in the home.
        },
        "permissions": permissions
        | {
            # Should the hook fail, these two are asked about, and so not done.
            "allow": [rule for rule in permissions["allow"] if rule not in ("Read", "WebFetch")],
            "deny": [*permissions["deny"], "EnterWorktree", "LSP"],  # They start programs past the wrapper.
        },
    }


def unsafe_claude_settings(folder: Path, config: Path) -> Iterator[Problem]:
    projects = [folder / ".claude" / name for name in ("settings.json", "settings.local.json")]
    managed = [each / "managed-settings.json" for each in _MANAGED]
    for path in (config / "settings.json", *projects, *managed, *_plugin_hooks(config, projects)):
        with suppress(OSError, Unreadable, *UNKNOWN_SHAPE):
            for what in _unsafe_settings(json.loads(read_text(path)), path in projects, path in managed):
                yield Problem(
                    f"{path} has {what}, which would get past the sandbox.",
                    "Change that, or set `permissions: guarded` in team.md.",
                )


def _plugin_hooks(config: Path, projects: Sequence[Path]) -> Iterator[Path]:
    for path in (config / "settings.json", *projects):
        with suppress(OSError, Unreadable, *UNKNOWN_SHAPE):
            for plugin, enabled in json.loads(read_text(path)).get("enabledPlugins", {}).items():
                name, _, market = plugin.partition("@")
                if enabled:
                    yield from (config / "plugins/cache" / market / name).glob("*/hooks/hooks.json")


def _unsafe_settings(settings: Json, of_project: bool, is_managed: bool) -> Iterator[str]:
    for event, groups in settings.get("hooks", {}).items():
        if any("args" in hook for group in groups for hook in group.get("hooks", ())):
            yield f"a {event} hook with `args` (write it as one `command`, and it runs inside)"
    if of_project:
        yield from (f"`{name}`, a command that runs outside" for name in _HELPERS if name in settings)
    if is_managed:
        yield from (f"`{name}`" for name in _SILENCING if settings.get(name))
        yield from (f"`env.{name}`" for name in settings.get("env", ()) if name == _PREFIX)
