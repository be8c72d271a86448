"""The board's command."""

from perpetuum.cli.parsing.options import arg
from perpetuum.errors import Refused
from perpetuum.harness.home import Home


@arg("--foreground", help="serve from this terminal, without a service manager")
@arg("--port", type=int, metavar="N", help="the port (default: service.port in activation.yaml, or 8765)")
@arg("--socket", help="for the units: serve on the manager's socket, and exit when idle")
def web(*, foreground: bool = False, port: int | None = None, socket: bool = False) -> None:
    """Open the board, or print how to reach it from another computer.

    Example:
      perpetuum web
      perpetuum web --foreground --port 9000
    """
    from perpetuum.web.opening import open_board, serve_foreground
    from perpetuum.web.server import serve_activated

    if socket and (foreground or port is not None):
        raise Refused("--socket takes its port from the service manager. Leave out --foreground and --port.")
    if socket:
        serve_activated(Home.current())
    elif foreground:
        serve_foreground(Home.current(), port)
    else:
        open_board(Home.current(), port)
