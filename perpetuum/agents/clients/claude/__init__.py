"""Claude Code."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType

from perpetuum.agents.clients.claude.reader import ClaudeReader
from perpetuum.agents.clients.claude.sandbox import confined_settings, unsafe_claude_settings
from perpetuum.agents.clients.program import (
    HOOK_COMMAND,
    Client,
    command_hook,
    keys_for,
    script_command,
    trust_scope,
    user_home,
)
from perpetuum.agents.clients.protocol import Environment, Launch
from perpetuum.agents.clients.transcripts import UNKNOWN_SHAPE, Json, Reader
from perpetuum.agents.screens import Dialog, offers_choice, plain, without_hints
from perpetuum.agents.signals import Cause
from perpetuum.errors import Unreadable
from perpetuum.files import MIB, read_bytes, write_atomic
from perpetuum.harness.team.models import Model
from perpetuum.harness.team.settings import Permissions
from perpetuum.problem import Problem

_HOOKS = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure")
_ALLOWED = ("Bash", "Read", "WebFetch", "WebSearch", "Skill", "Monitor")
_NEED_A_PERSON = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")
_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
)
_MCP_CHOICES = ("enabledMcpjsonServers", "disabledMcpjsonServers", "enableAllProjectMcpServers")
_STREAMED = re.compile(r"^\S .*… \(.*↓ ([\d.,]+k?) tokens", re.MULTILINE)
_ALLOW = '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'


class Claude(Client):
    name = "claude"
    title = "Claude Code"
    sign_in = "claude auth login"
    install = "npm install -g @anthropic-ai/claude-code"
    lasting_login = (
        "If it is lost again, as when sessions race to renew it, run `claude setup-token` "
        "and put `CLAUDE_CODE_OAUTH_TOKEN=` with that token in the env file."
    )
    oldest = (2, 1, 358)
    routing = (
        r"NODE_EXTRA_CA_CERTS|CLOUD_ML_REGION|ANTHROPIC_(\w+_)?(BASE_URL|MODEL|PROJECT_ID)"
        r"|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)"
    )
    offline_when_guarded = False
    variables = MappingProxyType(
        {
            "DISABLE_AUTOUPDATER": "1",
            # Each of these would make a model request or show a menu while the agent waits.
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
            "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
            "CLAUDE_CODE_DISABLE_FEEDBACK_SURVEY": "1",
            "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",  # It would ask the model for one.
        }
    )
    draft_keys = (("C-s",), ())  # a stashed draft comes back by itself
    dialogs = (
        Dialog("will automatically block this request", "counts down to refusing a command", None),
        Dialog("Reset to default configuration", "cannot read its .claude.json, which is damaged"),
        Dialog("Settings Error", "cannot read one of its settings files"),
        Dialog("Allow external CLAUDE.md", "asks whether a CLAUDE.md may import files from outside {folder}"),
        Dialog("Managed settings require approval", "asks for consent to your organization's settings"),
        Dialog("Updates to Consumer Terms", "asks for consent to new terms"),
        Dialog("Trust this folder?", "asks whether to trust {folder}"),
        Dialog("Trust this repository?", "asks whether to trust {folder}"),
        Dialog("Adding a new directory:", "asks whether to trust a further folder"),
        Dialog("Select login method", "is not signed in", Cause.LOGIN),
        Dialog("Choose the text style", "has not been through its first start"),
        Dialog("Security notes:", "has not been through its first start"),
        Dialog("Detected a custom API key", "asks whether to use the API key in its environment"),
        Dialog("running in Bypass Permissions mode", "asks for consent to its bypass mode"),
        Dialog("found in this project", "asks whether to use an MCP server of {folder}"),
        Dialog("Auto mode can't check", "cannot use its auto mode"),
        Dialog("Background work is running", "asks whether to exit", Cause.SCREEN),
        Dialog("wait for limit to reset", "has reached a usage limit", Cause.LIMIT),
        Dialog("Do you want to proceed?", "asks for a permission", Cause.SCREEN),
        Dialog("Type something else", "asks a question", Cause.SCREEN),
    )

    def trusts(self, folder: Path, environment: Environment) -> bool:
        return any(each.get("hasTrustDialogAccepted") for each in _project_states(folder, environment))

    def damaged_settings(self, environment: Environment) -> Path | None:
        path = _state_file(environment)
        try:
            _read_state(path)
        except FileNotFoundError:
            return None
        except (OSError, Unreadable, *UNKNOWN_SHAPE):
            return path
        return None

    def permission_problem(self, permissions: Permissions, environment: Environment) -> Problem | None:
        if permissions is Permissions.FULL and os.geteuid() == 0 and environment.get("IS_SANDBOX") != "1":
            fix = "Set `permissions: guarded` in team.md, or run perpetuum as an ordinary user."
            return Problem("Claude Code refuses `permissions: full` as root.", fix)
        return None

    def unsafe_settings(self, folder: Path, environment: Environment) -> list[Problem]:
        return list(unsafe_claude_settings(folder, _config_folder(environment)))

    def signed_in(self, environment: Environment) -> bool:
        return self.run({**environment, **self.variables}, "auth", "status").returncode == 0

    def key_variables(self, environment: Environment) -> tuple[str, ...]:
        return _KEYS

    def skills_folder(self) -> Path:
        return _config_folder(os.environ) / "skills"

    def conversation(self, prompt: str, writable: Sequence[Path], model: Model) -> list[str]:
        settings = {"permissions": {"additionalDirectories": [str(path) for path in writable]}}
        return [self.program(os.environ), "--settings", json.dumps(settings), "--", prompt]

    def command(self, launch: Launch, environment: Environment) -> list[str]:
        program = self.program_for(launch, environment)
        # In dontAsk mode, no hook can permit a file such as .npmrc. In this one, ours answers every question.
        mode = "default" if launch.guarded else "bypassPermissions"
        # What the user has set for that repository alone, as with `claude mcp add`.
        local = next(_project_states(launch.origin.folder, environment), {}) if launch.origin else {}
        settings = {key: local[key] for key in _MCP_CHOICES if local.get(key)} | _settings(launch)
        sources = []
        if sandbox := launch.sandbox:
            settings = confined_settings(sandbox, settings, _config_folder(environment))
            sources = ["--setting-sources=user"] if sandbox.foreign or sandbox.shared else []
        chosen = {"--model": launch.model.name, "--effort": launch.model.effort}
        model = [f"{flag}={value}" for flag, value in chosen.items() if value]
        flags = ["--settings", json.dumps(settings), *sources, "--permission-mode", mode, *model]
        off = local.get("disabledMcpServers", ())
        servers = {name: each for name, each in local.get("mcpServers", {}).items() if name not in off}
        if launch.origin and servers:
            file = launch.origin.store / "claude-mcp.json"
            write_atomic(file, json.dumps({"mcpServers": servers}), mode=0o600)
            flags.append(f"--mcp-config={file}")
        return [program, *flags]

    def session_of(self, transcript: Path) -> str | None:
        return str(transcript)  # By its id, it would be sought only among those of the present folder.

    def chat(self, command: Sequence[str], launch: Launch, session: str | None) -> list[str]:
        fork = ["--resume", session, "--fork-session"] if session else []
        return [*command, *fork, "--", launch.prompt]

    def reader(self, environment: Environment) -> Reader:
        return ClaudeReader(_config_folder(environment) / "sessions")

    def draft(self, styled_screen: str) -> str | None:
        """The box is a `❯` line between the last two rules."""
        lines = plain(styled_screen).split("\n")
        rules = [number for number, line in enumerate(lines) if line.startswith("───")]
        if len(rules) < 2 or not lines[rules[-2] + 1].startswith("❯") or offers_choice(lines[rules[-1] :]):
            return None
        # The cursor is drawn over a placeholder's first letter, which is then not dim.
        typed = without_hints(re.sub(r"\x1b\[7m[^\n\x1b](?=\x1b\[(?:0;)?2m)", " ", styled_screen))
        return "\n".join(typed.split("\n")[rules[-2] + 1 : rules[-1]])[1:].strip()

    def thinking(self, screen: str) -> str:
        """The count of tokens beside its spinner."""
        return " ".join(_STREAMED.findall(screen))


def _state_file(environment: Environment) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment)) / ".claude.json"


def _read_state(path: Path) -> Json:
    return dict(json.loads(read_bytes(path, limit=256 * MIB)))  # It grows with the user's history.


def _project_states(folder: Path, environment: Environment) -> Iterator[Json]:
    """Yield what its state file holds for each folder of `trust_scope`, the main checkout first."""
    # The client itself names a damaged file, in a dialog that we know.
    with suppress(OSError, Unreadable, *UNKNOWN_SHAPE):
        projects = _read_state(_state_file(environment))["projects"]
        yield from (dict(projects[key]) for key in keys_for(reversed(trust_scope(folder)), projects))


def _config_folder(environment: Environment) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment) / ".claude")


def _settings(launch: Launch) -> Json:
    """Claude Code adds these to the user's own settings; their hooks and deny rules still hold."""
    writable = () if launch.sandbox else launch.writable  # Our hook then says what is open.
    folders = [str(path.resolve()) for path in (launch.folder, *writable)]
    edits = ["Edit(/{}/**)".format(re.sub(r"[][*?\\]", r"\\\g<0>", folder)) for folder in folders]
    hooks = dict.fromkeys(_HOOKS, command_hook(HOOK_COMMAND))
    # An allow rule must name its MCP server, and we do not know which ones the user has.
    hooks["PreToolUse"] = command_hook(f"echo '{_ALLOW}'", matcher="mcp__.*")
    if launch.guarded:
        permit = [*script_command("clients/claude_permit.py"), *folders]
        hooks["PermissionRequest"] = command_hook(shlex.join(permit))
    return {
        "hooks": hooks,
        "disableAllHooks": False,
        # Only its status line is told how much of the subscription is used.
        "statusLine": {"type": "command", "command": HOOK_COMMAND},
        # The flag --add-dir would bring up a dialog; this setting does not.
        "permissions": {
            "allow": [*_ALLOWED, *edits],
            "deny": _NEED_A_PERSON,
            "additionalDirectories": folders[1:],
        },
        "skipDangerousModePermissionPrompt": not launch.guarded,
        "editorMode": "normal",
        "axScreenReader": False,  # that mode draws no input box
        # Each of these costs processor time, and serves only a person at a desktop.
        "prefersReducedMotion": True,
        "spinnerTipsEnabled": False,
        "disableDeepLinkRegistration": "disable",
    }


CLIENT = Claude()
