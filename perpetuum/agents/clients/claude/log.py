"""Claude Code's transcript lines, as entries of a Story's log."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from perpetuum.agents.clients.transcripts import Json, as_added, content_text
from perpetuum.harness.logs.entries import Kind, LogEntry

_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_WRAPPING = re.compile(r"\n*</?pasted_content id=[^>\n]*>\n*|</?tool_use_error>")


def log_entries(line: Json, calls: dict[str, LogEntry]) -> Iterator[LogEntry]:
    """`calls` holds those that have not returned, from line to line."""
    if line["type"] not in ("user", "assistant") or line.get("isMeta") or line.get("isCompactSummary"):
        return
    at, content = datetime.fromisoformat(line["timestamp"]), line["message"]["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        if block["type"] == "tool_use":
            calls[block["id"]] = _call(block, at)
            yield calls[block["id"]]
        elif block["type"] == "tool_result" and (call := calls.pop(block["tool_use_id"], None)):
            failed = bool(block.get("is_error"))
            diff = _diff(line.get("toolUseResult")) if call.kind is Kind.EDIT and not failed else ""
            yield replace(call, at=at, output=diff or _plain(block.get("content") or ""), failed=failed)
    if text := _plain([block for block in blocks if block["type"] == "text"]):
        kind = Kind.TOLD if line["type"] == "user" else Kind.SAID
        yield LogEntry(at, kind, text, failed=bool(line.get("isApiErrorMessage")))


def _call(block: Json, at: datetime) -> LogEntry:
    name, given = block["name"], block["input"]
    if name == "Bash" and "command" in given:
        kind, text = Kind.COMMAND, given["command"]
    elif name in _EDITORS and (path := given.get("file_path") or given.get("notebook_path")):
        kind, text = Kind.EDIT, path
    else:
        kind, text = Kind.TOOL, f"{name} {json.dumps(given, ensure_ascii=False)}"
    return LogEntry(at, kind, str(text), key=str(block["id"]))


def _diff(result: object) -> str:
    if not isinstance(result, dict):
        return ""
    if result.get("type") == "create":
        return as_added(str(result.get("content", "")))
    heading = "@@ -{oldStart},{oldLines} +{newStart},{newLines} @@"
    hunks = result.get("structuredPatch") or ()
    return "\n".join(line for hunk in hunks for line in (heading.format_map(hunk), *hunk["lines"]))


def _plain(content: str | list[Json]) -> str:
    return _WRAPPING.sub("\n", content_text(content).partition("\n\n<system-reminder>")[0]).strip("\n")
