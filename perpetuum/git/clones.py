"""Repositories of ours that borrow another's objects, and behave as the user's does without touching it."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from perpetuum.files import write_if_changed
from perpetuum.formats.urls import without_login
from perpetuum.git.repository import Repository
from perpetuum.sandbox.git_files import config_text

Settings = list[tuple[str, str]]

# These describe one repository's own layout, or our own records.
_NOT_CARRIED = re.compile(
    r"core\.(bare|worktree|repositoryformatversion|logallrefupdates)$|lfs\.storage$|.*\.(promisor|partialclonefilter)$"
    r"|(extensions|include|includeif|branch|perpetuum|gc|maintenance)\."
)
# No remote and no login: with those, a push from an agent's repository could delete the user's branches.
_FOR_WORK = re.compile(
    r"(?!.*(token|password|secret|sshcommand))"
    r"(user|author|committer|core|i18n|alias|filter|merge|diff|pull|rebase|rerere|submodule|commit|tag|gpg|index)\."
)
_INCLUDED = "info/users-config"
# A delivery's and cc-use's. The list is frozen inside the sandbox, and is written anew at each update.
_OUR_FOLDERS = "\n/.arianna/\n/.perpetuum-worktrees/\n.cc-use/\n"


def users_settings(users: Repository) -> Settings:
    """Return the settings that hold in the user's repository and not everywhere, `includeIf` among them."""
    listed = _scoped_settings(users)
    here = [setting for _, setting in listed]
    if any(key.startswith("includeif.") for key, _ in here):  # Else the shared ones are the same everywhere.
        listed = _scoped_settings(Repository(Path(os.sep)))
    everywhere = [setting for scope, setting in listed if scope not in ("local", "worktree")]
    # The last is our own setting of no hooks.
    hooks = [value for key, value in here if key == "core.hookspath"][-2:-1]
    for setting in everywhere:
        with suppress(ValueError):
            here.remove(setting)
    settings = [each for each in here if not _NOT_CARRIED.match(each[0]) and each[0] != "core.hookspath"]
    return [*settings, *(("core.hookspath", path) for path in hooks)]


def _scoped_settings(repository: Repository) -> list[tuple[str, tuple[str, str]]]:
    fields = repository.git("config", "--includes", "--show-scope", "--null", "--list").split("\0")[:-1]
    entries = zip(fields[::2], (entry.partition("\n") for entry in fields[1::2]), strict=True)
    return [(scope, (key, value if has_value else "true")) for scope, (key, has_value, value) in entries]


def create_empty(git_folder: Path, like: Repository, *, bare: bool) -> Repository:
    """Return a new repository without hooks, whose settings begin with those that `write_settings` gives."""
    folder = git_folder if bare else git_folder.parent
    folder.mkdir(parents=True, exist_ok=True)
    options = ("--quiet", "--template=", f"--object-format={like.git('rev-parse', '--show-object-format')}")
    repository = Repository(folder)
    repository.git("init", *options, *["--bare"] * bare, variables={"GIT_DEFAULT_REF_FORMAT": "files"})
    own = (git_folder / "config").read_text()
    ours = [("core.logAllRefUpdates", "true"), ("gc.pruneExpire", "never")]
    (git_folder / "config").write_text(config_text([("include.path", _INCLUDED)]) + own + config_text(ours))
    (git_folder / "info").mkdir(exist_ok=True)
    return repository


def create_clone(path: Path, source: Repository, *, leave_out: str = "\0") -> None:
    """Make a repository with the source's refs and no files yet. It reads the source's objects, in place."""
    git_folder, theirs = path / ".git", source.git_folders()[0]
    create_empty(git_folder, source, bare=False)
    borrow_objects(git_folder, source)
    copy_file(theirs / "shallow", git_folder / "shallow")
    refs = (
        f"{id} {name}\n" for name, id in list_refs(source).items() if not f"{name}/".startswith(leave_out)
    )
    (git_folder / "packed-refs").write_bytes(os.fsencode("".join(refs)))


def borrow_objects(git_folder: Path, source: Repository) -> None:
    """The path is absolute, since Git LFS follows no other."""
    write_if_changed(git_folder / "objects/info/alternates", f"{source.git_folders()[0] / 'objects'}\n")


def list_refs(repository: Repository, *more: str) -> dict[str, str]:
    patterns = ("refs/heads", "refs/tags", "refs/remotes", *more)
    lines = repository.git("for-each-ref", "--format=%(objectname) %(refname)", *patterns).splitlines()
    return {name: id for id, _, name in (line.partition(" ") for line in lines)}


def write_settings(git_folder: Path, settings: Iterable[tuple[str, str]]) -> None:
    write_if_changed(git_folder / _INCLUDED, config_text(settings))


def carry_over(users: Repository, settings: Settings, git_folder: Path) -> Path | None:
    """Give a clone copies of what makes files and commits come out as in the user's repository.

    Returns the folder of their hooks, unless that lies among the project's files.
    """
    shared, own = users.git_folders()[0], users.git_folders()[-1]
    carried = [(key, without_login(value)) for key, value in settings]
    carried = [each for each in carried if _FOR_WORK.match(each[0])]
    hooks = Path(dict(settings).get("core.hookspath") or shared / "hooks").expanduser()
    if outside := hooks.is_absolute() or ".." in hooks.parts:  # `git lfs install` would write through it.
        carried.append(("core.hookspath", str(git_folder / "hooks")))
    write_settings(git_folder, carried)
    excluded = (shared / "info/exclude").read_bytes() if (shared / "info/exclude").is_file() else b""
    write_if_changed(git_folder / "info/exclude", os.fsdecode(excluded) + _OUR_FOLDERS)
    copy_file(shared / "info/attributes", git_folder / "info/attributes")
    copy_file(own / "info/sparse-checkout", git_folder / "info/sparse-checkout")
    copy_folder(own / "git-crypt", git_folder / "git-crypt")
    return users / hooks if outside else None


def copy_file(source: Path, copy: Path) -> None:
    """Make the copy be as the source is, or be gone with it. No link is written through."""
    content = source.read_bytes() if source.is_file() else None
    if copy.is_symlink() or content != (copy.read_bytes() if copy.is_file() else None):
        copy.unlink(missing_ok=True)
        if content is not None:
            copy.write_bytes(content)


def copy_folder(source: Path, copy: Path) -> None:
    """As `copy_file`. The folder itself stays, since a sandbox may have it mounted."""
    if not copy.is_symlink() and copy.is_dir() and _is_current(copy, source):
        return  # Another run's git may be reading it.
    for path in [copy] if copy.is_symlink() or copy.is_file() else copy.glob("*"):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    if source.is_dir():
        skipped = shutil.ignore_patterns("*.sample")
        shutil.copytree(source, copy, ignore=skipped, ignore_dangling_symlinks=True, dirs_exist_ok=True)


def _is_current(copy: Path, source: Path) -> bool:
    """Return whether it has just the source's files, with their modes, and no link."""
    ours = {path.relative_to(copy) for path in copy.rglob("*")}
    if ours != {path.relative_to(source) for path in source.rglob("*") if path.suffix != ".sample"}:
        return False
    return all(
        (source / name).exists()
        and (copy / name).lstat().st_mode == (source / name).stat().st_mode
        and ((copy / name).is_dir() or (copy / name).read_bytes() == (source / name).read_bytes())
        for name in ours
    )


def link_objects(source: Path, store: Path) -> None:
    """Add the files of an object store that another lacks. They never change, so one disk shares them."""
    for folder, below, names in os.walk(source):
        below[:] = [name for name in below if name != "info" and not name.startswith(("tmp", "incoming"))]
        # A pack counts once its index is there.
        for name in sorted(names, key=lambda name: name.endswith(".idx")):
            path = Path(folder, name)
            copy = store / path.relative_to(source)
            if (
                not name.startswith(("tmp", ".", "multi-pack"))
                and not path.is_symlink()
                and not copy.exists()
            ):
                copy.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):  # The user's git is packing.
                    _link_or_copy(path, copy)


def _link_or_copy(path: Path, copy: Path) -> None:
    try:
        os.link(path, copy)
    except OSError:
        Path(shutil.copyfile(path, copy.with_name(f"tmp_{copy.name}"))).rename(copy)
