"""Reading the account of a project's runs. It is the same file under every manager, and under none."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.files import MIB
from perpetuum.harness.home import Project


def read_log(project: Project, count: int, *, follow: bool = False) -> Iterator[str]:
    """The last lines and, with `follow`, each new one without end."""
    log = project.runtime / "run.log"
    positions: dict[int, int] = {}
    lines = _new_lines(log, positions)
    yield from lines[max(len(lines) - count, 0) :]
    while follow:
        time.sleep(0.2)
        yield from _new_lines(log, positions)


def _new_lines(log: Path, positions: dict[int, int]) -> list[str]:
    """Positions go by inode, which a full log keeps when it moves aside."""
    lines, before = [], positions.copy()
    positions.clear()
    for path in (log.with_name(f"{log.name}.1"), log):
        with suppress(FileNotFoundError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            start = before.get(status.st_ino, 0)
            file.seek(max(start if start <= status.st_size else 0, status.st_size - 2 * MIB))
            start, whole = file.tell(), b"".join(file.read().rpartition(b"\n")[:2])
            positions[status.st_ino] = start + len(whole)
            lines += whole.decode(errors="replace").splitlines()
    return lines
