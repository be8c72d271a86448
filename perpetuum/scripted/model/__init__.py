"""A scripted model on loopback that the real clients accept.

with ScriptedModel(lambda turn: Say("done") if turn.results else Shell("echo hi")) as model:
    variables = prepare_clients(folder, model.url, [project])
"""

import json
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, takewhile
from typing import Any

from perpetuum.harness.runtime.quota import Quota
from perpetuum.scripted.model import wire
from perpetuum.scripted.model.script import Fail, Hang, HoldForReview, Reply, Say, Shell, Think, Tool, Turn
from perpetuum.scripted.model.slow import slow_events

__all__ = ["Fail", "Hang", "HoldForReview", "Reply", "Say", "ScriptedModel", "Shell", "Think", "Tool", "Turn"]


class ScriptedModel(ThreadingHTTPServer):
    """Asks `script` for each reply, from one thread per request. `turns` holds what it was asked.

    Each reply reports the `counts` and `quota` of that moment, so a script may set them before it returns.
    Claude Code reads the quota only with a subscription.
    """

    request_queue_size = 64

    def __init__(self, script: Callable[[Turn], Reply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.counts = wire.USUAL_COUNTS
        self.quota: tuple[Quota, ...] = ()
        self.turns: list[Turn] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()

    def __enter__(self) -> "ScriptedModel":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def reply_to(self, turn: Turn) -> Reply:
        if wire.is_side_request(turn):
            return Say('{"title": "Scripted"}')
        if waiting := wire.unfinished_command(turn):
            return waiting
        self.turns.append(turn)
        return self.script(turn)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that is ended mid-request is routine; a fault in the script is not.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        # 426 makes Codex fall back from WebSockets at once.
        self._send(426 if self.headers.get("upgrade") else 404, {}, "")

    do_HEAD = do_GET

    def do_POST(self) -> None:
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        client = "claude" if "/messages" in self.path else "codex"
        client = "opencode" if self.headers.get("user-agent", "").startswith("opencode") else client
        turn = wire.read_turn(client, json.loads(body))
        reply = self.server.reply_to(turn)
        if isinstance(reply, Hang):
            self.server.closing.wait()
        elif isinstance(reply, Fail):
            self._send(reply.status, *wire.failure(client, reply))
        elif isinstance(reply, Think | HoldForReview):
            self._send_slowly(turn, reply)
        else:
            stream = "".join(map(wire.as_sent, wire.reply_events(turn, reply, self.server.counts)))
            self._send(200, wire.stream_headers(client, self.server.quota), stream)

    def _send_slowly(self, turn: Turn, reply: Think | HoldForReview) -> None:
        review = {"x-codex-safety-buffering-enabled": "true"} if isinstance(reply, HoldForReview) else {}
        self._send_head(200, wire.stream_headers(turn.client, self.server.quota) | review)
        ticks = takewhile(lambda _: not (reply.done() or self.server.closing.wait(0.1)), count(1))
        for event in slow_events(turn, reply, self.server.counts, ticks):
            self.wfile.write(wire.as_sent(event).encode())

    def _send(self, status: int, headers: wire.Json, body: str) -> None:
        self._send_head(status, headers | {"content-length": len(body.encode())})
        self.wfile.write(body.encode())

    def _send_head(self, status: int, headers: wire.Json) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
