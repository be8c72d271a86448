"""Writing a Story's log, and keeping all of a project's logs within their bounds."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import msgspec

from perpetuum.files import MIB
from perpetuum.formats.markdown import printable
from perpetuum.formats.text import abridged
from perpetuum.harness.home import Project
from perpetuum.harness.logs.entries import AGENT_FILE, Kind, LogEntry, LoggedAgent, logs_folder, parts_of
from perpetuum.stored import write_stored

# In characters. A longer text keeps its start and its end.
LONGEST_PROMPT, LONGEST_TEXT = 40_000, 8000
# Of one agent we keep the first part, which says what it was to do, and the newest three.
PART_BYTES, NEWEST_PARTS = MIB // 2, 3
KEPT_BYTES, KEPT_DAYS = 100 * MIB, 90  # for a project


class LogWriter:
    """Appends one agent's entries. A full disk loses an entry, and nothing else."""

    def __init__(
        self, project: Project, story: str, agent: LoggedAgent, workplace: Path | None = None
    ) -> None:
        """An edit in the `workplace` is logged by its path from there."""
        name = f"{agent.started_at.astimezone(UTC):%Y%m%d-%H%M%S-%f}-{agent.name}"
        self.folder, self._agent = logs_folder(project) / story / name, agent
        self._prefix = f"{workplace}/" if workplace else ""
        self._part = self._size = 0

    def add(self, entry: LogEntry, mask: Callable[[str], str]) -> None:
        def kept(text: str, size: int) -> str:
            # Masked first: a secret that was cut in two would be harder to find.
            return abridged(mask(printable(text.encode(errors="replace").decode())).rstrip(), size)

        text = entry.text.removeprefix(self._prefix) if entry.kind is Kind.EDIT else entry.text
        text = kept(text, LONGEST_PROMPT if entry.kind is Kind.TOLD else LONGEST_TEXT)
        output = entry.output and kept(entry.output, LONGEST_TEXT)
        with suppress(OSError):
            self._append(msgspec.json.encode(replace(entry, text=text, output=output)))

    def _append(self, line: bytes) -> None:
        if not (self.folder / AGENT_FILE).exists():
            write_stored(self.folder / AGENT_FILE, self._agent)
        if self._size >= PART_BYTES:
            self._part, self._size = self._part + 1, 0
            for old in parts_of(self.folder)[1 : 1 - NEWEST_PARTS]:
                old.unlink()
        with (self.folder / f"{self._part:06}.jsonl").open("ab") as file:
            # After a write that failed half-way, the next entry still gets a line of its own.
            file.write(b"\n" * (file.tell() != self._size) + line + b"\n")
            file.flush()
            self._size = file.tell()


def prune_logs(project: Project) -> None:
    """Remove the agents' logs that are too old, and the oldest of the rest while all are too large."""
    oldest, room = time.time() - KEPT_DAYS * 86_400, KEPT_BYTES
    launches = [(*_age_and_size(folder), folder) for folder in logs_folder(project).glob("*/*/")]
    for written, size, folder in sorted(launches, reverse=True):
        room -= size
        if written < oldest or room < 0:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                folder.parent.rmdir()


def _age_and_size(folder: Path) -> tuple[float, int]:
    """When the folder's files were last written, and their bytes."""
    with suppress(OSError), os.scandir(folder) as entries:
        files = [entry.stat(follow_symlinks=False) for entry in entries]
        return max((file.st_mtime for file in files), default=time.time()), sum(f.st_size for f in files)
    return time.time(), 0
