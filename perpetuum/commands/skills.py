"""Copying the shipped Agent Skills to where each client looks for them."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.templates import SKILLS

NAMES = ("perpetuum", "arianna")
# Tells our untouched copy from the user's work, and tells scripts/perpetuum where we live.
_STAMP = ".installed"
_LITTER = (_STAMP, ".DS_Store", "__pycache__")


class Result(StrEnum):
    INSTALLED = "installed"
    UPDATED = "updated"
    CURRENT = "up to date"
    EDITED = "kept: it has been edited"
    FOREIGN = "kept: it is not ours"
    REPLACED = "replaced"


@dataclass(frozen=True)
class InstalledSkill:
    path: Path
    result: Result
    backup: Path | None = None

    @property
    def was_kept(self) -> bool:
        return self.result in {Result.EDITED, Result.FOREIGN}


def install_skills(clients: Iterable[str], *, force: bool = False) -> Iterator[InstalledSkill]:
    """One at a time, so that each is told even if the next one fails."""
    for folder in dict.fromkeys(CLIENTS[client].skills_folder() for client in clients):  # Two may share one.
        for name in NAMES:
            yield _install(SKILLS / name, folder / name, force)


def _install(source: Path, target: Path, force: bool) -> InstalledSkill:
    if target.is_symlink() and (target / _STAMP).is_file():
        target = target.resolve()  # our copy, shared by both clients
    result = _compare(source, target)
    if result is Result.CURRENT:
        return InstalledSkill(target, result)
    backup = None
    if result in {Result.EDITED, Result.FOREIGN}:
        if not force:
            return InstalledSkill(target, result)
        # Outside the skills folder, or the client would load both.
        aside = tempfile.mkdtemp(prefix="replaced-skill-", dir=target.parent.parent)
        result, backup = Result.REPLACED, Path(aside) / target.name
    copy_skill(source, target, backup)
    return InstalledSkill(target, result, backup)


def _compare(source: Path, target: Path) -> Result:
    if target.is_symlink():
        return Result.CURRENT if digest_files(target) == digest_files(source) else Result.FOREIGN
    if not target.exists():
        return Result.INSTALLED
    if not (target / _STAMP).is_file():
        return Result.FOREIGN
    stamp = (target / _STAMP).read_text(encoding="utf-8", errors="replace")
    if f"digest={digest_files(target)}" not in stamp.splitlines():
        return Result.EDITED
    return Result.CURRENT if stamp == _stamp(source) else Result.UPDATED


def copy_skill(source: Path, target: Path, backup: Path | None = None) -> None:
    """Build the copy aside, so that a failure leaves no half of a skill."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".perpetuum-", dir=target.parent) as scratch:
        fresh = Path(scratch) / "new"
        for file in _files(source):
            (fresh / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, fresh / file)
        for script in fresh.glob("scripts/*"):
            script.chmod(0o755)
        (fresh / _STAMP).write_text(_stamp(source), encoding="utf-8")
        if target.is_symlink() or target.exists():
            shutil.move(target, backup or Path(scratch) / "old")
        fresh.rename(target)


def _stamp(source: Path) -> str:
    return f"digest={digest_files(source)}\npython={sys.executable}\n"


def digest_files(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in _files(folder):
        digest.update(bytes(file) + b"\0" + hashlib.sha256((folder / file).read_bytes()).digest())
    return digest.hexdigest()


def _files(folder: Path) -> list[Path]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(file for file in files if not any(part in _LITTER for part in file.parts))
