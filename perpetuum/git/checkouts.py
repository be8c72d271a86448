"""Making a further checkout behave as the user's does, and a throw-away one for the checks."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import is_within, locked, same_file
from perpetuum.git.program import GitFailed, locked_folder
from perpetuum.git.repository import Repository, ref_name
from perpetuum.git.submodules import follow_submodules
from perpetuum.sandbox import is_inside

_TRIAL = "perpetuum-trial-"
# What tools look for in every folder above their own.
_FOUND_FROM_BELOW = (
    *("package.json", "tsconfig.json", ".env", ".venv", "go.mod", "go.work", "Cargo.toml", "Gemfile"),
    *("pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg", "conftest.py", "ruff.toml", "justfile"),
)


def add_checkout(checkout: Repository, path: Path, *where: str, sources: Sequence[Repository] = ()) -> None:
    """A worktree with the user's filters at work and their submodules in it."""
    checkout.git("worktree", "add", "--quiet", "--no-checkout", path, *where)
    # git-crypt looks for its keys in the worktree's own git folder.
    if (keys := checkout.git_folders()[-1] / "git-crypt").is_dir():
        (checkout.at(path).git_folders()[-1] / keys.name).symlink_to(keys)
    try:
        checkout.at(path).git("reset", "--quiet", "--hard")
    except GitFailed as error:
        if "filter" not in str(error):
            raise
        raise Refused(
            f"A git filter of {checkout} fails in a further checkout. Put its program on the PATH from which "
            f"you run `perpetuum install-units`, and unlock it if it has a key. {error}"
        ) from None
    follow_submodules(checkout.at(path), [checkout, *sources])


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
    for name in names:
        if folder.sandbox:
            folder.sandbox.require_copyable(folder / name, to / name)
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        if (folder / name).is_dir():
            shutil.copytree(folder / name, to / name, symlinks=True, dirs_exist_ok=True)
        elif (folder / name).exists():
            shutil.copy2(folder / name, to / name)
    return names


@contextmanager
def trial(
    checkout: Repository, commit: str, label: str = "", sources: Sequence[Repository] = ()
) -> Iterator[Repository]:
    """A throw-away checkout of a commit, where no uncommitted or ignored file can make a check pass."""
    prefix = f"{_TRIAL}{ref_name(label)[:80]}-"
    with (
        tempfile.TemporaryDirectory(
            prefix=prefix, dir=_neutral_folder(checkout), ignore_cleanup_errors=True
        ) as top,
        locked(Path(top, ".in-use")),
    ):
        path = Path(top).resolve() / checkout.path.name  # Some tools name things after the folder.
        try:
            with arranging(checkout):
                _discard_abandoned(checkout)
                add_checkout(checkout, path, "--detach", commit, sources=sources)
            yield checkout.at(path)
        finally:
            with arranging(checkout):
                discard(checkout, path)


def is_trial(path: Path) -> bool:
    return path.parent.name.startswith(_TRIAL)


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


def _discard_abandoned(checkout: Repository) -> None:
    """The trials of a process that was killed."""
    for place in registered(checkout).values():
        # Inside the sandbox, the lock of a trial that was made outside cannot be seen.
        in_sight = not is_inside() or is_within(place, Path(tempfile.gettempdir()))
        if is_trial(place) and in_sight:
            with suppress(OSError), locked(place.parent / ".in-use", wait=False):
                discard(checkout, place)
                shutil.rmtree(place.parent, ignore_errors=True)


def _neutral_folder(checkout: Repository) -> Path:
    """A place for temporary files from which no tool finds packages or settings by walking up."""
    if checkout.sandbox:
        return checkout.sandbox.scratch  # Nothing above it can be seen.

    def finds(folder: Path, *names: str) -> int:
        return sum((each / name).exists() for each in (folder, *folder.parents) for name in names)

    folders = [Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    outside = (each for each in folders if not is_within(each, checkout.path) and os.access(each, os.W_OK))
    if usable := [each for each in outside if not finds(each, "node_modules")]:
        return min(usable, key=lambda each: finds(each, *_FOUND_FROM_BELOW))
    raise Refused(
        f"{folders[0]} lies in {checkout} or below a node_modules folder, which could help a check to pass. "
        "Remove that folder, or point TMPDIR elsewhere."
    )
