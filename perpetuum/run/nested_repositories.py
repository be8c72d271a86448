"""Repositories that a confined agent leaves inside the user's checkout, with `workspace: folder`.

The user's own `git status`, and so their shell's prompt, enters each that the index names and obeys its
settings, outside the sandbox.
"""

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import suppress

from perpetuum.errors import PerpetuumError
from perpetuum.files import read_bytes
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.harness.home import Project
from perpetuum.problem import Problem
from perpetuum.run import alarms
from perpetuum.sandbox.checkouts import repository_of
from perpetuum.sandbox.dirs import ProjectDirs, current_dirs
from perpetuum.stored import stored_if_present, write_stored

_RECORD = "nested.json"


def note_nested(dirs: ProjectDirs) -> None:
    """Record those that are there before an agent starts, unless a killed run has left its record."""
    record = dirs.own / _RECORD
    if stored_if_present(record, dict[str, str], None) is None:
        write_stored(record, dict(_nested(Repository.open(dirs.checkout, dirs.project))))


def escalate_nested(project: Project) -> None:
    """Name those that are new or changed since they were recorded, if they were."""
    with suppress(PerpetuumError, OSError):  # The record then stays, for the next run.
        dirs = current_dirs(project)
        record = dirs.own / _RECORD
        if (before := stored_if_present(record, dict[str, str], None)) is None:
            return
        checkout = Repository.open(dirs.checkout, project)
        if new := [path for path, state in _nested(checkout) if before.get(path) != state]:
            problem = (
                f"A repository inside {dirs.checkout} is new, or has new settings: {name_some(new)}. "
                "Your own git runs its filters and hooks outside the sandbox, even for `git status`."
            )
            fix = (
                "Unless you did that, read its config and hooks before you run git in the project, "
                f"or move {shlex.quote(f'{new[0]}/.git')} away."
            )
            alarms.raise_alarm(project, Problem(problem, fix))
            alarms.notify_human(project)
        record.unlink(missing_ok=True)  # A run beside this one may have been first.


def _nested(checkout: Repository) -> Iterator[tuple[str, str]]:
    """Each one's folder, with a digest of its settings and hooks."""
    listing = checkout.git("ls-files", "--stage", "-z") if repository_of(checkout.path)[1] else ""
    rows = (row.partition("\t") for row in listing.split("\0"))
    for folder in (checkout / name for facts, _, name in rows if facts.startswith("160000")):
        top, gits = repository_of(folder)
        if top == folder == folder.resolve() and gits:
            digest = hashlib.sha256()
            files = (path for git in gits for name in ("config*", "hooks/*") for path in git.glob(name))
            for file in sorted(files):
                digest.update(bytes(file))
                with suppress(PerpetuumError, OSError):
                    digest.update(read_bytes(file))
            yield str(folder), digest.hexdigest()
            yield from _nested(checkout.at(folder))
