"""The lines of our OpenCode plugin's transcript, as entries of a Story's log."""

import json
from collections.abc import Iterator
from datetime import datetime

from perpetuum.agents.clients.transcripts import Json, as_added
from perpetuum.harness.logs.entries import Kind, LogEntry

_MESSAGES = {"prompt": Kind.TOLD, "words": Kind.SAID}


def log_entries(line: Json, _calls: object) -> Iterator[LogEntry]:
    at, subagent = datetime.fromisoformat(line["timestamp"]), not line["own"]
    if line["type"] in _MESSAGES and line["text"]:
        yield LogEntry(at, _MESSAGES[line["type"]], str(line["text"]), subagent=subagent)
    elif line["type"] == "tool":
        failed = line["status"] == "error" or bool(line.get("exit"))
        kind, text, output = _deed(line)
        yield LogEntry(at, kind, text, output, failed, key=str(line["id"]), subagent=subagent)


def _deed(line: Json) -> tuple[Kind, str, str]:
    """Return the kind, text and output of a call, which may not have returned yet."""
    name, given, output = line["tool"], line["input"], str(line.get("output") or "")
    if name == "bash" and "command" in given:
        return Kind.COMMAND, str(given["command"]), output
    if name in ("write", "edit", "apply_patch") and (path := given.get("filePath") or line.get("files")):
        if line["status"] == "completed":
            output = as_added(given["content"]) if name == "write" else str(line.get("diff") or output)
        return Kind.EDIT, str(path), output
    return Kind.TOOL, f"{name} {json.dumps(given, ensure_ascii=False)}", output
