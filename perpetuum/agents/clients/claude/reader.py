"""What Claude Code's hooks, status line and transcripts say."""

import json
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.agents.clients.claude.log import log_entries
from perpetuum.agents.clients.events import Ended, Event, Failure, Progress, Prompted, Returned, Stopping
from perpetuum.agents.clients.failures import failure_of
from perpetuum.agents.clients.transcripts import (
    TRANSCRIPT_LAG,
    UNKNOWN_SHAPE,
    Json,
    Metered,
    Reader,
    Transcript,
    written_at,
)
from perpetuum.agents.screens import plain
from perpetuum.agents.signals import Cause
from perpetuum.harness.runtime.counts import NO_MODEL, Counts
from perpetuum.harness.runtime.quota import Quota
from perpetuum.stored import stored_or

# The rest cost one agent: overloaded, server_error, invalid_request, max_output_tokens and unknown.
_CAUSES = {
    "authentication_failed": Cause.LOGIN,
    "oauth_org_not_allowed": Cause.LOGIN,
    "cloud_credential_error": Cause.LOGIN,
    "account_on_hold": Cause.ACCOUNT,
    "verification_required": Cause.ACCOUNT,
    "billing_error": Cause.ACCOUNT,
    "model_not_found": Cause.MODEL,
    "rate_limit": Cause.LIMIT,
}
_RETRYING_401 = re.compile(r"^\S 401 .* · retrying in ", re.MULTILINE)
_HOPELESS_ATTEMPTS = 4
_WAIT_FOR_RESET_TIME = 10
_WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10080}


class ClaudeReader(Reader):
    def __init__(self, sessions: Path) -> None:
        super().__init__(log_entries)
        self._sessions = sessions
        self._session = ""
        self._status_file: Path | None = None
        self._idle_since = 0.0
        self._attempts = 0
        self._limit: Failure | None = None

    def on_hook(self, payload: Json, at: float) -> Iterator[Event]:
        if "hook_event_name" not in payload:
            # From the status line.
            self.quota = _quota(payload.get("rate_limits") or {}) or self.quota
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
                pending = payload.get("background_tasks") or payload.get("session_crons")
                yield Stopping(at, words, background=bool(pending))
            case "StopFailure":
                failure = failure_of(at, _CAUSES.get(payload["error"], Cause.SERVER), words)
                if payload["error"] == "rate_limit":
                    self._limit = failure
                else:
                    yield failure

    def on_line(self, line: Json, transcript: Transcript) -> Iterator[Event]:
        if line.get("isApiErrorMessage"):
            if transcript.own and line.get("error") in _CAUSES:
                reset = (line.get("quotaLimits") or {}).get("resetsAt")
                resets_at = datetime.fromtimestamp(reset, UTC) if reset else None
                words = line["message"]["content"][0]["text"]
                yield failure_of(written_at(line), _CAUSES[line["error"]], words, resets_at)
        elif line["type"] == "assistant":
            self._attempts = 0
            transcript.tools |= {block["id"]: _call(block) for block in _blocks(line, "tool_use")}
            if not _blocks(line, "tool_use"):
                transcript.tools.clear()
            yield Progress(written_at(line), transcript.own)
        elif line["type"] == "user" and (results := _blocks(line, "tool_result")):
            for block in results:
                if call := transcript.tools.pop(block["tool_use_id"], None):
                    yield Returned(written_at(line), call, failed=bool(block.get("is_error")))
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

    def usage(self, line: Json, transcript: Transcript) -> Iterator[Metered]:
        if line.get("type") != "assistant" or line.get("isApiErrorMessage"):
            return
        message, usage = line["message"], line["message"]["usage"]
        yield Metered(message["id"], str(message.get("model") or NO_MODEL), _counts(usage))
        # The advisor is billed at its own model's price, and is in none of the totals.
        advice = (each for each in usage.get("iterations") or () if each.get("type") == "advisor_message")
        for number, each in enumerate(advice):
            model = each.get("model") or line.get("advisorModel") or NO_MODEL
            yield Metered(f"{message['id']} advisor {number}", str(model), _counts(each))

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
                record = stored_or(path, Json, Json())
                if self._status_file or record["sessionId"] == self._session:
                    self._status_file = path
                    return record["status"], record["statusUpdatedAt"] / 1000
            except UNKNOWN_SHAPE:
                continue
        return None


def _counts(usage: Json) -> Counts:
    return Counts(
        input=int(usage["input_tokens"]),
        cache_read=int(usage.get("cache_read_input_tokens") or 0),
        cache_write=int(usage.get("cache_creation_input_tokens") or 0),
        output=int(usage["output_tokens"]),
        cache_write_1h=int((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0),
    )


def _quota(limits: Json) -> tuple[Quota, ...]:
    return tuple(
        Quota(minutes, float(window["used_percentage"]), datetime.fromtimestamp(window["resets_at"], UTC))
        for name, minutes in _WINDOW_MINUTES.items()
        if (window := limits.get(name))
    )


def _call(block: Json) -> str:
    """A command is the same one, however the model describes it this time."""
    return str(block["input"].get("command") or f"{block['name']} {json.dumps(block['input'])}")


def _blocks(line: Json, kind: str) -> list[Json]:
    content = line["message"]["content"]
    return [] if isinstance(content, str) else [block for block in content if block["type"] == kind]
