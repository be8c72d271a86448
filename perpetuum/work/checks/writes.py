"""Noticing which files a command writes, even if it puts back their content and their times."""

import os
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# inotify's IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO and IN_DELETE. A touch, a link or a chmod is none of them.
_WRITES = 0x2 | 0x40 | 0x80 | 0x200
_OVERFLOW = 0x4000
_EVENT = struct.Struct("iIII")


@contextmanager
def watching_writes(top: Path, names: Collection[str]) -> Iterator[set[str]]:
    """Give a set that afterwards holds those of these files, or their folders, that were written or moved."""
    written: set[str] = set()
    folders = {""}
    for name in names:
        while (name := name.rpartition("/")[0]) not in folders:
            folders.add(name)
    before = {name: _facts(f"{top}/{name}") for name in names}
    with _inotify(top, folders) as watch:
        yield written
        heard = watch and _heard(*watch)
    if heard is None:
        written.update(name for name in names if _seems_written(before[name], _facts(f"{top}/{name}")))
    else:
        written.update(name for name in heard if name in before or name in folders)


@contextmanager
def _inotify(top: Path, folders: Collection[str]) -> Iterator[tuple[int, dict[int, str]] | None]:
    """Give the queue, and the folder of each watch. None outside Linux, and beyond the user's limits."""
    import ctypes

    libc = ctypes.CDLL(None)
    queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
    if queue < 0:
        yield None
        return
    try:
        present = (folder for folder in folders if (top / folder).is_dir())
        watches = {libc.inotify_add_watch(queue, os.fsencode(top / each), _WRITES): each for each in present}
        yield None if -1 in watches else (queue, watches)
    finally:
        os.close(queue)


def _heard(queue: int, watches: dict[int, str]) -> set[str] | None:
    """Return the names in the queue, or None if it has lost some."""
    names = set()
    with suppress(BlockingIOError):
        while events := os.read(queue, 1 << 20):
            at = 0
            while at < len(events):
                watch, kind, _, size = _EVENT.unpack_from(events, at)
                if kind & _OVERFLOW:
                    return None
                at += _EVENT.size + size
                if name := os.fsdecode(events[at - size : at].rstrip(b"\0")):
                    names.add(f"{watches[watch]}/{name}".lstrip("/"))
    return names


def _facts(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _seems_written(old: os.stat_result | None, new: os.stat_result | None) -> bool:
    """Nobody can put back a file's time of change. But a new link or mode moves it too."""
    if not old or not new:
        return old != new
    if (old.st_ino, old.st_mtime_ns) != (new.st_ino, new.st_mtime_ns):
        return True
    return old.st_ctime_ns != new.st_ctime_ns and (old.st_nlink, old.st_mode) == (new.st_nlink, new.st_mode)
