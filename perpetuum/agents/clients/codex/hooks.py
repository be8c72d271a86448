"""Asking Codex for the hashes of our hooks, so that it trusts those and no others."""

import hashlib
import json
import os
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from perpetuum.agents.clients.codex.sandbox import PERMIT_COMMAND
from perpetuum.agents.clients.program import HOOK_COMMAND, user_home
from perpetuum.agents.clients.protocol import Environment
from perpetuum.agents.clients.transcripts import UNKNOWN_SHAPE, Json
from perpetuum.agents.processes import end_group
from perpetuum.errors import Unreadable
from perpetuum.files import file_stamp
from perpetuum.stored import read_stored, write_stored

_TIMEOUT = 30
# A version manager's shim stays the same file when Codex is upgraded behind it.
_CACHED_SECONDS = 3600


def trusted_hooks(program: str, flags: Sequence[str], environment: Environment) -> dict[str, str]:
    """Each of our hooks' keys, with its hash. Raises OSError if Codex does not tell."""
    question = hashlib.sha256(repr((file_stamp(program), flags)).encode()).hexdigest()
    cache = Path(environment.get("XDG_CACHE_HOME") or user_home(environment) / ".cache")
    path = cache / "perpetuum" / "codex-hooks.json"
    with suppress(OSError, Unreadable, KeyError):
        if 0 <= time.time() - path.stat().st_mtime < _CACHED_SECONDS:
            return read_stored(path, dict[str, dict[str, str]])[question]
    try:
        listed, ours = list_hooks(program, flags, environment), (HOOK_COMMAND, PERMIT_COMMAND)
        hooks = [hook for hook in listed if hook.get("command") in ours and hook["source"] == "sessionFlags"]
        hashes = {hook["key"]: hook["currentHash"] for hook in hooks}
    except UNKNOWN_SHAPE:
        raise OSError("it lists its hooks in a form that perpetuum does not know") from None
    with suppress(OSError):
        write_stored(path, {question: hashes})
    return hashes


def list_hooks(program: str, flags: Sequence[str], environment: Environment) -> list[Json]:
    with subprocess.Popen(
        [program, *flags, "app-server"],
        env=environment,
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    ) as server:
        assert server.stdin and server.stdout
        timer = threading.Timer(_TIMEOUT, end_group, [server.pid])
        timer.start()
        try:
            client = {"name": "perpetuum", "version": "1"}
            _call(server.stdin, server.stdout, "initialize", {"clientInfo": client})
            listed = _call(server.stdin, server.stdout, "hooks/list", {"cwds": [os.sep]})
            return list(listed["data"][0]["hooks"])
        finally:
            timer.cancel()
            end_group(server.pid)


def _call(requests: IO[bytes], answers: IO[bytes], method: str, parameters: object) -> Any:
    with suppress(BrokenPipeError):
        requests.write(json.dumps({"id": method, "method": method, "params": parameters}).encode() + b"\n")
    said = b""
    for line in answers:
        if not line.startswith(b"{"):
            said += line
        elif json.loads(line).get("id") == method:
            return json.loads(line)["result"]
    raise OSError(
        " ".join(said.decode(errors="replace").split())[-300:] or "`codex app-server` gave no answer"
    )
