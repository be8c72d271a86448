"""Errors that reach a person as one message, which names the cause and the way out."""

from collections.abc import Callable
from os import PathLike
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class PerpetuumError(Exception):
    exit_code = 1


class Failed(PerpetuumError):
    """Tried and failed: red checks, a conflict, a failed run."""


class Refused(PerpetuumError):
    """Bad usage, or a move that the rules forbid. Nothing has changed."""

    exit_code = 2


class Unreadable(Refused):
    """A file that we cannot be sure of, and therefore never rewrite."""

    def __init__(self, path: PathLike[str], cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path = path
        self.cause = cause


def if_readable(read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
    """Return None for a file whose fault is named elsewhere, so that all else can still be shown."""
    try:
        return read(*args, **kwargs)
    except (PerpetuumError, OSError):
        return None
