"""A scripted model on loopback that the real clients accept.

with ScriptedModel(lambda turn: Say("done") if turn.results else Shell("echo hi")) as model:
    variables = prepare_clients(folder, model.url, [project])
"""

import json
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any

from perpetuum.harness.runtime.quota import Quota
from perpetuum.scripted.model import wire
from perpetuum.scripted.model.script import Fail, Hang, HoldForReview, Reply, Say, Shell, Think, Tool, Turn
from perpetuum.scripted.model.slow import slow_reply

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
        self._send(wire.Response(426 if self.headers.get("upgrade") else 404))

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
        elif isinstance(reply, Think | HoldForReview):
            self._send_slowly(turn, reply)
        else:
            self._send(wire.respond(turn, reply, self.server.counts, self.server.quota))

    def _send_slowly(self, turn: Turn, reply: Think | HoldForReview) -> None:
        slow = slow_reply(turn, reply, self.server.counts)
        self.send_response(200)
        for name, value in (wire.stream_headers(turn.client, self.server.quota) | slow.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self._write(slow.opening)
        numbers = count(1)
        while not (reply.done() or self.server.closing.wait(0.1)):
            self._write(slow.step(next(numbers)))
        self._write(slow.closing)

    def _write(self, events: list[wire.Json]) -> None:
        self.wfile.write("".join(map(wire.as_sent, events)).encode())

    def _send(self, response: wire.Response) -> None:
        data = response.body.encode()
        self.send_response(response.status)
        for name, value in {**response.headers, "content-length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
