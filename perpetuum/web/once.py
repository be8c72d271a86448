"""Writes that are safe to repeat: one that comes again under its key gets its first reply, and is not redone.

A page sends an `Idempotency-Key`, and keeps it until a reply arrives. The replies are kept in a file, since
the server may have been restarted in between.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec
from flask import Response, abort, make_response, request
from flask.typing import ResponseReturnValue

from perpetuum.errors import Unreadable
from perpetuum.harness.home import Project
from perpetuum.i18n import N_
from perpetuum.stored import decode_stored
from perpetuum.web.wording import gettext

_KEPT = 100
_ARRIVED = N_(
    "Your earlier try did arrive: {reply} What you changed since is not saved. Send again to save it."
)
_Write = TypeVar("_Write", bound=Callable[..., ResponseReturnValue])
_in_one_change: set[object] = set()
_running_checks: set[object] = set()
_checking = threading.Lock()
_locks: dict[Path, threading.Lock] = {}


@dataclass(frozen=True)
class _Reply:
    sent: str  # a digest of what was posted
    reply: dict[str, object]


def files_only(view: _Write) -> _Write:
    """For a write that only changes the Harness. It then lands together with its record, or not at all."""
    _in_one_change.add(view)
    return view


def runs_checks(view: _Write) -> _Write:
    """Such a write takes no turn among the project's others: Stop must not wait.

    A repeat finds its work done, and says so.
    """
    _running_checks.add(view)
    return view


def once(project: Project, view: Callable[..., ResponseReturnValue], **arguments: object) -> Response:
    if view in _running_checks:
        if not _checking.acquire(blocking=False):  # The server has few threads, and pages need the others.
            abort(409, gettext("The checks of a merge or revert are still running. Try again after them."))
        try:
            return make_response(view(project, **arguments))
        finally:
            _checking.release()
    # Any other write waits for a program, which may want the project's lock. They take turns instead.
    together = view in _in_one_change
    with project.changing() if together else _locks.setdefault(project.folder, threading.Lock()):
        offered = request.headers.get("Idempotency-Key")
        if not offered:
            return make_response(view(project, **arguments))
        key, sent = _digest(f"{request.path} {offered}".encode()), _digest(request.get_data())
        if earlier := _read(project).get(key):
            if earlier.sent != sent:
                abort(409, gettext(_ARRIVED, reply=earlier.reply.get("message", "")))
            return make_response(earlier.reply)
        response = make_response(view(project, **arguments))
        if response.status_code == 200:
            with suppress(OSError), project.changing():  # A full disk must not undo the reply to Stop.
                replies = _read(project) | {key: _Reply(sent, response.get_json())}
                project.write(_path(project), msgspec.json.encode(dict([*replies.items()][-_KEPT:])).decode())
        return response


def _read(project: Project) -> dict[str, _Reply]:
    try:
        return decode_stored(project.read(_path(project), missing="{}"), dict[str, _Reply])
    except (Unreadable, ValueError):
        return {}


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:24]


def _path(project: Project) -> Path:
    return project.runtime / "board-writes.json"
