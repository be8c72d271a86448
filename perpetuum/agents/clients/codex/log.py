"""Codex's transcript lines, as entries of a Story's log.

A call and its output are lines of the conversation. Between them come the items that the call led to, which
say more: how a command ended, and what a patch changed. So an item takes its call's place.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from perpetuum.agents.clients.transcripts import Json, as_added, content_text
from perpetuum.harness.logs.entries import Kind, LogEntry

_MESSAGES = {"UserMessage": Kind.TOLD, "AgentMessage": Kind.SAID}
_GOES_ON = re.compile(r"^(Process running with session|Script running with cell) ID ", re.MULTILINE)
_FAILED = re.compile(r"Script failed|unsupported call|[^\n]{0,60}\b(failed|rejected|error)\b", re.IGNORECASE)
_SCRIPT = "exec "  # the tool from which the model calls the others


def log_entries(line: Json, calls: dict[str, LogEntry]) -> Iterator[LogEntry]:
    """`calls` holds those that have not returned, from line to line."""
    payload, at = line["payload"], datetime.fromisoformat(line["timestamp"])
    kind = str(payload.get("type"))
    if kind == "item_completed":
        yield from _completed(payload["item"], at, calls)
    elif kind in ("function_call", "custom_tool_call") and (call := _call(payload, at)):
        calls[call.key] = call
        yield call
    elif kind.endswith("_call_output") and payload["call_id"] in calls:
        if _GOES_ON.search(output := content_text(payload["output"])):
            return
        call = calls.pop(payload["call_id"])
        # A command that ran has an item. This one was refused, or its patch did not apply.
        failed = call.kind is Kind.COMMAND or bool(_FAILED.match(output))
        yield replace(call, at=at, output=output, failed=failed and "exited with code 0" not in output)


def _call(payload: Json, at: datetime) -> LogEntry | None:
    """None for one that only waits for an earlier call."""
    name, key = payload["name"], str(payload["call_id"])
    if "input" in payload:
        return LogEntry(at, Kind.TOOL, f"{name} {payload['input']}", key=key)
    given = json.loads(payload["arguments"])
    if name == "exec_command":
        return LogEntry(at, Kind.COMMAND, str(given["cmd"]), key=key)
    if name == "wait" or (name == "write_stdin" and not given.get("chars")):
        return None
    return LogEntry(at, Kind.TOOL, f"{name} {json.dumps(given, ensure_ascii=False)}", key=key)


def _completed(item: Json, at: datetime, calls: dict[str, LogEntry]) -> Iterator[LogEntry]:
    if item["type"] in _MESSAGES:
        yield LogEntry(at, _MESSAGES[item["type"]], content_text(item["content"]))
        return
    for kind, text, output in _deeds(item):
        scripts = (key for key, call in reversed(calls.items()) if call.text.startswith(_SCRIPT))
        call = calls.pop(item["id"] if item["id"] in calls else next(scripts, ""), None)
        failed = item.get("status") != "completed"
        yield LogEntry(at, kind, text, output, failed, key=call.key if call else "")


def _deeds(item: Json) -> Iterator[tuple[Kind, str, str]]:
    """Each with its text and its output."""
    if item["type"] == "CommandExecution":
        status = f"Exit code {item['exit_code']}\n" if item.get("exit_code") else ""  # as Claude Code has it
        yield Kind.COMMAND, str(item["command"][-1]), status + str(item.get("aggregated_output") or "")
    elif item["type"] == "FileChange":
        for path, change in item["changes"].items():
            yield Kind.EDIT, path, str(item.get("stderr") or _diff(change))
    elif item["type"] == "McpToolCall":
        result = (item.get("result") or {}).get("content") or str(item.get("error") or "")
        yield (
            Kind.TOOL,
            f"{item['tool']} {json.dumps(item['arguments'], ensure_ascii=False)}",
            content_text(result),
        )


def _diff(change: Json) -> str:
    if change["type"] == "update":
        moved = f"Moved to {change['move_path']}\n" if change.get("move_path") else ""
        return moved + str(change["unified_diff"])
    return as_added(change["content"]) if change["type"] == "add" else "Deleted."
