"""The least of Anthropic's Messages API and OpenAI's Responses API that the clients need."""

import json
import re
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.quota import Quota
from perpetuum.scripted.model.script import Fail, Say, Shell, Tool, Turn

Json = dict[str, Any]

# Every reply costs the same, so that a test can tell what a run must have spent.
USUAL_COUNTS = Counts(input=100, cache_read=1000, output=20)

# The clients put these into the conversation as if the user had.
_NOT_PROMPTS = (
    "<system-reminder",
    "<environment_context",
    "# AGENTS.md",
    "<turn_aborted",
    "[Request interrupted",
    "Tool loaded.",
)
_CODEX_RESULT = re.compile(
    r"Chunk ID: .*?^Process (?:exited with code (?P<status>-?\d+)|running with session ID (?P<session>\d+))$"
    r".*?^Output:\n?(?P<output>.*)",
    re.DOTALL | re.MULTILINE,
)


def read_turn(client: str, request: Json) -> Turn:
    prompts: list[str] = []
    results: list[str] = []
    unfinished = ""
    for item in _items(request):
        if item.get("type", "").endswith("_call_output"):
            text = _plain(item["output"])
            if not (found := _CODEX_RESULT.match(text)):
                results.append(text)
            elif found["session"]:
                unfinished += found["output"]
            else:
                status = "" if found["status"] == "0" else f"Exit code {found['status']}\n"
                results.append((status + unfinished + found["output"]).strip())
                unfinished = ""
        elif item.get("role") == "user":
            for block in _blocks(item["content"]):
                if block.get("type") == "tool_result":
                    results.append(_plain(block.get("content", "")).removesuffix("\n"))
                elif _is_prompt(block.get("text", "")):
                    prompts.append(block["text"])
                    results = []
    return Turn(client, tuple(prompts), tuple(results), time.time(), request)


def is_side_request(turn: Turn) -> bool:
    """Titles and suggestions quote the prompt and race the real request."""
    request = turn.request
    tools = request.get("tools") or any(item.get("tools") for item in _items(request))
    schema = (request.get("text") or request.get("output_config") or {}).get("format")
    return not tools or bool(schema) or turn.prompt.startswith("[SUGGESTION MODE")


def unfinished_command(turn: Turn) -> Tool | None:
    """Codex hands a slow command back unfinished, and expects the model to wait for it."""
    last = _items(turn.request)[-1]
    found = _CODEX_RESULT.match(_plain(last.get("output", "")))
    if found and found["session"]:
        return Tool("write_stdin", {"session_id": int(found["session"]), "yield_time_ms": 300_000})
    return None


def reply_events(turn: Turn, reply: Shell | Tool | Say, counts: Counts) -> list[Json]:
    if turn.client == "codex":
        return _openai(reply, counts)
    if isinstance(reply, Shell):
        name = "Bash" if turn.client == "claude" else "bash"
        reply = Tool(name, {"command": reply.command, "timeout": 600_000})
    return _anthropic(reply, turn.request["model"], counts)


def as_sent(event: Json) -> str:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def stream_headers(client: str, quota: Sequence[Quota]) -> Json:
    headers: Json = {"content-type": "text/event-stream"}
    for rank, window in zip(("primary", "secondary"), quota, strict=False):
        reset = int(window.resets_at.timestamp())
        if client == "claude":
            stem, name = "anthropic-ratelimit-unified", {300: "5h", 10080: "7d"}[window.minutes]
            headers[f"{stem}-status"] = "allowed"
            headers |= {f"{stem}-{name}-utilization": window.used / 100, f"{stem}-{name}-reset": reset}
        else:
            values = {"used-percent": window.used, "window-minutes": window.minutes, "reset-at": reset}
            headers |= {f"x-codex-{rank}-{key}": value for key, value in values.items()}
    return headers


def _is_prompt(text: str) -> bool:
    return "<task-notification>" in text or bool(text and not text.lstrip().startswith(_NOT_PROMPTS))


def _items(request: Mapping[str, Any]) -> list[Json]:
    return request.get("messages") or request.get("input") or []


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"text": content}] if isinstance(content, str) else content


def _plain(content: str | list[Json]) -> str:
    text = "\n".join(block.get("text", "") for block in _blocks(content))
    return text.partition("\n\n<system-reminder>")[0]


def failure(client: str, fail: Fail) -> tuple[Json, str]:
    """Return the headers and the body."""
    kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    error: Json = {"type": kinds.get(fail.status, "api_error"), "message": fail.message}
    if fail.code:
        error |= {"type": fail.code, "code": fail.code}
    headers: Json = {"content-type": "application/json"}
    if client == "opencode":  # No setting turns its retries off, and they would take over a minute.
        headers["retry-after-ms"] = (fail.resets_in or 0) * 1000 or 1
    elif fail.resets_in is not None:
        reset = int(time.time()) + fail.resets_in
        if client == "claude":
            headers |= {
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": reset,
                "anthropic-ratelimit-unified-representative-claim": "five_hour",
                "retry-after": fail.resets_in,
            }
        else:
            error |= {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}
    return headers, json.dumps({"type": "error", "error": error})


def _anthropic(reply: Tool | Say, model: str, counts: Counts) -> list[Json]:
    key = uuid.uuid4().hex
    if isinstance(reply, Tool):
        block: Json = {"type": "tool_use", "id": f"toolu_{key}", "name": reply.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    stop = "tool_use" if isinstance(reply, Tool) else "end_turn"
    usage = {
        "input_tokens": counts.input,
        "cache_read_input_tokens": counts.cache_read,
        "cache_creation_input_tokens": counts.cache_write,
        "cache_creation": {
            "ephemeral_5m_input_tokens": counts.cache_write - counts.cache_write_1h,
            "ephemeral_1h_input_tokens": counts.cache_write_1h,
        },
        "output_tokens": 1,
    }
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": model}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": counts.output}},
        {"type": "message_stop"},
    ]


def _openai(reply: Shell | Tool | Say, counts: Counts) -> list[Json]:
    key = uuid.uuid4().hex
    if isinstance(reply, Shell):
        reply = Tool("exec_command", {"cmd": reply.command, "yield_time_ms": 30_000})
    if isinstance(reply, Tool):
        item: Json = {"type": "function_call", "call_id": key, "arguments": json.dumps(reply.arguments)}
        item |= {"name": reply.name, "namespace": reply.namespace}
    else:
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{key}", "content": content}
    cached = {"cached_tokens": counts.cache_read, "cache_write_tokens": counts.cache_write}
    usage = {
        "input_tokens": counts.input + counts.cache_read + counts.cache_write,
        "input_tokens_details": cached,
        "output_tokens": counts.output,
        "total_tokens": counts.tokens + counts.cache_read,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{key}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{key}", "usage": usage}},
    ]
