"""A delivery's `.arianna/` in a Story's worktree, and its spare copy. Agents can put a link for any name."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from perpetuum.errors import Unreadable
from perpetuum.files import MIB, read_text, unless_read_only
from perpetuum.formats.text import abridged
from perpetuum.git.branches import PREFIX
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.stories.story import Story, StoryKind
from perpetuum.secrecy.known import mask_secrets
from perpetuum.stored import decode_stored, parse_stored, stored_if_present, stored_text, write_stored

FOLDER, STATE, PROGRESS = ".arianna", "state.json", "progress.md"
DOCUMENTS = ("spec.md", "plan.md", "standards.md", "implement.md")
REPORTS = "reports.json"  # the workers', apart from the state so that the keeper need not wait for its lock
FILES = (*DOCUMENTS, PROGRESS, REPORTS, STATE)
_MOST_REPORTS = 5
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
        with suppress(OSError):
            _put_back(project.config().path, old.theirs)
        # With the worktree gone or a link in the way, the last sight stands.
        with suppress(OSError), opened_folder(old.top(project)) as folder:
            new = _refreshed(project, old, folder)
        if new != old:
            write_stored(handover_path(project), new)
        return new


def users_files(project: Project) -> dict[str, str]:
    """Return those that are there and can be read. What is missing is no edit."""
    folder, found = project.config().path / FOLDER, {}
    checkout = Repository.open(folder.parent, project)
    restore_from_spare(checkout)
    for path in (folder / name for name in FILES):
        if not (checkout.sandbox and (path.is_symlink() or folder.is_symlink())):  # Agents may make links.
            with suppress(OSError, Unreadable):
                found[path.name] = read_text(path, limit=_LARGEST)
    return found


def spec_digest(text: str) -> str:
    """Return what an approval records. It is blind to spacing and line ends, which editors change unasked."""
    return sha256(" ".join(text.split()).encode()).hexdigest()[:16]


def unapproved_stories(project: Project, stories: Iterable[Story]) -> frozenset[str]:
    """Return the open delivery Stories, if they must wait for the human to approve again."""
    ids = [each.id for each in stories if each.kind == StoryKind.DELIVERY and each.status.is_open]
    return frozenset(ids if ids and is_approval_void(project) else ())


def is_approval_void(project: Project) -> bool:
    """Say whether spec.md has changed since the plan was approved, in a delivery that is not over."""
    files = theirs = users_files(project)
    if handover := read_handover(project):
        files = {**handover.latest, **_files_in(handover.top(project))}
        seen = (handover.theirs.get("spec.md"), handover.clashing.get("spec.md"))
        if "spec.md" in theirs and theirs["spec.md"] not in seen:
            files["spec.md"] = theirs["spec.md"]
    state = state_fields(files.get(STATE))
    if not state or state.get("finished") or not isinstance(given := state.get("approvals"), dict):
        return False
    return "plan" in given and {given["plan"], given.get("spec")} != {spec_digest(files.get("spec.md", ""))}


def keep_spare(checkout: Repository) -> None:
    """Copy the files into git's own folder, where `git clean` does not reach. The keeper does a Story's."""
    if (checkout / ".git").is_file() and (checkout.current_branch() or "").startswith(PREFIX):
        return
    files, place = _files_in(checkout.path), checkout.git_folders()[-1]
    kept = _files_in(place)
    with unless_read_only(), opened_folder(place) as folder:
        for name in (name for name in files if files[name] != kept.get(name)):
            _write(folder, name, files[name])


def restore_from_spare(checkout: Repository) -> None:
    if not os.path.lexists(checkout / FOLDER / STATE) and (checkout / ".git").exists():
        with unless_read_only():
            _put_back(checkout.path, _files_in(checkout.git_folders()[-1]))


def drop_spare(checkout: Repository) -> None:
    remove_files(checkout.git_folders()[-1])


def remove_files(top: Path) -> None:
    with suppress(OSError), opened_folder(top, make=False) as folder:
        for name in reversed(FILES):
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)


def task_id(name: str) -> str:
    """Return the id in a name such as `Task 3`, in lower case."""
    return name.strip().casefold().removeprefix("task").lstrip(" -#")


def read_reports(top: Path) -> dict[str, list[str]]:
    """Return what the workers have reported, by task and oldest first."""
    path, text = top / FOLDER / REPORTS, _files_in(top, REPORTS).get(REPORTS, "{}")
    return parse_stored(path, text, dict[str, list[str]], "Delete it, to do without the workers' reports.")


def add_report(top: Path, name: str, text: str) -> None:
    task, reports, text = task_id(name), read_reports(top), abridged(text.strip(), 8000)
    if text and text not in (earlier := reports.get(task, [])):
        # The first says what was built, and later ones only what was mended.
        reports[task] = [*earlier[:1], *earlier[1:][2 - _MOST_REPORTS :], text]
        with opened_folder(top) as folder:
            _write(folder, REPORTS, stored_text(reports))


def state_fields(text: str | None) -> dict[str, Any] | None:
    """Return those of a state.json, or None if it is missing or damaged."""
    with suppress(ValueError):
        fields = decode_stored(text or "", dict[str, Any])
        if isinstance(fields.get("target"), str):
            work = fields.setdefault("work", {})
            if isinstance(work, dict) and all(isinstance(each, dict) for each in work.values()):
                return fields
    return None


@contextmanager
def opened_folder(top: Path, *, make: bool = True) -> Iterator[int]:
    """Give the descriptor of `.arianna/`, which is made if it is missing, and is never a link."""
    if make:
        with suppress(FileExistsError):
            (top / FOLDER).mkdir()
    descriptor = os.open(top / FOLDER, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _files_in(top: Path, *names: str) -> dict[str, str]:
    with suppress(OSError), opened_folder(top, make=False) as folder:
        return {name: text for name in names or FILES if (text := _read(folder, name)) is not None}
    return {}


def _put_back(top: Path, files: Mapping[str, str]) -> None:
    """If state.json is gone, write those that are missing, and that one last."""
    if STATE in files and not os.path.lexists(top / FOLDER / STATE):
        with opened_folder(top) as folder:
            for name in (name for name in FILES if name in files):
                if not os.path.lexists(top / FOLDER / name):
                    _write(folder, name, files[name])


def _refreshed(project: Project, old: Handover, folder: int) -> Handover:
    _put_back(old.top(project), old.latest)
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
        is_clean = Repository(Path(scratch)).attempt("merge-file", "--quiet", *paths)
        return paths[0].read_text(encoding="utf-8") if is_clean else None


def _read(folder: int, name: str) -> str | None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError, UnicodeDecodeError), os.fdopen(os.open(name, flags, dir_fd=folder), "rb") as file:
        facts = os.fstat(file.fileno())
        if stat.S_ISREG(facts.st_mode) and facts.st_size <= _LARGEST:
            return file.read().decode()
    return None


def _write(folder: int, name: str, text: str) -> None:
    scratch = f".{name}.{os.urandom(4).hex()}.new"
    descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
    os.replace(scratch, name, src_dir_fd=folder, dst_dir_fd=folder)
