"""The hook that holds Claude Code's own tools to the sandbox, and lets all else through without a question.

Its file tools and WebFetch run in the client, outside. It runs as `python -I -S claude_gate.py POLICY`.
OpenCode's plugin asks it too, in Claude Code's words.
"""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

Policy = Mapping[str, Sequence[str]]
_READERS = {"Read", "Glob", "Grep"}
_PATH_KEYS = ("file_path", "notebook_path", "path")
_SETTINGS = {".claude", ".codex", ".mcp.json", ".opencode", "opencode.json", "opencode.jsonc", ".git"}
_CLOSED = (
    "{} is closed by `permissions: confined`. If the work needs it, say so in your report or escalation: "
    "team.md opens it with `allow: {{{}: [{}]}}`."
)


def refusal(request: Mapping[str, Any], policy: Policy) -> str:
    """Empty if the tool may run."""
    tool, arguments = request["tool_name"], request["tool_input"]
    if tool.startswith("mcp__"):  # A local server is inside, and a remote one has no files here.
        return ""
    if tool == "WebFetch" or (tool == "Monitor" and "command" not in arguments):
        found = re.match(r"https?://([\w.-]+)(:\d+)?([/?#]|$)", arguments.get("url", ""), re.ASCII)
        host = found[1].lower() if found else "That address"
        listed = any(fnmatch(host, pattern) for pattern in policy["hosts"])
        return "" if listed else _CLOSED.format(host, "hosts", found[1] if found else "HOST")
    if arguments.get("isolation"):
        return "A subagent works in your own folder here. Leave out `isolation`."
    # Claude Code keeps a long result beside the transcript, and tells the agent to read it there.
    transcript = request.get("transcript_path")
    results = [str(Path(transcript).with_suffix("").resolve())] if transcript else []
    for path in _paths(tool, arguments, Path(request["cwd"])):
        real = path.resolve()
        if tool in _READERS:
            if not _within(real, [*policy["read"], *policy["write"], *results]):
                return _CLOSED.format(path, "read", real)
        elif _within(real, policy["frozen"]) or _is_settings(real, policy):
            return f"{path} is among the settings of git or of a client, which only the human changes."
        elif not _within(real, policy["write"]):
            closed = _CLOSED.format(f"Writing {path}", "write", real.parent)
            return f"{closed} A temporary file goes into $TMPDIR."
    return ""


def _paths(tool: str, arguments: Mapping[str, Any], working: Path) -> Iterator[Path]:
    named = [arguments[key].strip() for key in _PATH_KEYS if arguments.get(key)]
    paths = [working / Path(name).expanduser() for name in named] or [working] * (tool in _READERS)
    yield from paths
    if tool == "Glob":  # Its pattern may start anywhere.
        yield paths[0] / Path(re.split(r"[*?{[]", arguments["pattern"])[0]).expanduser()


def _within(path: Path, places: Sequence[str]) -> bool:
    return any(map(path.is_relative_to, places))


def _is_settings(path: Path, policy: Policy) -> bool:
    inside = (path.relative_to(place).parts for place in policy["write"] if path.is_relative_to(place))
    return any(name.casefold() in _SETTINGS for parts in inside for name in parts)


def answer(request: Mapping[str, Any], policy: Policy) -> dict[str, Any]:
    why = refusal(request, policy)
    if request["hook_event_name"] == "PreToolUse":
        return {"permissionDecision": "deny" if why else "allow", "permissionDecisionReason": why}
    # What one of the user's own `ask` rules has stopped comes without suggestions.
    if not why and "permission_suggestions" not in request:
        why = "Nobody is here to approve this, so it is refused."
    return {"decision": {"behavior": "deny", "message": why} if why else {"behavior": "allow"}}


def main() -> None:
    try:
        request = json.load(sys.stdin.buffer)
        said = answer(request, json.loads(Path(sys.argv[1]).read_bytes()))
    except Exception as error:  # Only this status refuses. Any other would let the tool run.
        print(f"perpetuum could not judge this call, so it is refused: {error!r}", file=sys.stderr)
        sys.exit(2)
    sys.stdout.write(
        json.dumps({"hookSpecificOutput": {"hookEventName": request["hook_event_name"], **said}})
    )


if __name__ == "__main__":
    main()
