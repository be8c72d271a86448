"""What Codex's hooks and transcripts say."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.agents.clients.codex.log import log_entries
from perpetuum.agents.clients.events import Ended, Event, Progress, Prompted, Returned, Stopping
from perpetuum.agents.clients.failures import failure_of
from perpetuum.agents.clients.protocol import Environment
from perpetuum.agents.clients.transcripts import Json, Metered, Reader, Transcript, written_at
from perpetuum.agents.signals import Cause
from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.quota import Quota

# The rest cost one agent: connections, overload, a plain 429, a full context and the policy refusals.
_CAUSES = {
    r"usage_limit": Cause.LIMIT,
    r"unauthorized|\b40[13]\b": Cause.LOGIN,
    r"model_not_found": Cause.MODEL,
}
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M", re.IGNORECASE)


class CodexReader(Reader):
    def __init__(self, environment: Environment) -> None:
        super().__init__(log_entries)
        self._zone: ZoneInfo | None = None  # None stands for this machine's
        with suppress(KeyError, ValueError, OSError):
            self._zone = ZoneInfo(environment["TZ"].removeprefix(":"))
        self._limits: dict[str | None, list[Quota]] = {}

    def on_hook(self, payload: Json, at: float) -> Iterator[Event]:
        own = not payload.get("agent_id")
        if path := payload.get("transcript_path"):
            self.follow(Path(path), own=own)
        if own and payload["hook_event_name"] == "UserPromptSubmit":
            yield Prompted(at, str(payload["prompt"]))
        elif own and payload["hook_event_name"] == "Stop":
            yield Stopping(at, str(payload.get("last_assistant_message") or ""))

    def on_line(self, line: Json, transcript: Transcript) -> Iterator[Event]:
        payload, at = line["payload"], written_at(line)
        kind = payload.get("type")
        if line["type"] == "turn_context":
            transcript.model = str(payload["model"])
        elif kind == "token_count":
            self._note_limits(payload["rate_limits"])
        elif kind == "item_completed":
            yield from _returned(payload["item"], at)
        elif line["type"] == "response_item" and payload.get("role") not in {"user", "developer"}:
            if str(kind).endswith("_call") and "call_id" in payload:
                transcript.tools[payload["call_id"]] = kind
            elif "call_id" in payload:
                transcript.tools.pop(payload["call_id"], None)
            else:
                transcript.tools.clear()
            yield Progress(at, transcript.own)
        elif kind in {"task_complete", "turn_aborted"}:
            transcript.tools.clear()
            if transcript.own:
                yield from _turn_end(payload, at, self._zone)

    def usage(self, line: Json, transcript: Transcript) -> Iterator[Metered]:
        if line.get("type") != "token_usage_record":
            return
        usage = line["payload"]["usage"]
        read, written = int(usage["cached_input_tokens"]), int(usage.get("cache_write_input_tokens") or 0)
        fresh = int(usage["input_tokens"]) - read - written
        counts = Counts(fresh, read, written, int(usage["output_tokens"]))
        yield Metered(line["payload"]["response_id"], transcript.model, counts)

    def _note_limits(self, limits: Json) -> None:
        """A model may have limits of its own beside the plan's. Of two like windows, the fuller counts."""
        windows = []
        for each in (limits.get("primary"), limits.get("secondary")):
            if each and each.get("window_minutes") and each.get("resets_at"):
                resets_at = datetime.fromtimestamp(each["resets_at"], UTC)
                windows.append(Quota(int(each["window_minutes"]), float(each["used_percent"]), resets_at))
        if windows:
            self._limits[limits.get("limit_id")] = windows
            known = sorted(chain(*self._limits.values()), key=lambda each: (each.minutes, each.used))
            self.quota = tuple({each.minutes: each for each in known}.values())


def _returned(item: Json, at: float) -> Iterator[Returned]:
    """The model may run its tools from a script, whose own result does not say how they went."""
    failed = item.get("status") != "completed"
    if item["type"] == "CommandExecution":
        yield Returned(at, str(item["command"][-1]), failed)
    elif item["type"] == "FileChange":
        yield Returned(at, f"apply_patch {item['changes']}", failed)
    elif item["type"] == "McpToolCall":
        yield Returned(at, f"{item['tool']} {item['arguments']}", failed)


def _turn_end(payload: Json, at: float, zone: ZoneInfo | None) -> Iterator[Event]:
    """A failed turn fires no hook at all."""
    if error := payload.get("error"):
        kind, message = str(error.get("codex_error_info")), str(error.get("message"))
        cause = next((cause for words, cause in _CAUSES.items() if re.search(words, kind)), Cause.SERVER)
        yield failure_of(at, cause, message, reset_time(message, at, zone))
        return
    if payload["type"] == "task_complete":
        yield Stopping(at, str(payload.get("last_agent_message") or ""))
    yield Ended(at)


def reset_time(message: str, at: float, zone: ZoneInfo | None) -> datetime | None:
    """Codex gives the reset only in words: local time, cut to the minute, with a date unless it is today."""
    if not (found := _RESET.search(message)):
        return None
    day, year, hour, minute, half = found.groups()
    date = datetime.strptime(f"{day} {year}", "%b %d %Y") if day else datetime.fromtimestamp(at, zone)  # noqa: DTZ007
    hours = int(hour) % 12 + (12 if half.upper() == "P" else 0)
    reset = datetime(date.year, date.month, date.day, hours, int(minute), tzinfo=zone)
    return reset.astimezone(UTC) + timedelta(minutes=1)
