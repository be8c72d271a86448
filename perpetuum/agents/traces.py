"""What an agent leaves in its folder: hook payloads that nobody has read, and where its transcripts are."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.clients.transcripts import Reader
from perpetuum.files import write_atomic
from perpetuum.harness.runtime.counts import ByModel
from perpetuum.harness.runtime.quota import Quota

_TRANSCRIPTS = "transcripts.json"


@dataclass(frozen=True)
class Spent:
    """All that one agent has used, and its client's last word on the subscription."""

    counts: ByModel | None  # None if a transcript is in a format that we do not know
    quota: tuple[Quota, ...] = ()


def agent_folder(run_folder: Path, name: str) -> Path:
    return run_folder / "agents" / name


def spent_by(run_folder: Path, name: str, client: str) -> Spent:
    """For an agent whose keeper is gone. It changes no file, so a second call gives the same."""
    folder, reader = agent_folder(run_folder, name), CLIENTS[client].reader({})
    with suppress(OSError, msgspec.DecodeError):
        followed = msgspec.json.decode((folder / _TRANSCRIPTS).read_bytes(), type=dict[str, bool])
        for path, own in followed.items():
            reader.follow(Path(path), own=own)
    reader.read(read_hooks(folder, remove=False), thorough=True)
    return Spent(reader.counts, reader.quota)


def note_transcripts(folder: Path, reader: Reader) -> None:
    followed = {str(each.path): each.own for each in reader.transcripts}
    with suppress(OSError):  # the keeper has its own answer to a full disk
        write_atomic(folder / _TRANSCRIPTS, msgspec.json.encode(followed).decode())


def read_hooks(folder: Path, *, remove: bool) -> list[tuple[float, bytes]]:
    """Each payload with its time, oldest first."""
    hooks = []
    with suppress(FileNotFoundError):
        for name in sorted(os.listdir(f"{folder}/hooks")):  # noqa: PTH208
            if name.endswith(".json"):
                path = folder / "hooks" / name
                hooks.append((int(name.partition("-")[0]) / 1e9, path.read_bytes()))
                if remove:
                    path.unlink()
    return hooks
