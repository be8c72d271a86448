"""A delivery's `.arianna/` while it lies in a Story's worktree, where agents can put a link for any name."""

import json
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from perpetuum.errors import Unreadable
from perpetuum.files import MIB, read_text
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.secrecy.known import mask_secrets
from perpetuum.stored import stored_if_present, write_stored

FOLDER, STATE, PROGRESS = ".arianna", "state.json", "progress.md"
DOCUMENTS = ("spec.md", "plan.md", "standards.md", "implement.md")
FILES = (*DOCUMENTS, PROGRESS, STATE)
_LARGEST = 16 * MIB


@dataclass(frozen=True)
class Handover:
    """runtime/delivery.json, for as long as a Story has the delivery. Texts are by their file's name."""

    story: str
    worktree: str  # its name
    target: str  # the delivery's own, before
    theirs: Mapping[str, str]  # the user's files, as last taken in
    latest: Mapping[str, str]  # the worktree's, as last seen
    clashing: Mapping[str, str] = field(default_factory=dict)  # the user's, which could not be taken in

    def top(self, project: Project) -> Path:
        return project.worktrees.resolve() / self.worktree

    def clashes(self, project: Project) -> list[str]:
        """Return a sentence for each edit of the user's that the delivery does not have."""
        return [
            f"Your edit of {project.config().path / FOLDER / name} is not in the delivery, because agents "
            f"have changed the same lines. Make it in {self.top(project) / FOLDER / name}, and copy that "
            "file over yours."
            for name in self.clashing
        ]


def handover_path(project: Project) -> Path:
    return project.runtime / "delivery.json"


def read_handover(project: Project) -> Handover | None:
    return stored_if_present(handover_path(project), Handover, None)


def refresh_handover(project: Project) -> Handover | None:
    """Take the user's edits into the worktree's files, and note those. If they were deleted, they return."""
    if not handover_path(project).exists():
        return None
    with project.changing():
        if not (old := read_handover(project)):
            return None
        new = old
        # With the worktree gone or a link in the way, the last sight stands.
        with suppress(OSError), opened_folder(old.top(project)) as folder:
            new = _refreshed(project, old, folder)
        if new != old:
            write_stored(handover_path(project), new)
        return new


def users_files(project: Project) -> dict[str, str]:
    """Return those that are there and can be read. What is missing is no edit."""
    folder, found = project.config().path / FOLDER, {}
    sandbox = Repository.open(folder.parent, project).sandbox
    for path in (folder / name for name in FILES):
        if not sandbox or not (path.is_symlink() or folder.is_symlink()):  # Confined agents have worked here.
            with suppress(OSError, Unreadable):
                found[path.name] = read_text(path, limit=_LARGEST)
    return found


def state_fields(text: str | None) -> dict[str, Any] | None:
    """Return those of a state.json, or None if it is missing or damaged."""
    with suppress(ValueError):
        fields = json.loads(text or "")
        if isinstance(fields, dict) and isinstance(fields.get("target"), str):
            work = fields.setdefault("work", {})
            if isinstance(work, dict) and all(isinstance(each, dict) for each in work.values()):
                return fields
    return None


@contextmanager
def opened_folder(top: Path) -> Iterator[int]:
    """Give the descriptor of `.arianna/`, which is made if it is missing, and is never a link."""
    with suppress(FileExistsError):
        (top / FOLDER).mkdir()
    descriptor = os.open(top / FOLDER, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _refreshed(project: Project, old: Handover, folder: int) -> Handover:
    there = os.listdir(folder)
    for name in (name for name in FILES if STATE not in there and name in old.latest and name not in there):
        _write(folder, name, old.latest[name])
    live = {name: text for name in FILES if (text := _read(folder, name)) is not None}
    theirs, clashing = dict(old.theirs), {}
    for name, text in users_files(project).items():
        if name not in DOCUMENTS or text == theirs.get(name):
            continue
        tried = old.clashing.get(name) == text != live.get(name)
        base = theirs.get(name, "")
        if tried or (merged := _merged(live.get(name, base), base, text)) is None:
            clashing[name] = text
        else:
            _write(folder, name, merged)
            live[name], theirs[name] = merged, text
    if not state_fields(live.get(STATE)):
        live.pop(STATE, None)
    seen = {
        name: text if text == theirs.get(name) else mask_secrets(project, text)
        for name, text in live.items()
        if text != old.latest.get(name)
    }
    return replace(old, theirs=theirs, latest={**old.latest, **seen}, clashing=clashing)


def _merged(live: str, base: str, theirs: str) -> str | None:
    if live in (base, theirs):
        return theirs
    with TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("live", "base", "theirs")]
        for path, text in zip(paths, (live, base, theirs), strict=True):
            path.write_text(text, encoding="utf-8")
        try:
            Repository(Path(scratch)).git("merge-file", "--quiet", *paths)
        except GitFailed:
            return None
        return paths[0].read_text(encoding="utf-8")


def _read(folder: int, name: str) -> str | None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError, UnicodeDecodeError), os.fdopen(os.open(name, flags, dir_fd=folder), "rb") as file:
        facts = os.fstat(file.fileno())
        if stat.S_ISREG(facts.st_mode) and facts.st_size <= _LARGEST:
            return file.read().decode()
    return None


def _write(folder: int, name: str, text: str) -> None:
    scratch = f".{name}.{os.urandom(4).hex()}.new"
    with os.fdopen(
        os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb"
    ) as file:
        file.write(text.encode())
    os.replace(scratch, name, src_dir_fd=folder, dst_dir_fd=folder)
