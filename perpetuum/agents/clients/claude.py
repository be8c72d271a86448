"""Claude Code."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType

from perpetuum.agents.clients.events import Ended, Event, Failure, Progress, Prompted, Stopping
from perpetuum.agents.clients.program import HOOK_COMMAND, Program, trust_scope, user_home
from perpetuum.agents.clients.protocol import Client, ClientMissing, Environment, Launch
from perpetuum.agents.clients.transcripts import (
    TRANSCRIPT_LAG,
    UNKNOWN_SHAPE,
    Charge,
    Json,
    Reader,
    Transcript,
    written_at,
)
from perpetuum.agents.screens import Dialog, offers_choice, plain, without_hints
from perpetuum.agents.signals import Cause
from perpetuum.harness.runtime.counts import NO_MODEL, Counts
from perpetuum.harness.runtime.quota import Quota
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
_ALLOW = '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'
_CAUSES = {
    "authentication_failed": Cause.LOGIN,
    "oauth_org_not_allowed": Cause.LOGIN,
    "account_on_hold": Cause.LOGIN,
    "cloud_credential_error": Cause.LOGIN,
    "billing_error": Cause.LIMIT,
    "rate_limit": Cause.LIMIT,
}
_RETRYING_401 = re.compile(r"^\S 401 .* · retrying in ", re.MULTILINE)
_HOPELESS_ATTEMPTS = 4
_WAIT_FOR_RESET_TIME = 10
_WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10080}


class Claude(Program):
    name = "claude"
    title = "Claude Code"
    sign_in = "claude auth login"
    install = "npm install -g @anthropic-ai/claude-code"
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
        }
    )
    draft_keys = (("C-s",), ())  # a stashed draft comes back by itself
    dialogs = (
        Dialog("Trust this folder?", "asks whether to trust {folder}"),
        Dialog("Adding a new directory:", "asks whether to trust a further folder"),
        Dialog("Select login method", "is not signed in", Cause.LOGIN),
        Dialog("Choose the text style", "has not been through its first start"),
        Dialog("Security notes:", "has not been through its first start"),
        Dialog("Detected a custom API key", "asks whether to use the API key in its environment"),
        Dialog("running in Bypass Permissions mode", "asks for consent to its bypass mode"),
        Dialog("found in this project", "asks whether to use an MCP server of {folder}"),
        Dialog("Auto mode can't check", "cannot use its auto mode"),
        Dialog("Background work is running", "asks whether to exit"),
        Dialog("wait for limit to reset", "has reached a usage limit", Cause.LIMIT),
        Dialog("Do you want to proceed?", "asks for a permission"),
        Dialog("Type something else", "asks a question"),
    )

    def trusts(self, folder: Path, environment: Environment) -> bool:
        path = Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment)) / ".claude.json"
        try:
            projects = json.loads(path.read_bytes())["projects"]
            return any(projects.get(key, {}).get("hasTrustDialogAccepted") for key in trust_scope(folder))
        except (OSError, *UNKNOWN_SHAPE):
            return False

    def signed_in(self, environment: Environment) -> bool:
        return self.ask({**environment, **self.variables}, "auth", "status").returncode == 0

    def key_variables(self, environment: Environment) -> tuple[str, ...]:
        return _KEYS

    def skills_folder(self) -> Path:
        return _config_folder(os.environ) / "skills"

    def conversation(self, prompt: str, writable: Sequence[Path]) -> list[str]:
        settings = {"permissions": {"additionalDirectories": [str(path) for path in writable]}}
        return [self.program(os.environ), "--settings", json.dumps(settings), "--", prompt]

    def command(self, launch: Launch, environment: Environment) -> list[str]:
        program = self.program(environment)
        if not launch.guarded and os.geteuid() == 0 and environment.get("IS_SANDBOX") != "1":
            fix = "Set `permissions: guarded` in team.md, or run perpetuum as an ordinary user."
            raise ClientMissing(Problem("Claude Code refuses `permissions: full` as root.", fix))
        mode = "dontAsk" if launch.guarded else "bypassPermissions"
        settings = json.dumps(_settings(launch))
        chosen = {"--model": launch.model.name, "--effort": launch.model.effort}
        model = [f"{flag}={value}" for flag, value in chosen.items() if value]
        return [program, "--settings", settings, "--permission-mode", mode, *model, *launch.arguments]

    def reader(self, environment: Environment) -> Reader:
        return _Reader(_config_folder(environment) / "sessions")

    def draft(self, styled_screen: str) -> str | None:
        """The box is a `❯` line between the last two rules."""
        lines = plain(styled_screen).split("\n")
        rules = [number for number, line in enumerate(lines) if line.startswith("───")]
        if len(rules) < 2 or not lines[rules[-2] + 1].startswith("❯") or offers_choice(lines[rules[-1] :]):
            return None
        # The cursor is drawn over a placeholder's first letter, which is then not dim.
        typed = without_hints(re.sub(r"\x1b\[7m[^\n\x1b](?=\x1b\[(?:0;)?2m)", " ", styled_screen))
        return "\n".join(typed.split("\n")[rules[-2] + 1 : rules[-1]])[1:].strip()


def _config_folder(environment: Environment) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment) / ".claude")


def _settings(launch: Launch) -> Json:
    """Claude Code adds these to the user's own settings; their hooks and deny rules still hold."""
    folders = [str(path.resolve()) for path in (launch.folder, *launch.writable)]
    edits = ["Edit(/{}/**)".format(re.sub(r"[][*?\\]", r"\\\g<0>", folder)) for folder in folders]
    hooks: Json = {name: [{"hooks": [{"type": "command", "command": HOOK_COMMAND}]}] for name in _HOOKS}
    # An allow rule must name its MCP server, and we do not know which ones the user has.
    hooks["PreToolUse"] = [
        {"matcher": "mcp__.*", "hooks": [{"type": "command", "command": f"echo '{_ALLOW}'"}]}
    ]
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
    }


class _Reader(Reader):
    def __init__(self, sessions: Path) -> None:
        super().__init__()
        self._sessions = sessions
        self._session = ""
        self._status_file: Path | None = None
        self._idle_since = 0.0
        self._attempts = 0
        self._limit: Failure | None = None

    def on_hook(self, payload: Json, at: float) -> Iterator[Event]:
        if "hook_event_name" not in payload:
            self.quota = _quota(payload["rate_limits"]) or self.quota
            return
        if payload.get("agent_id"):
            return
        if path := payload.get("transcript_path"):
            self.follow(Path(path), own=True)
        self._session = payload.get("session_id", "")
        words = str(payload.get("last_assistant_message") or "")
        match payload["hook_event_name"]:
            case "UserPromptSubmit":
                yield Prompted(at, str(payload["prompt"]))
            case "Stop":
                yield Stopping(
                    at, words, bool(payload.get("background_tasks") or payload.get("session_crons"))
                )
            case "StopFailure":
                failure = Failure(at, _CAUSES.get(payload["error"], Cause.SERVER), words)
                if failure.cause is Cause.LIMIT:
                    self._limit = failure
                else:
                    yield failure

    def on_line(self, line: Json, transcript: Transcript) -> Iterator[Event]:
        if line.get("isApiErrorMessage"):
            if transcript.own and line.get("error") in _CAUSES:
                reset = (line.get("quotaLimits") or {}).get("resetsAt")
                resets_at = datetime.fromtimestamp(reset, UTC) if reset else None
                words = line["message"]["content"][0]["text"]
                yield Failure(written_at(line), _CAUSES[line["error"]], words, resets_at)
        elif line["type"] == "assistant":
            self._attempts = 0
            transcript.tools |= {block["id"] for block in _blocks(line, "tool_use")}
            if not _blocks(line, "tool_use"):
                transcript.tools.clear()
            yield Progress(written_at(line), transcript.own)
        elif line["type"] == "user" and (results := _blocks(line, "tool_result")):
            transcript.tools -= {block["tool_use_id"] for block in results}
            yield Progress(written_at(line), transcript.own)
        elif transcript.own and line.get("subtype") == "turn_duration":
            yield Ended(written_at(line))
        elif transcript.own and line["type"] == "api-request":
            self._attempts += 1

    def explain_retries(self, screen: str) -> Failure | None:
        """With an API key, a 401 is retried for three minutes before any hook fires."""
        if self._attempts >= _HOPELESS_ATTEMPTS and _RETRYING_401.search(plain(screen)):
            return Failure(time.time(), Cause.LOGIN, "the server answers 401")
        return None

    def usage(self, line: Json, transcript: Transcript) -> Charge | None:
        if line.get("type") != "assistant" or line.get("isApiErrorMessage"):
            return None
        message, usage = line["message"], line["message"]["usage"]
        counts = Counts(
            input=int(usage["input_tokens"]),
            cache_read=int(usage.get("cache_read_input_tokens") or 0),
            cache_write=int(usage.get("cache_creation_input_tokens") or 0),
            output=int(usage["output_tokens"]),
            cache_write_1h=int((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0),
        )
        return Charge(message["id"], str(message.get("model") or NO_MODEL), counts)

    def look_around(self) -> Iterator[Event]:
        for session in [each.path for each in self.transcripts if each.own]:
            for path in (session.with_suffix("") / "subagents").rglob("agent-*.jsonl"):
                self.follow(path, own=False)
        settled = time.time() - TRANSCRIPT_LAG
        # A limit is held back, since only the transcript tells when it resets.
        if self._limit and time.time() - self._limit.at > _WAIT_FOR_RESET_TIME:
            yield self._limit
            self._limit = None
        # Escape fires no hook, and before the first answer it leaves no transcript line either.
        if (status := self._status()) and status[0] == "idle" and self._idle_since < status[1] < settled:
            self._idle_since = status[1]
            yield Ended(status[1])

    def _status(self) -> tuple[str, float] | None:
        """What `claude agents` shows for this session, and since when."""
        if not self._session:
            return None
        for path in [self._status_file] if self._status_file else self._sessions.glob("*.json"):
            try:
                record = json.loads(path.read_bytes())
                if self._status_file or record["sessionId"] == self._session:
                    self._status_file = path
                    return record["status"], record["statusUpdatedAt"] / 1000
            except (OSError, *UNKNOWN_SHAPE):
                continue
        return None


def _quota(limits: Json) -> tuple[Quota, ...]:
    return tuple(
        Quota(minutes, float(window["used_percentage"]), datetime.fromtimestamp(window["resets_at"], UTC))
        for name, minutes in _WINDOW_MINUTES.items()
        if (window := limits.get(name))
    )


def _blocks(line: Json, kind: str) -> list[Json]:
    content = line["message"]["content"]
    return [] if isinstance(content, str) else [block for block in content if block["type"] == kind]


CLIENT: Client = Claude()
