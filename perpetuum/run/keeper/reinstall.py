"""Telling that perpetuum was installed anew under a live keeper, whose code then fits nothing on disk."""

import time
from pathlib import Path

import perpetuum
from perpetuum.files import file_stamp
from perpetuum.templates import SKILLS, UNITS

REINSTALLED = "perpetuum was reinstalled; the next run goes on from here"
_PACKAGE = Path(perpetuum.__file__)


def _identity() -> object:
    """Without the time of change, which moves whenever uv links the same file into another environment."""
    stamp = file_stamp(_PACKAGE)
    return stamp and stamp[:3]


_LOADED, _LOADED_AT = _identity(), time.time_ns()


def is_reinstalled() -> bool:
    """Return whether an installer has replaced the package. It costs one system call."""
    return _identity() != _LOADED


def has_changed() -> bool:
    """Return whether any of our files is new, as after a pull into a checkout that is installed in place."""
    paths = (path for folder in (_PACKAGE.parent, SKILLS, UNITS) for path in folder.rglob("*.*"))
    stamps = (file_stamp(path) for path in paths if "__pycache__" not in path.parts)
    return is_reinstalled() or any(not stamp or _LOADED_AT < stamp[2] <= time.time_ns() for stamp in stamps)
