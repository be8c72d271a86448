"""Bounded reads, atomic writes and file locks."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from perpetuum.errors import Unreadable

MIB = 1024 * 1024


def read_text(path: Path, *, limit: int = MIB) -> str:
    """The file's text without a byte-order mark and with LF line ends. A missing file raises as usual."""
    try:
        if path.stat().st_size > limit:
            raise Unreadable(path, f"it is larger than {limit / MIB:g} MiB. Move the bulk to another file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unreadable(path, f"it is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise Unreadable(path, f"{error.strerror}.") from None


def write_atomic(path: Path, text: str, *, mode: int | None = None) -> None:
    """Replace the file whole or not at all, keeping its mode and any symbolic link to it."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and target.exists():
        mode = target.stat().st_mode & 0o777
    scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with scratch.open("x", encoding="utf-8", newline="") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def append_line(log: Path, line: str) -> None:
    """Add to a log that moves to NAME.1 at 1 MiB. A full disk loses the line, and nothing else."""
    with suppress(OSError):
        log.parent.mkdir(exist_ok=True)
        if log.exists() and log.stat().st_size > MIB:
            log.replace(log.with_name(f"{log.name}.1"))
        with log.open("a", encoding="utf-8") as file:
            file.write(line + "\n")


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold an exclusive lock that ends with this process. Without `wait`, a held one is a BlockingIOError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
