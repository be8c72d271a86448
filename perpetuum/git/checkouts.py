"""Making a further checkout behave as the user's does."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import same_file
from perpetuum.git.program import GitFailed, locked_folder
from perpetuum.git.repository import Repository
from perpetuum.git.submodules import follow_submodules

# What exists is not copied again, so a copy gets its name only once it is whole.
_DRAFT = ".perpetuum-copy"


def add_checkout(checkout: Repository, path: Path, branch: str, users: Repository) -> None:
    checkout.git("worktree", "add", "--quiet", "--no-checkout", path, branch)
    link_keys(checkout, checkout.at(path).git_folders()[-1])
    check_out(checkout.at(path), [users])
    bring_hooks(users, path)


def link_keys(checkout: Repository, record: Path) -> None:
    """git-crypt looks for its keys in a worktree's own git folder."""
    if (keys := checkout.git_folders()[-1] / "git-crypt").is_dir():
        (record / keys.name).unlink(missing_ok=True)
        (record / keys.name).symlink_to(os.path.relpath(keys, record))


def check_out(checkout: Repository, sources: Sequence[Repository]) -> None:
    """Write HEAD's files, with filters and submodules. The first of the `sources` is the user's checkout."""
    try:
        checkout.git("reset", "--quiet", "--hard")
    except GitFailed as error:
        if "filter" not in str(error):
            raise
        raise Refused(
            f"A git filter of {sources[0]} fails in a further checkout. Put its program on the PATH from "
            f"which you run `perpetuum install-units`, and unlock it if it has a key. {error}"
        ) from None
    follow_submodules(checkout, sources)


def bring_hooks(checkout: Repository, path: Path) -> None:
    """Tools such as husky keep their hooks in an ignored folder, and git is silent when that is missing."""
    # The last value is our own setting of no hooks.
    *_, theirs, _ = ["", *checkout.git("config", "--get-all", "core.hooksPath").split("\n")]
    folder = Path(theirs)
    if (
        folder.parts
        and not folder.is_absolute()
        and ".." not in folder.parts
        and not (path / folder).exists()
    ):
        copy_ignored(checkout, path, [str(folder)])


def ignored_matches(folder: Repository, pattern: str) -> list[Path]:
    """What a pattern of `copy` names, from that folder.

    Whatever git does not ignore is the commit's to bring.
    """
    found = [path.relative_to(folder.path) for path in sorted(folder.path.glob(pattern.rstrip("/")))]
    return [
        name
        for name in found
        if folder.query("check-ignore", "--quiet", "--", f"./{name}") is not None
        or _all_ignored(folder, name)
    ]


def copy_ignored(folder: Repository, to: Path, patterns: Sequence[str]) -> list[Path]:
    names = [name for pattern in patterns for name in ignored_matches(folder, pattern)]
    names = [name for name in dict.fromkeys(names) if not os.path.lexists(to / name)]
    draft = to / _DRAFT
    for name in sorted(names):
        if os.path.lexists(to / name):  # It has come with its folder.
            continue
        if folder.sandbox:
            folder.sandbox.require_copyable(folder / name)
        if not (to / name).resolve().is_relative_to(to.resolve()):
            raise Refused(f"{to / name} lies behind a link that leads out of the project. Remove the link.")
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            if (folder / name).is_dir():
                Path(shutil.copytree(folder / name, draft / name.name, symlinks=True)).rename(to / name)
            elif (folder / name).exists():
                Path(shutil.copy2(folder / name, draft / name.name)).rename(to / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return names


@contextmanager
def arranging(checkout: Repository) -> Iterator[None]:
    """One change at a time to a repository's worktrees. Unlike the merge lock, it is never held for long."""
    with locked_folder(checkout.git_folders()[0] / "objects"):
        yield


def registered(checkout: Repository) -> dict[Path, Path]:
    """Git's record of each further checkout, with where that should be."""
    found = {}
    for link in checkout.git_folders()[0].glob("worktrees/*/gitdir"):
        with suppress(FileNotFoundError):
            found[link.parent] = (link.parent / os.fsdecode(link.read_bytes()).rstrip("\n")).resolve().parent
    return found


def discard(checkout: Repository, path: Path) -> None:
    # Not `git worktree prune`: that also forgets the user's worktrees on a disk that we cannot see just now.
    for record, place in registered(checkout).items():
        if same_file(place, path):
            shutil.rmtree(record)
    shutil.rmtree(path, ignore_errors=True)


def _all_ignored(folder: Repository, name: Path) -> bool:
    """A folder may ignore itself, by a .gitignore inside."""
    seen = folder.git("ls-files", "--cached", "--others", "--exclude-standard", "--", f":(literal){name}")
    return (folder / name).is_dir() and not seen
