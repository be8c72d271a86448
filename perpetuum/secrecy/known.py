"""The secrets that we know of: those of the home's two files, and of the files that a project copies."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import TypeVar

from perpetuum.errors import PerpetuumError, Unreadable
from perpetuum.files import MIB, Stamp, file_stamp, read_tail
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Home, Project
from perpetuum.sandbox import is_inside
from perpetuum.sandbox.checkouts import repository_of
from perpetuum.secrecy.masking import Secrets
from perpetuum.secrecy.values import secrets_in_file, secrets_in_value
from perpetuum.stored import stored_or, write_stored

T = TypeVar("T")

_MOST_FILES = 500  # of one entry of `copy`, which may be a data set
_SLOW_SECONDS = 0.2
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".env", ".local")
_KEYS = (".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".tfvars", ".txt", "")
_NAMED = re.compile(r"(?i)^\.|config|settings|secret|credential|local")


@dataclass(frozen=True)
class _Survey:
    """Which values the repository held when the files last changed. A later commit may be an agent's leak."""

    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    public: tuple[str, ...] = ()


_known: dict[Home | Project, tuple[dict[str, Stamp | None], Secrets]] = {}
_listed: dict[Project, tuple[float, list[Path]]] = {}  # each with the time until which it will do


def mask_secrets(project: Project, value: T) -> T:
    """Return a text, or a list or dictionary of texts, without the secrets that the project knows of."""
    return known_secrets(project).mask_all(value) if value else value


def secrets_here() -> Secrets:
    """Return those of the calling agent's project, or of the one that works in this folder, or the home's."""
    home = Home.current()
    if own := os.environ.get("PERPETUUM_PROJECT"):
        return known_secrets(Project(home, own))
    folders, projects = (Path.cwd(), *Path.cwd().parents), home.projects()
    return known_secrets(next((each for path in folders for each in projects if each.works_in(path)), home))


def known_secrets(owner: Home | Project) -> Secrets:
    """Return them as the files now stand, and with all that this process has seen there before."""
    home = owner if isinstance(owner, Home) else owner.home
    own = [home.env_path, home.path / "secrets"]
    copied = _lately_copied(owner) if isinstance(owner, Project) else []
    stamps = {str(path): file_stamp(path) for path in (*own, *copied)}
    before, secrets = _known.get(owner, (None, Secrets({})))
    if stamps == before:
        return secrets
    names = {
        value: name
        for path in (*copied, *own)
        for name, value in secrets_in_file(path, read_tail(path, limit=MIB), variables=path in own)
    }
    if isinstance(owner, Project):
        names |= _passed_in(owner)
        for value in _public(owner, stamps, names.keys() - secrets.names.keys()):
            names.pop(value, None)
    secrets = Secrets(secrets.names | names)
    _known[owner] = stamps, secrets
    return secrets


def held_by(repository: Repository, commit: str, values: Collection[str]) -> set[str]:
    """Return those of the values that a file of the commit holds. With no commit, that is none."""
    lines = [value for value in values if value.isprintable()]
    if not commit or not lines:
        return set()
    try:  # They go through standard input, which `ps` does not show.
        found = repository.git("grep", "-Fhao", "-f", "-", commit, "--", stdin="\n".join(lines) + "\n")
    except GitFailed as error:
        if error.status != 1:
            raise
        return set()
    matches = set(found.split("\n"))
    return {value for value in lines if any(value in match for match in matches)}


def _public(project: Project, stamps: dict[str, Stamp | None], values: Collection[str]) -> Collection[str]:
    survey = stored_or(_survey_path(project), _Survey, _Survey())
    if survey.stamps != stamps and values and not is_inside():
        with suppress(PerpetuumError, OSError):  # Then too much is masked, and never too little.
            checkout = Repository.of(project)
            # Not the branch that they have checked out, which may be one that nobody else is to see.
            target = project.team().target
            commit = checkout and ((target and checkout.tip(target)) or checkout.head())
            held = held_by(checkout, commit, values) if checkout and commit else ()
            survey = _Survey(stamps, tuple(sorted(held)))
            if project.runtime.is_dir():
                write_stored(_survey_path(project), survey)
    return survey.public


def _survey_path(project: Project) -> Path:
    return project.runtime / "public-values.json"


def _lately_copied(project: Project) -> list[Path]:
    """A pattern such as `**/.env` walks the whole folder, so a slow listing serves for a while."""
    start = time.monotonic()
    if project not in _listed or _listed[project][0] <= start:
        files = _copied_files(project)
        took = time.monotonic() - start
        _listed[project] = (start + 100 * took if took > _SLOW_SECONDS else 0), files
    return _listed[project][1]


def _copied_files(project: Project) -> list[Path]:
    try:
        patterns, folders = project.team().copy, [project.config().path]
    except Unreadable:
        return list(map(Path, stored_or(_survey_path(project), _Survey, _Survey()).stamps))
    if is_inside():  # The user's folder may be out of sight, and the copies are not.
        with suppress(FileNotFoundError):  # A done Story's worktree is gone.
            folders += [Path.cwd(), *Path.cwd().parents[:-1]]
    found = [file for folder in folders for file in _matching(folder, patterns)]
    found += _outdated_copies(project, patterns) if patterns and not is_inside() else ()
    return [path for path in found if (stamp := file_stamp(path)) and stamp[1] <= MIB]


def _matching(folder: Path, patterns: Collection[str]) -> Iterator[Path]:
    for pattern in patterns:
        with suppress(OSError):
            files = (file for match in folder.glob(pattern.rstrip("/")) for file in _files(match))
            yield from islice(files, _MOST_FILES)


def _outdated_copies(project: Project, patterns: Collection[str]) -> Iterator[Path]:
    """Yield the worktrees' copies of what the user has changed or removed since. They hold the old values."""
    users = project.config().path.resolve()
    for link in project.worktrees.resolve().glob("*/.git"):
        folder, made = link.parent / users.relative_to(repository_of(users)[0]), file_stamp(link)
        for copy in (copy for copy in _matching(folder, patterns) if os.path.realpath(copy) == str(copy)):
            original, own = file_stamp(users / copy.relative_to(folder)), file_stamp(copy)
            # A copy keeps its original's time, so one that is newer than the worktree is an agent's file.
            if made and own and (original[3] >= made[2] if original else own[2] < made[2]):
                yield copy


def _files(path: Path) -> Iterator[Path]:
    """Yield a file itself, or the settings and keys in a folder that is not one of packages."""
    if not path.is_dir():
        yield path
    for folder, below, names in islice(os.walk(path), _MOST_FILES):
        if Path(folder).name == "node_modules" or {"pyvenv.cfg", "CACHEDIR.TAG"} & {*names}:
            below.clear()
            continue
        files = (Path(folder, name) for name in sorted(names))
        yield from (file for file in files if file.suffix in _SETTINGS + _KEYS or _NAMED.search(file.name))


def _passed_in(project: Project) -> dict[str, str]:
    """Return the secrets that `allow.env` has let into the sandbox, where the env file is closed."""
    with suppress(Unreadable):
        patterns = project.team().allow.env if is_inside() else ()
        names = (name for name in os.environ if any(fnmatchcase(name, each) for each in patterns))
        return {value: name for name in names for _, value in secrets_in_value(name, os.environ[name])}
    return {}
