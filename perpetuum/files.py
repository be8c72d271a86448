"""Bounded reads, atomic writes, file locks, and telling whether two paths are one."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from perpetuum.errors import Refused, Unreadable

MIB = 1024 * 1024
Stamp = tuple[int, int, int, int]


def read_bytes(path: Path, *, limit: int = MIB) -> bytes:
    """The content of an ordinary file that is within the limit. A missing file raises as usual."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise Unreadable(path, "Is a directory.")
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable(path, "it is a pipe or a device, not a file.")
        if status.st_size > limit:
            raise Unreadable(path, f"it is larger than {limit / MIB:g} MiB. Move the bulk to another file.")
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:  # A file object costs as much again as reading a Story.
            data = os.read(descriptor, status.st_size + 1)
            while len(data) != status.st_size and (more := os.read(descriptor, MIB)):
                data += more
            return data
        finally:
            os.close(descriptor)
    except PermissionError as error:
        raise Unreadable(path, f"{error.strerror}.") from None


def read_text(path: Path, *, missing: str | None = None, limit: int = MIB) -> str:
    """The text with no byte-order mark and LF line ends. Without `missing`, an absent file raises."""
    if missing is not None and not path.exists():
        return missing
    try:
        text = read_bytes(path, limit=limit).decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Unreadable(path, f"it is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_tail(path: Path, *, limit: int = 2 * MIB) -> bytes:
    """The end of a log or a saved screen, which may start inside a line. Empty when there is no such file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - limit))
                return file.read(limit)
    return b""


def file_stamp(path: Path | str) -> Stamp | None:
    """The inode, size, and times of modification and change. None if the file cannot be reached."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of a thousand names is slow)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def same_file(one: Path, other: Path) -> bool:
    """By identity, since a disk may ignore case and Unicode form. What is missing is compared by name."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def is_within(path: Path, folder: Path) -> bool:
    """Whether `path` is the folder or lies in it, by identity."""
    real = Path(os.path.realpath(path))
    return any(same_file(above, folder) for above in (real, *real.parents))


def write_atomic(path: Path, text: str | bytes, *, mode: int | None = None) -> None:
    """Replace the file whole or not at all, keeping its mode and any symbolic link to it."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and target.exists():
        mode = target.stat().st_mode & 0o777
    scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with scratch.open("xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(text.encode() if isinstance(text, str) else text)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_if_changed(path: Path, text: str, *, mode: int | None = None) -> None:
    """Write only if it differs: a confined command that is running loses sight of a file that is replaced."""
    text = os.fsencode(text).decode(errors="replace")
    with suppress(OSError, Unreadable):
        if read_bytes(path) == text.encode():
            return
    write_atomic(path, text, mode=mode)


@contextmanager
def unless_read_only() -> Iterator[None]:
    """Give up a write that a sandbox does not allow."""
    try:
        yield
    except OSError as error:
        if error.errno not in {errno.EROFS, errno.EACCES, errno.EPERM}:
            raise


def append_line(log: Path, line: str) -> None:
    """Add to a log that moves to NAME.1 at 1 MiB. A full disk loses the line, and nothing else."""
    with suppress(OSError):
        log.parent.mkdir(exist_ok=True)
        rotate(log)
        with log.open("a", encoding="utf-8") as file:
            file.write(line + "\n")


def rotate(log: Path) -> None:
    if log.exists() and log.stat().st_size > MIB:
        log.replace(log.with_name(f"{log.name}.1"))


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[int]:
    """Hold an exclusive lock that ends with this process, or with a child that is given its descriptor.

    Without `wait`, a held one is a BlockingIOError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield file.fileno()


@contextmanager
def locked_or_refused(path: Path, refusal: str) -> Iterator[None]:
    """Hold the lock, or refuse with those words if another has it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, wait=False))
        except BlockingIOError:
            raise Refused(refusal) from None
        yield
