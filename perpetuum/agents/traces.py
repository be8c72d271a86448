"""What an agent leaves in its folder: hook payloads that nobody has read, and where its transcripts are."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.clients.transcripts import Reader
from perpetuum.errors import Unreadable
from perpetuum.files import read_bytes
from perpetuum.harness.runtime.counts import ByModel
from perpetuum.harness.runtime.quota import Quota
from perpetuum.stored import LIMIT, stored_or, write_stored

_TRANSCRIPTS = "transcripts.json"
_HOOK_FILE = re.compile(r"(\d{1,20})-.*\.json")  # as hook.py names it: nanoseconds first


@dataclass(frozen=True)
class Spent:
    """All that one agent has used, and its client's last word on the subscription."""

    counts: ByModel | None  # None if a transcript is in a format that we do not know
    quota: tuple[Quota, ...] = ()


def agent_folder(run_folder: Path, name: str) -> Path:
    return run_folder / "agents" / name


def scratch_folder(run_folder: Path, name: str) -> Path:
    """For an agent's notes and long texts. It goes when the agent ends."""
    return agent_folder(run_folder, name) / "scratch"


def spent_by(run_folder: Path, name: str, client: str) -> Spent:
    """For an agent whose keeper is gone. It changes no file, so a second call gives the same."""
    folder, reader = agent_folder(run_folder, name), CLIENTS[client].reader({})
    for path, own in noted_transcripts(folder).items():
        reader.follow(path, own=own)
    reader.read(read_hooks(folder, remove=False), thorough=True)
    return Spent(reader.counts, reader.quota)


def note_transcripts(folder: Path, reader: Reader) -> None:
    followed = {str(each.path): each.own for each in reader.transcripts}
    with suppress(OSError):  # the keeper has its own answer to a full disk
        write_stored(folder / _TRANSCRIPTS, followed)


def forget_transcripts(folder: Path) -> None:
    for name in (_TRANSCRIPTS, "pid"):  # The second is of a child that cc-use started.
        (folder / name).unlink(missing_ok=True)


def noted_transcripts(folder: Path) -> dict[Path, bool]:
    """Each with whether it is the agent's own, and not a subagent's."""
    return {Path(path): own for path, own in stored_or(folder / _TRANSCRIPTS, dict[str, bool], {}).items()}


def read_hooks(folder: Path, *, remove: bool) -> list[tuple[float, bytes]]:
    """Each payload with its time, oldest first. One that cannot be read is lost, and costs no other."""
    hooks = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in sorted(os.listdir(f"{folder}/hooks")):  # noqa: PTH208
            if named := _HOOK_FILE.fullmatch(name):
                path = folder / "hooks" / name
                with suppress(FileNotFoundError, Unreadable):
                    hooks.append((int(named[1]) / 1e9, read_bytes(path, limit=LIMIT)))
                if remove and not path.is_dir():
                    path.unlink(missing_ok=True)
    return hooks
