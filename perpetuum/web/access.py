"""The secrets that open the board: the user's token, and a ticket that stands in for it once."""

import hmac
import secrets
from contextlib import suppress

from perpetuum.errors import if_readable
from perpetuum.files import locked, read_text, write_atomic
from perpetuum.harness.home import Home


def board_token(home: Home) -> str:
    """Made on first use, so that deleting the file signs every browser out."""
    path = home.path / "board.token"
    with suppress(FileNotFoundError):
        if token := read_text(path).strip():
            return token
    home.create()
    with locked(home.path / "board.lock"):
        if not path.exists() or not read_text(path).strip():
            write_atomic(path, secrets.token_urlsafe(24) + "\n", mode=0o600)
        return read_text(path).strip()


def public_url(home: Home) -> str | None:
    """Where the user's own proxy serves the board, if anywhere."""
    settings = if_readable(home.settings)
    return settings.service.public_url if settings else None


def derived(token: str, purpose: str) -> str:
    """A value that only the token's holder can make, and that does not give the token away."""
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()


def matches(offered: str | None, secret: str) -> bool:
    return offered is not None and hmac.compare_digest(offered.encode(), secret.encode())


def issue_ticket(home: Home) -> str:
    """For a browser's command line, which every user of the machine can read."""
    ticket = secrets.token_urlsafe(24)
    write_atomic(home.path / "board.ticket", ticket, mode=0o600)
    return ticket


def redeem_ticket(home: Home, offered: str | None) -> bool:
    path = home.path / "board.ticket"
    with suppress(FileNotFoundError):
        if offered and matches(offered, read_text(path)):
            path.unlink()
            return True
    return False
