"""A job's output. Its script writes `log`, and moves a full one to `log.1`, in place of the last."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.files import MIB, read_tail

PART_BYTES = 4 * MIB
_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)?|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


def last_output(folder: Path, lines: int = 30, size: int = 3000) -> str:
    """As a terminal would leave it. `stderr` has the manager's own complaints."""
    limit = max(size * 8, 64 * 1024)
    data = read_tail(folder / "log", limit=limit)
    data = (
        read_tail(folder / "log.1", limit=limit - len(data)) + data + read_tail(folder / "stderr", limit=1000)
    )
    text = plain_text(data.decode(errors="replace"))
    # A progress bar draws itself anew after each carriage return.
    shown = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip().split("\n")]
    return "\n".join(shown[max(len(shown) - lines, 0) :])[-size:]


def plain_text(text: str) -> str:
    return _ESCAPES.sub("", text)


class Follower:
    """What is written from now on. Positions go by inode, which a full log keeps when it moves aside."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._positions: dict[int, int] = {}
        self.read()

    def read(self) -> bytes:
        return b"".join(self._parts())

    def _parts(self) -> Iterator[bytes]:
        before, self._positions = self._positions, {}
        for name in ("log.1", "log"):
            with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                status = os.fstat(file.fileno())
                start = before.get(status.st_ino, 0)
                file.seek(start if start <= status.st_size else 0)
                yield file.read(2 * PART_BYTES)
                self._positions[status.st_ino] = file.tell()
