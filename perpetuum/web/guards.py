"""Who may read the board and who may write to it, which is to run code as the user.

Browsers send a cookie to every port of localhost, so other local servers can see ours. It therefore
only reads. A write needs the token itself, which the page keeps in storage that belongs to one port.
"""

from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, request

from perpetuum.files import MIB
from perpetuum.formats.hosts import is_loopback
from perpetuum.harness.home import Home
from perpetuum.harness.stories.attachments import LARGEST_UPLOAD
from perpetuum.web.access import board_token, derived, matches, public_url, redeem_ticket
from perpetuum.web.wording import gettext

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_OPEN_TO_ALL = {"static", "lasting_static", "proof"}
# Room for the largest Story, which is 1 MiB, before and after an edit, once JSON has escaped it, and for
# files in base64.
BODY_LIMIT = 4 * MIB + LARGEST_UPLOAD * 4 // 3


def install_guards(app: Flask, home: Home) -> None:
    @app.before_request
    def guard() -> None:
        _check_host_and_origin(home)
        if request.endpoint not in _OPEN_TO_ALL:
            _check_token(home)

    @app.get("/proof/<nonce>")
    def proof(nonce: str) -> Response:
        return Response(derived(board_token(home), f"proof {nonce}"), mimetype="text/plain")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if token := g.get("new_token"):
            name, value = _cookie(token)
            year, secure = timedelta(days=365), _came_over_https(home)
            response.set_cookie(name, value, max_age=year, httponly=True, samesite="Strict", secure=secure)
        return response


def _check_host_and_origin(home: Home) -> None:
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not is_loopback(_name(host)) and not _is_public(home, host):
        abort(403, gettext("The board answers only to localhost and 127.0.0.1. Reach it through `ssh -L`."))
    # A proxy may pass the browser's Host on, or put ours in its place.
    own = f"http://{host}" if is_loopback(_name(host)) else None
    if origin not in (None, own) and origin != public_url(home):
        abort(403, gettext("This request came from another site's page, so it was refused."))


def _name(host: str) -> str:
    """Any port will do, since a tunnel may forward any."""
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_public(home: Home, host: str) -> bool:
    url = public_url(home)
    return bool(url and urlsplit(url).hostname == _name(host))


def _came_over_https(home: Home) -> bool:
    return _is_public(home, request.headers.get("Host", "")) and str(public_url(home)).startswith("https:")


def _check_token(home: Home) -> None:
    token = board_token(home)
    if matches(request.headers.get("Authorization"), f"Bearer {token}"):
        return
    if request.method in ("GET", "HEAD"):
        if matches(request.args.get("token"), token) or redeem_ticket(home, request.args.get("ticket")):
            g.new_token = token
            return
        name, value = _cookie(token)
        if matches(request.cookies.get(name), value):
            return
    abort(401, gettext("Run `perpetuum web`, and open the address that it prints to sign this browser in."))


def _cookie(token: str) -> tuple[str, str]:
    """Named after the token, so that the boards of two machines on two ports keep a cookie each."""
    return f"perpetuum-{derived(token, 'name')[:8]}", derived(token, "read")
