"""The line that `systemctl --user status` shows for a run."""

import os
import socket
from contextlib import suppress


def notify_status(line: str) -> None:
    """Does nothing outside a systemd service."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    # A line break would begin another assignment, and a Story's title is anyone's text.
    message = "STATUS=" + " ".join(line.replace("\0", " ").split())[:500]
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.setblocking(False)
        abstract = address.startswith("@")
        manager.sendto(message.encode(errors="replace"), "\0" + address[1:] if abstract else address)


def helper_environment() -> dict[str, str]:
    """systemd's own tools would report to our service's socket too, and each refusal goes to the journal."""
    return {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
