"""Changes to several files of one Harness that land together, even across a crash.

Each new text is first staged beside its file, so a full disk stops the change before anything is touched.
Writing the journal commits it. From then on only renames remain, which anyone can finish.
"""

import errno
import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from perpetuum.errors import Unreadable
from perpetuum.files import MIB, locked, read_bytes, read_text, write_atomic

Writes = dict[Path, str | None]  # None deletes the file


class _Change(NamedTuple):
    writes: Writes
    # Editors take no lock, so each file is compared with this once more before it is replaced.
    before: dict[Path, str | None]


class _Open(threading.local):
    def __init__(self) -> None:
        self.changes: dict[Path, _Change] = {}


_open = _Open()


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    if change := _open.changes.get(folder):
        earlier = dict(change.writes)
        try:
            yield
        except BaseException:  # An inner block that fails takes back its own writes, and no others.
            change.writes.clear()
            change.writes.update(earlier)
            raise
        return
    with locked(folder / "runtime" / "harness.lock"):
        _finish(folder)
        change = _open.changes[folder] = _Change({}, {})
        try:
            yield
        finally:
            del _open.changes[folder]
        _commit(folder, change)


def pending(folder: Path) -> Mapping[Path, str | None]:
    """This thread's writes that have not landed yet. A reader calls it first, to see no half-made change."""
    if folder not in _open.changes and _journal(folder).exists():
        with changing(folder):
            pass
    return _open.changes[folder].writes if folder in _open.changes else {}


def read(folder: Path, path: Path, limit: int) -> str:
    writes = pending(folder)
    if path not in writes:
        return read_text(path, limit=limit)
    if (text := writes[path]) is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return text


def write(folder: Path, path: Path, text: str | None) -> None:
    with changing(folder):
        change = _open.changes[folder]
        if path not in change.writes:
            change.before[path] = _stored(path)
        change.writes[path] = text


def clashes(folder: Path) -> list[str]:
    """A warning for each change of ours that gave way to a hand edit."""
    return [
        f"{path.name} was edited by hand while a change of ours was unfinished, and the edit was kept. "
        f"Our version is {path}: take from it what you need, then delete it."
        for path in sorted(_unapplied(folder).glob("[!.]*"))
    ]


def _commit(folder: Path, change: _Change) -> None:
    if len(change.writes) > 1 or any(_stored(path) != change.before[path] for path in change.writes):
        _stage(folder, change)
        _finish(folder)
        return
    for path, text in change.writes.items():  # One file needs no journal.
        if text is None:
            path.unlink(missing_ok=True)
        else:
            _write(path, path, text)


def _stage(folder: Path, change: _Change) -> None:
    writes = change.writes
    entries = [
        {"file": os.path.relpath(path, folder), "before": change.before[path], "delete": text is None}
        for path, text in writes.items()
    ]
    try:
        for path, text in writes.items():
            _write(path, _staged(path), text or "")
        _write(folder, _journal(folder), json.dumps(entries))
    except (OSError, UnicodeError):
        for path in writes:
            _staged(path).unlink(missing_ok=True)
        raise


def _finish(folder: Path) -> None:
    journal = _journal(folder)
    if not journal.exists():
        return
    from perpetuum.stored import read_stored  # Only after a crash; `story list` needs no JSON reader.

    try:
        stored = read_stored(journal, list[dict[str, Any]], limit=256 * MIB)
        entries = [(folder / e["file"], e["before"], e["delete"]) for e in stored]
    except (Unreadable, KeyError, TypeError):
        raise Unreadable(journal, "this record of an unfinished change is damaged. Delete it.") from None
    for entry, (path, before, delete) in zip(stored, entries, strict=True):
        staged = _staged(path)
        if not staged.exists():
            continue  # It landed before the crash.
        is_untouched = "ours" not in entry and _stored(path) == before
        if is_untouched and delete:
            path.unlink(missing_ok=True)
        elif is_untouched:
            staged.replace(path.resolve())
        elif not delete:
            if "ours" not in entry:  # The merged text is about to be staged in its place.
                entry["ours"] = _stored(staged)
                write_atomic(journal, json.dumps(stored))
            _keep_hand_edit(folder, path, before or "", entry["ours"])
        staged.unlink(missing_ok=True)
    journal.unlink()


def _keep_hand_edit(folder: Path, path: Path, before: str, ours: str) -> None:
    """The file changed after we read it. Keep both changes; where they clash, the person's."""
    from perpetuum.formats.merge import merge_lines

    theirs, staged = _stored(path), _staged(path)
    # Deleted, or saved in another encoding: not ours to rewrite.
    is_foreign = theirs is None or "\ufffd" in theirs or "\0" in theirs
    merged, clashed = merge_lines(before, theirs or "", ours)
    if clashed or is_foreign:
        write_atomic(_unapplied(folder) / path.name, ours)
    if not is_foreign:
        # A second merge could double our lines, so one rename lands this one and marks it as landed.
        write_atomic(staged, merged, mode=path.stat().st_mode & 0o777)
        staged.replace(path.resolve())


def _write(subject: Path, path: Path, text: str) -> None:
    """Write with the mode of `subject`, and name it in an error: a failed write() names no file."""
    try:
        write_atomic(path, text, mode=subject.stat().st_mode & 0o777 if subject.is_file() else None)
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}. Nothing was changed", str(subject)) from None


def _stored(path: Path) -> str | None:
    if not path.exists():
        return None
    text = read_bytes(path, limit=256 * MIB).decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _staged(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.staged")


def _unapplied(folder: Path) -> Path:
    return folder / "runtime" / "unapplied"


def _journal(folder: Path) -> Path:
    return folder / "runtime" / "journal.json"
