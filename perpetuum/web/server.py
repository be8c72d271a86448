"""The WSGI server, and its exit once nobody looks or a newer one is installed."""

import gc
import logging
import os
import re
import socket
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from perpetuum.files import MIB, file_stamp
from perpetuum.formats.durations import parse_duration
from perpetuum.harness.home import Home
from perpetuum.web.guards import BODY_LIMIT
from perpetuum.web.sockets import inherited

# These writes wait for other programs, for seconds at times, and must hold up no page.
_SKIPS_THE_QUEUE = re.compile(
    "GET /static/.*|POST .*/(run|stop|pause|resume|schedule|merge|revert|take|give)"
)
# An installer needs a moment to finish, and a server that started before then would fail too.
_SECONDS_SETTLED = 3


def serve_activated(home: Home) -> None:
    """Serve on the manager's socket. It keeps listening when we exit, and starts us again."""
    serve(home, inherited(), idle=parse_duration(os.environ.get("PERPETUUM_WEB_IDLE", "1m")))


def serve(home: Home, listener: socket.socket, idle: timedelta | None = None) -> None:
    """Return after `idle` without a request, or when perpetuum was upgraded, moved or removed.

    Templates are loaded as pages need them, so from then on this server could only fail.
    """
    # `perpetuum web` needs none of these when a board is listening already.
    from waitress import wasyncore
    from waitress.channel import HTTPChannel
    from waitress.server import create_server

    from perpetuum.web.app import create_app

    # A page asks for its files at once, so a short queue is normal and not worth a log line.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # Each thread reads a page in pieces of this size, and keeps that memory. Linux would choose megabytes.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB // 16)
    channels: dict[int, Any] = {}
    create_server(
        _on_one_thread(create_app(home)),
        map=channels,
        sockets=[listener],
        threads=3,
        ident="perpetuum",
        max_request_body_size=BODY_LIMIT,
        outbuf_overflow=MIB // 8,  # a larger page waits in a temporary file
    )
    # An installer replaces every file of a package, so this one stands for all.
    installed = stamp = file_stamp(__file__)
    active, stamped_at = time.time(), time.monotonic()
    while idle is None or time.time() - active < idle.total_seconds():
        wasyncore.loop(timeout=1, map=channels, count=1)
        clients = [each for each in list(channels.values()) if isinstance(each, HTTPChannel)]
        if file_stamp(__file__) != stamp:
            stamp, stamped_at = file_stamp(__file__), time.monotonic()
        upgraded = stamp != installed and time.monotonic() - stamped_at >= _SECONDS_SETTLED
        if any(client.requests for client in clients):
            active = time.time()
        elif upgraded and not any(client.total_outbufs_len for client in clients):
            return
        active = max([active, *(client.last_activity for client in clients)])


def _on_one_thread(app: WSGIApplication) -> WSGIApplication:
    """Read Stories on one thread, since each thread would keep the memory of the largest board it met."""
    worker = ThreadPoolExecutor(1)
    gc.freeze()

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if _SKIPS_THE_QUEUE.fullmatch(f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}"):
            return app(environ, start_response)
        reply = worker.submit(app, environ, start_response)
        worker.submit(gc.collect)  # A template's macros hold its Stories in a reference cycle.
        return reply.result()

    return call
