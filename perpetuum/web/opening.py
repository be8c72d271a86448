"""Getting a person to the board: a browser here, or a tunnel from where they sit."""

import getpass
import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from perpetuum.errors import Failed
from perpetuum.formats.hosts import require_loopback
from perpetuum.harness.home import Home
from perpetuum.i18n import locale_language, translate
from perpetuum.timers.board import serving_by_hand
from perpetuum.timers.jobs import Address
from perpetuum.web.access import board_token, derived, issue_ticket, matches, public_url
from perpetuum.web.server import serve
from perpetuum.web.sockets import listen


def open_board(home: Home, port: int | None = None) -> None:
    """Open the board that is listening, or else serve one until interrupted."""
    address = _address(home, port)
    if _is_our_board(home, address):
        _print_directions(home, address)
        if has_screen():
            _browse(home, address).join(5)
    else:
        serve_foreground(home, port, browse=has_screen())


def serve_foreground(home: Home, port: int | None = None, *, browse: bool = False, page: str = "/") -> None:
    """Print the URL of that page, and serve until interrupted. Port 0 is any free one."""
    wanted = _address(home, port)
    with listen(wanted.host, wanted.port) as listener:
        address = Address(wanted.host, listener.getsockname()[1])
        _print_directions(home, address, page)
        print(translate(locale_language(), "Serving until Ctrl-C."), flush=True)
        if browse:
            _browse(home, address, page)
        with serving_by_hand(home, address.port):
            serve(home, listener)
    raise Failed("perpetuum was upgraded or moved, so this board has ended. Run `perpetuum web` again.")


def _is_our_board(home: Home, address: Address) -> bool:
    """Whoever holds the port must prove that it knows the token before a browser is sent there."""
    nonce = secrets.token_hex(16)
    proof = derived(board_token(home), f"proof {nonce}")
    try:
        with closing(HTTPConnection(address.host, address.port, timeout=10)) as connection:
            connection.request("GET", f"/proof/{nonce}")
            return matches(connection.getresponse().read(len(proof)).decode("latin-1"), proof)
    except (OSError, OverflowError, HTTPException):
        return False


def has_screen() -> bool:
    if any(os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")):
        return True
    return sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ


def _print_directions(home: Home, address: Address, page: str = "/") -> None:
    language, path = locale_language(), f"{page}?token={board_token(home)}"
    print(translate(language, "The board is at {url}", url=f"http://{address}{path}"))
    if url := public_url(home):
        print(translate(language, "Through your proxy it is at {url}", url=url + path))
    elif not has_screen():
        print(translate(language, "From another computer, run this there, and open the same address:"))
        print(f"  ssh -N -L {address.port}:{address} {getpass.getuser()}@{socket.gethostname()}")


def _browse(home: Home, address: Address, page: str = "/") -> threading.Thread:
    url = f"http://{address}{page}?ticket={issue_ticket(home)}"
    # Some browsers keep their caller waiting until they close.
    thread = threading.Thread(target=webbrowser.open, args=(url,), daemon=True)
    thread.start()
    return thread


def _address(home: Home, port: int | None) -> Address:
    service = home.settings().service
    return Address(require_loopback(service.host), service.port if port is None else port)
