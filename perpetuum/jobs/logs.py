"""A job's output. Its script writes `log`, and moves a full one to `log.1`, in place of the last."""

import os
from contextlib import suppress
from pathlib import Path

from perpetuum.files import MIB, read_tail
from perpetuum.formats.markdown import printable

PART_BYTES = 4 * MIB


def last_output(folder: Path, lines: int = 30, size: int = 3000) -> str:
    """As a terminal would leave it. `stderr` has the manager's own complaints."""
    limit = max(size * 8, 64 * 1024)
    data = read_tail(folder / "log", limit=limit)
    older = read_tail(folder / "log.1", limit=limit - len(data))
    text = printable((older + data + read_tail(folder / "stderr", limit=1000)).decode(errors="replace"))
    # A progress bar draws itself anew after each carriage return.
    shown = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip().split("\n")]
    return "\n".join(shown[max(len(shown) - lines, 0) :])[-size:]


class Follower:
    """Reads what is new in a log. Positions go by inode, which a full log keeps when it moves aside."""

    def __init__(self, log: Path, *, whole_lines: bool = False) -> None:
        self._log, self._whole_lines = log, whole_lines
        self._positions: dict[int, int] = {}

    def read(self, limit: int = 2 * PART_BYTES) -> bytes:
        """Return at most the last `limit` bytes of each of its two files."""
        new, before, self._positions = b"", self._positions, {}
        for path in (self._log.with_name(f"{self._log.name}.1"), self._log):
            with suppress(FileNotFoundError), path.open("rb") as file:
                status = os.fstat(file.fileno())
                known = before.get(status.st_ino, 0)
                start = file.seek(max(known if known <= status.st_size else 0, status.st_size - limit))
                data = file.read(limit)
                data = data[: data.rfind(b"\n") + 1] if self._whole_lines else data
                self._positions[status.st_ino] = start + len(data)
                new += data
        return new
