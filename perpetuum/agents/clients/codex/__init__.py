"""Codex."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from perpetuum.agents.clients.codex.hooks import trusted_hooks
from perpetuum.agents.clients.codex.reader import CodexReader
from perpetuum.agents.clients.codex.sandbox import (
    confined_servers,
    confined_settings,
    permit_hook,
    refuse_foreign,
    unsafe_codex_settings,
)
from perpetuum.agents.clients.program import (
    HOOK_COMMAND,
    Client,
    command_hook,
    is_repository,
    keys_for,
    trust_scope,
    user_home,
)
from perpetuum.agents.clients.protocol import ClientMissing, Environment, Launch
from perpetuum.agents.clients.transcripts import UNKNOWN_SHAPE, Json, Reader
from perpetuum.agents.screens import Dialog, offers_choice, plain, without_hints
from perpetuum.agents.signals import Cause
from perpetuum.errors import Unreadable
from perpetuum.files import MIB, read_text
from perpetuum.harness.team.models import Model
from perpetuum.harness.team.settings import Permissions
from perpetuum.problem import Problem

_HOOKS = ("UserPromptSubmit", "Stop", "SubagentStart")
_UNATTENDED = {
    "check_for_update_on_startup": False,
    "notice.hide_rate_limit_model_nudge": True,
    "allow_login_shell": False,  # Debian's /etc/profile would reset PATH
    "tools.experimental_request_user_input.enabled": False,
    "tui.status_line": ["model-with-reasoning", "current-dir"],  # by which we know its input box
    "tui.animations": False,  # Nobody watches, and they redraw the screen all through a turn.
    "tui.screen_reader_detection_done": True,  # It would start the desktop's accessibility bus to ask.
    "tui.show_tooltips": False,
}
_ROOT_MARKERS = "project_root_markers"
_OURS = ("PATH", "GIT_COMMITTER_NAME")  # beside PERPETUUM_*
_STATUS_LINE = re.compile(r"  \S.* · [/~…]")
# A bullet comes first only while animations are on.
_THOUGHT = re.compile(r"^(?:\S )?+(?!Reconnecting)(\S.*) \([\dhms ]+• esc to interrupt\)", re.MULTILINE)
_SANDBOX_FAULT = re.compile(r"^.*(bwrap|bubblewrap|namespace|sandbox-exec|seccomp).*$", re.MULTILINE)
_SANDBOX_FIX = (
    "Let bubblewrap make user namespaces, until `codex sandbox true` passes. On Ubuntu 24.04, install "
    "`bubblewrap` and give /usr/bin/bwrap an AppArmor profile that allows `userns`. "
    "Or set `permissions: full` in team.md, which needs no sandbox."
)


class Codex(Client):
    name = "codex"
    title = "Codex"
    sign_in = "codex login"
    install = "npm install -g @openai/codex"
    oldest = (0, 169, 0)
    routing = "CODEX_CA_CERTIFICATE|OPENAI_BASE_URL"
    offline_when_guarded = True
    prompt_by_stdin = False  # It refuses to start unless that is a terminal.

    draft_keys = (("C-c",), ("Up", "Up"))  # a cleared draft goes into the history, before our message
    dialogs = (
        Dialog("No action is required", "waits for its server's review", None),
        Dialog("Trust this folder?", "asks whether to trust {folder}"),
        Dialog("Sign in with ChatGPT", "is not signed in", Cause.LOGIN),
        Dialog("Hooks need review", "asks whether to trust hooks that are new or changed"),
        Dialog("Skip until next version", "offers an update"),
        Dialog("Try new model", "offers a new model"),
        Dialog("Would you like to", "asks for a permission", Cause.SCREEN),
    )

    def trusts(self, folder: Path, environment: Environment) -> bool:
        projects = _read_config(_home(environment)).get("projects", {})
        scope = trust_scope(folder)
        if not any(is_repository(Path(key)) for key in scope):
            # Outside a repository it asks only if the folder has settings, and inherits no trust.
            if not (folder / ".codex").exists():
                return True
            scope = scope[:1]
        levels = (projects[key].get("trust_level") for key in keys_for(scope, projects))
        return next(levels, None) == "trusted"

    def damaged_settings(self, environment: Environment) -> Path | None:
        """Codex reads a newer TOML than we do, so it has the last word."""
        path = _home(environment) / "config.toml"
        suspect = path.exists() and not _read_config(path.parent)
        return path if suspect and self.run(environment, "features", "list").returncode else None

    def permission_problem(self, permissions: Permissions, environment: Environment) -> Problem | None:
        """Without its sandbox Codex starts as usual, and then every command fails."""
        if permissions is Permissions.FULL:
            return None
        probe = self.run(environment, "sandbox", *as_flags({"sandbox_mode": "read-only"}), "true")
        if probe.returncode and (said := _SANDBOX_FAULT.search(probe.stderr)):
            return Problem(f"Codex's sandbox does not start on this machine: {said[0][:200]}", _SANDBOX_FIX)
        return None

    def unsafe_settings(self, folder: Path, environment: Environment) -> list[Problem]:
        folders = (_home(environment), folder / ".codex", Path("/etc/codex"))
        found = list(unsafe_codex_settings({each: _read_config(each) for each in folders}))
        if re.search(r"[][*?]", str(folder)):
            problem = f"Codex cannot be confined to {folder}: it takes `*`, `?` and brackets for a pattern."
            found.append(Problem(problem, "Rename the folder, or use Claude Code there."))
        return found

    def signed_in(self, environment: Environment) -> bool:
        if keys := self.key_variables(environment):
            return all(environment.get(key) for key in keys)
        needs_login = _provider(environment).get("requires_openai_auth")
        return not needs_login or self.run(environment, "login", "status").returncode == 0

    def key_variables(self, environment: Environment) -> tuple[str, ...]:
        key = _provider(environment).get("env_key")
        return (key,) if key else ()

    def skills_folder(self) -> Path:
        return Path.home() / ".agents" / "skills"

    def conversation(self, prompt: str, writable: Sequence[Path], model: Model) -> list[str]:
        # In a folder that is not yet trusted, Codex would start read-only, and exit over --add-dir.
        mode = ["-s", "workspace-write", *_add_folders(writable)]
        return [self.program(os.environ), "--no-daemon", *mode, "--", prompt]

    def command(self, launch: Launch, environment: Environment) -> list[str]:
        program = self.program_for(launch, environment)
        hook = command_hook(HOOK_COMMAND)
        hooks = as_flags({"features.hooks": True} | {f"hooks.{name}": hook for name in _HOOKS})
        if launch.sandbox:
            refuse_foreign(launch.sandbox)
            hooks += as_flags(permit_hook([_home(environment), launch.folder / ".codex"]))
        try:
            hashes = trusted_hooks(program, hooks, environment)
        except OSError as error:
            raise self.broken(str(error)) from None
        configs = [_read_config(_home(environment))]
        if self.trusts(launch.folder, environment):
            configs.append(_read_config(launch.folder / ".codex"))
        settings = _UNATTENDED | {
            "hooks.state": {key: {"trusted_hash": value} for key, value in hashes.items()},
            "shell_environment_policy": _shell_policy(configs, environment),
        }
        chosen = {"model": launch.model.name, "model_reasoning_effort": launch.model.effort}
        settings |= {key: value for key, value in chosen.items() if value}
        if launch.model.name:
            settings["notice.model_migrations"] = self._successors(environment)
        servers = _mcp_approvals(configs) if launch.guarded else {}
        if sandbox := launch.sandbox:
            mode = ["-a", "never"]
            skills = [self.skills_folder(), _home(environment) / "skills"]
            settings |= confined_settings(sandbox, configs, environment, skills, sys.platform)
            # It would start a sandbox for each folder above, only to find that this one is the top.
            if is_repository(launch.folder) and not any(_ROOT_MARKERS in config for config in configs):
                settings[_ROOT_MARKERS] = []
            for name, wrapped in confined_servers(sandbox, configs).items():
                servers[name] = servers.get(name, {}) | wrapped
        elif launch.guarded:
            mode = ["-s", "workspace-write", "-a", "never", *_add_folders(launch.writable)]
        else:
            mode = ["--dangerously-bypass-approvals-and-sandbox"]
        settings |= {"mcp_servers": servers} if servers else {}
        # The shared daemon would outlive the terminal, and give every run the first one's environment.
        return [program, "--no-daemon", *mode, *hooks, *as_flags(settings)]

    def session_of(self, transcript: Path) -> str | None:
        found = re.search(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", transcript.stem)
        return found[0] if found else None

    def chat(self, command: Sequence[str], launch: Launch, session: str | None) -> list[str]:
        if not session:
            return [*command, "--", launch.prompt]
        # Without --cd it would offer to work in the session's own folder, which is the Story's.
        return [command[0], "fork", *command[1:], "--cd", str(launch.folder), "--", session, launch.prompt]

    def reader(self, environment: Environment) -> Reader:
        return CodexReader(environment)

    def draft(self, styled_screen: str) -> str | None:
        """The box is the last `›` line. Below it come a gap or a rule, the status line and a hint."""
        lines = plain(styled_screen).rstrip().split("\n")
        top = max((number for number, line in enumerate(lines) if line.startswith("›")), default=len(lines))
        gap = max((number for number, line in enumerate(lines) if not line.strip(" ─")), default=0)
        footer = lines[gap + 1 :]
        if gap < top or len(footer) > 3 or offers_choice(footer) or not any(map(_STATUS_LINE.match, footer)):
            return None
        typed = without_hints(styled_screen).split("\n")[top:gap]
        return "\n".join(line.strip("─") for line in typed)[1:].strip()

    def thinking(self, screen: str) -> str:
        """The heading of its latest thought, which stands in place of "Working"."""
        return " ".join(_THOUGHT.findall(screen))

    def _successors(self, environment: Environment) -> dict[str, str]:
        """Codex offers an older model's successor in a dialog, unless it is told that we know of it."""
        with suppress(ClientMissing, *UNKNOWN_SHAPE):
            models = json.loads(self.run(environment, "debug", "models").stdout)["models"]
            return {each["slug"]: each["upgrade"]["model"] for each in models if each.get("upgrade")}
        return {}


def _add_folders(folders: Sequence[Path]) -> list[str]:
    return [word for folder in folders for word in ("--add-dir", str(folder))]


def as_flags(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _read_config(folder: Path) -> Json:
    with suppress(OSError, Unreadable, ValueError):
        return tomllib.loads(read_text(folder / "config.toml", limit=16 * MIB))
    return {}


def _home(environment: Environment) -> Path:
    return Path(environment.get("CODEX_HOME") or user_home(environment) / ".codex")


def _provider(environment: Environment) -> Json:
    config = _read_config(_home(environment))
    name = config.get("model_provider", "openai")
    return {"requires_openai_auth": name == "openai", **config.get("model_providers", {}).get(name, {})}


def _shell_policy(configs: Sequence[Json], environment: Environment) -> Json:
    """What gets our variables past the user's own policy. Its list of names applies even to `set`."""
    ours = {
        name: value for name, value in environment.items() if name.startswith("PERPETUUM_") or name in _OURS
    }
    admitted: Json = {}
    for config in configs:
        policy = config.get("shell_environment_policy", {})
        if "include_only" in policy:
            admitted = {"include_only": [*policy["include_only"], *ours]} if policy["include_only"] else {}
        elif "include" in policy.get("filters", {}).values():
            admitted = {"filters": dict.fromkeys(ours, "include")}
    return {"set": ours, **admitted}


def _mcp_approvals(configs: Sequence[Json]) -> Json:
    """With nobody to ask, Codex refuses an MCP tool that needs approval. The user's own choice stands."""
    servers = [server for config in configs for server in config.get("mcp_servers", {}).items()]
    key = "default_tools_approval_mode"
    chosen = {name for name, server in servers if key in server}
    return {name: {key: "approve"} for name, _ in servers if name not in chosen}


CLIENT = Codex()
