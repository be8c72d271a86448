"""A confined project's own places: all that its agents can ever have written, and nothing of ours trusts."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.files import read_bytes
from perpetuum.harness.home import Home, Project
from perpetuum.harness.team.settings import Permissions, Team
from perpetuum.sandbox import WHOLE_PATH, NoSandbox
from perpetuum.sandbox.checkouts import repository_of
from perpetuum.stored import stored_if_present, write_stored

_LONGEST_TEMP = 40  # A socket's path has 107 bytes at most, and tests make sockets in TMPDIR.
# What `git init` and a first commit put into a repository's settings.
_PLAIN_SETTING = re.compile(
    r"\[(core|user)\]|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|name|email) *=.*|",
)


@dataclass(frozen=True)
class ProjectDirs:
    project: Project
    folder: Path
    checkout: Path  # the top of its repository, or else the folder
    git: tuple[Path, ...]  # the shared git folder, then that checkout's own
    users: Path | None = None  # the user's checkout, if these are the private repository's
    for_checks: bool = False  # with a cache and a temporary folder that agents cannot write

    @property
    def own(self) -> Path:
        """What we keep about this sandbox, out of the agents' reach."""
        return self.project.home.sandbox_folder / self.project.id

    @property
    def refused(self) -> Path:
        """The hosts that were refused since the last run began, one to a line."""
        return self.own / "refused-hosts"

    @cached_property
    def cache(self) -> Path:
        caches = (Path.home() / ".cache" / "perpetuum" / "walls").resolve()
        return caches / f"{self.project.id}-{_digest(self.project.folder)}{'-checks' * self.for_checks}"

    @cached_property
    def temp(self) -> Path:
        """One for each repository. It holds `ours`, for trial checkouts and git's scratch files."""
        above = Path(tempfile.gettempdir()).resolve()
        fits = len(str(above)) <= _LONGEST_TEMP and not above.is_relative_to(self.checkout)
        return (
            above if fits else Path("/tmp").resolve()
        ) / f"perpetuum-{os.getuid()}-{_digest(self.project.home.path, self.checkout)}"

    @cached_property
    def tmp(self) -> Path:
        """TMPDIR inside."""
        return self.temp / f"{_digest(self.project.folder)[:4]}{'c' * self.for_checks}"

    @cached_property
    def places(self) -> tuple[Path, ...]:
        caches = (replace(self, for_checks=each).cache for each in (False, True))
        return (self.checkout, *self.git, self.project.worktrees.resolve(), *caches, self.temp)

    @property
    def borrowed(self) -> tuple[Path, ...]:
        """What git reads of the keeper's repository."""
        keeper = self.project.keeper_repository.resolve()
        return (keeper / "objects", keeper / "lfs") if self.users else ()

    def holds(self, path: Path | str) -> bool:
        """By its name, or by where it leads."""
        starts = tuple(f"{place}/" for place in self.places)
        return any(f"{spell(path)}/".startswith(starts) for spell in (os.path.abspath, os.path.realpath))

    def safe_path(self, path: str) -> str:
        """A PATH for what runs outside the sandbox: an agent could put a `git` in the project's .venv/bin."""
        entries = [each for each in path.split(os.pathsep) if each.startswith("/") and not self.holds(each)]
        if self.users and not Path.home().is_relative_to(self.users):  # Their work lands there.
            entries = [
                each for each in entries if not f"{os.path.realpath(each)}/".startswith(f"{self.users}/")
            ]
        return os.pathsep.join(entries)

    def make(self) -> None:
        with suppress(FileExistsError):
            self.temp.mkdir(mode=0o700)
        facts = self.temp.lstat()
        if not stat.S_ISDIR(facts.st_mode) or facts.st_uid != os.getuid() or facts.st_mode & 0o077:
            raise NoSandbox(f"{self.temp} is not a private folder of yours.", "Remove it.")
        for folder in (self.tmp, self.temp / "ours", self.cache, self.project.worktrees, self.own):
            folder.mkdir(parents=True, exist_ok=True)


def current_dirs(project: Project) -> ProjectDirs:
    """As it is now. Nothing is written, and nothing is vouched for."""
    folder = project.config().path.resolve()
    return ProjectDirs(project, folder, *repository_of(folder))


def private_dirs(project: Project) -> ProjectDirs:
    """Return those of its private repository, which need not exist yet."""
    users, top = current_dirs(project), project.private_folder.resolve()
    return ProjectDirs(
        project, top / users.folder.relative_to(users.checkout), top, (top / ".git",), users.checkout
    )


def project_dirs(project: Project, folder: Path | None = None) -> ProjectDirs:
    """Return those in which that folder lies, or else those in which the project's new Stories work."""
    private = private_dirs(project)
    is_private = private.holds(folder) if folder else project.team().has_private_repository
    return private if is_private else users_dirs(project)


def users_dirs(project: Project) -> ProjectDirs:
    """The repository is noted before any agent starts, since a planted `.git` could name any other."""
    dirs = current_dirs(project)
    folder, git, found = dirs.folder, dirs.git, [str(each) for each in (dirs.checkout, *dirs.git)]
    record = dirs.own / "repository.json"
    noted = stored_if_present(record, dict[str, list[str]], {}).get(str(folder))
    if noted != found and folder.is_dir() and project.folder.is_dir():
        is_new = noted == [str(folder)] and git == (folder / ".git",) and _is_plain(git[0])
        if noted and git and not is_new:
            raise NoSandbox(
                f"{folder} has another repository than before, {git[0]}, and an agent may have put it there.",
                f"If it is yours, with its config and hooks, delete {record}.",
            )
        if noted and noted[1:] and Path(noted[1]).exists():  # Or its settings would no longer be frozen.
            raise NoSandbox(
                f"{noted[1]} is damaged, or no longer the repository of {folder}.",
                f"Restore it, or else delete {record}.",
            )
        write_stored(record, {str(folder): found})
    return dirs


def confined_projects(home: Home) -> Iterator[tuple[Project, Team]]:
    """Yield those that have had a sandbox, and still ask for one."""
    for folder in sorted(home.sandbox_folder.glob("*")):
        project = Project(home, folder.name)
        if team := confined_team(project):
            yield project, team


def confined_team(project: Project) -> Team | None:
    """Return its settings if it is confined. One whose team.md is broken may be."""
    if not project.config_path.exists() or project.removed_path.exists():
        return None
    try:
        team = project.team()
    except Unreadable:
        return Team(permissions=Permissions.CONFINED)
    return team if team.confined else None


def shield_path(home: Home) -> None:
    """For an unattended process: from now on it starts no program from a folder that agents write."""
    for project, _ in confined_projects(home):
        with suppress(Unreadable):
            path = os.environ.get("PATH", os.defpath)
            os.environ.setdefault(WHOLE_PATH, path)
            os.environ["PATH"] = private_dirs(project).safe_path(current_dirs(project).safe_path(path))


def _digest(*paths: Path) -> str:
    return hashlib.sha256(b"\0".join(bytes(path.resolve()) for path in paths)).hexdigest()[:8]


def _is_plain(git: Path) -> bool:
    with suppress(OSError, Unreadable):
        lines = os.fsdecode(read_bytes(git / "config")).splitlines()
        hooks = [hook for hook in git.glob("hooks/*") if hook.suffix != ".sample"]
        return not hooks and all(_PLAIN_SETTING.fullmatch(line.strip()) for line in lines)
    return False
