"""The listening socket: our own on loopback, or the one that systemd or launchd hands over."""

import errno
import os
import socket

from perpetuum.errors import Failed, Refused
from perpetuum.formats.hosts import require_loopback

_NO_SOCKET = "No service manager handed over a socket. To serve by hand, run `perpetuum web --foreground`."


def listen(host: str, port: int) -> socket.socket:
    host = require_loopback(host)
    if not 0 <= port <= 65535:
        raise Refused(f"{port} is not a port. Give a number from 1 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0).lower()
        raise Failed(
            f"The board cannot listen on port {port} of {host}: {cause}. "
            "Choose another with `perpetuum web --foreground --port N`, or service.port in activation.yaml."
        ) from None


def inherited() -> socket.socket:
    """systemd passes descriptor 3 and says so. launchd, in the manner of inetd, passes standard input."""
    descriptor = 3 if os.environ.pop("LISTEN_FDS", None) else 0
    try:
        listener = socket.socket(fileno=os.dup(descriptor))
        host, *_ = listener.getsockname()
    except (OSError, ValueError):
        raise Refused(_NO_SOCKET) from None
    require_loopback(host)
    return listener
