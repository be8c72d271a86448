"""Git inside the sandbox: the files that make it run programs are frozen, and it is given no login."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.client_names import SETTINGS_NAMES
from perpetuum.errors import Unreadable
from perpetuum.files import read_bytes, write_atomic, write_if_changed
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.checkouts import delivery_around
from perpetuum.sandbox.dirs import ProjectDirs

# No key is within reach to sign with, and packing would rewrite what is frozen.
_OVERRIDES = {"commit.gpgSign": "false", "tag.gpgSign": "false", "gc.auto": "0", "maintenance.auto": "false"}
_SECTIONS = (
    *("user", "author", "committer", "core", "init", "i18n", "safe", "alias"),
    *("filter", "merge", "diff", "pull", "rebase", "rerere"),
)
_FILE_KEYS = ("core.attributesfile", "core.hookspath", "init.templatedir")
_SECRET_KEY = re.compile("token|password|secret")
_REFTABLE = re.compile(r'(?im)^\s*refstorage\s*=\s*"?reftable')
_INCLUDED = re.compile(r'(?im)^\s*path\s*=\s*"?([^"\n]+)')


def frozen_git_files(dirs: ProjectDirs, checkout: Path | None) -> list[Path]:
    """For work in that checkout, or in all. Each is made if missing: only what exists can be frozen."""
    if not dirs.git:
        return []
    shared, config = dirs.git[0], _text(dirs.git[0] / "config")
    frozen = [shared / "config"]
    if not _REFTABLE.search(config):
        # Without this file an agent could write one, and so name another folder's config and hooks.
        frozen.insert(0, _made(shared / "commondir", "./\n"))
    else:
        # There git fails on the file, which an earlier release left. Only our own git may do without it.
        if _text(shared / "commondir") == "./\n":
            (shared / "commondir").unlink(missing_ok=True)
        if checkout:
            raise NoSandbox(
                f"{shared} keeps its refs in a reftable, and `confined` cannot guard such a repository.",
                "Use `workspace: merge`, or run `git refs migrate --ref-format=files` there.",
            )
    frozen += [_made(shared / name) for name in ("hooks", "info", "objects/info")]
    frozen += [(shared / Path(name.strip()).expanduser()).resolve() for name in _INCLUDED.findall(config)]
    places = {record: _place(record) for record in shared.glob("worktrees/*") if not record.is_symlink()}
    # A delivery's worktrees come and go, and only git inside the sandbox ever enters them.
    passing: tuple[Path, ...] = (dirs.checkout,) if checkout else dirs.places
    if checkout and dirs.users and dirs.project.team().parallel > 1:  # So do other Stories', then.
        passing = (*passing, dirs.project.worktrees.resolve())
    delivery = checkout and (delivery_around(checkout) or checkout)
    tasks = {place for place in places.values() if delivery and delivery_around(place) == delivery}
    records = [
        record
        for record, place in places.items()
        if place in (checkout, dirs.checkout)
        or not (place in tasks or any(map(place.is_relative_to, passing)))
    ]
    frozen += [record / name for record in records for name in ("commondir", "gitdir")]
    # Those are out of sight, so `git worktree prune` would take them for gone.
    frozen += [record for record in records if checkout and places[record] != checkout]
    if "worktreeconfig" in config.lower():
        frozen += [_made(folder / "config.worktree", "") for folder in (shared, *records)]
    frozen += [module / name for module in _modules(shared) for name in ("config", "hooks")]
    frozen += [link for top in {checkout or dirs.checkout, dirs.checkout} if (link := top / ".git").is_file()]
    modules = _INCLUDED.findall(_text(dirs.checkout / ".gitmodules"))
    frozen += [link for name in modules if (link := dirs.checkout / name.strip() / ".git").is_file()]
    return [path for path in frozen if path.exists()]


def git_settings(dirs: ProjectDirs, path: str) -> tuple[dict[str, str], list[Path]]:
    """The variables that give git the user's global settings, less any token; and the files that it needs."""
    users = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    config, ignore = dirs.own / "gitconfig", dirs.own / "gitignore"
    settings = _global_settings(dirs, path)
    named = {key: Path(value).expanduser() for key, value in settings if value.startswith(("/", "~/"))}
    # What is frozen is none of the work: `git add -A` must not take it, nor `git clean` fail on it.
    ignored = _text(named.get("core.excludesfile", users / "ignore"))
    write_if_changed(ignore, "\n".join([ignored, *SETTINGS_NAMES, ""]))
    write_if_changed(config, config_text([*settings, ("core.excludesfile", str(ignore))]))
    variables = {"GIT_CONFIG_GLOBAL": str(config), "GIT_CONFIG_COUNT": str(len(_OVERRIDES))}
    for number, (key, value) in enumerate(_OVERRIDES.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables, [
        config,
        ignore,
        users / "attributes",
        *(named[key] for key in _FILE_KEYS if key in named),
    ]


def _global_settings(dirs: ProjectDirs, path: str) -> list[tuple[str, str]]:
    said = b""
    with suppress(OSError, subprocess.SubprocessError):
        words = ["git", "-C", str(dirs.checkout), "config", "--global", "--includes", "--null", "--list"]
        outside = os.environ | {"PATH": path}
        said = subprocess.run(words, env=outside, capture_output=True, timeout=30, check=False).stdout
    entries = (entry.partition("\n") for entry in said.decode(errors="replace").split("\0"))
    return [
        (key, value if has_value else "true")
        for key, has_value, value in entries
        if key.partition(".")[0] in _SECTIONS and not _SECRET_KEY.search(key)
    ]


def config_text(settings: Iterable[tuple[str, str]]) -> str:
    return "".join(_setting(*each) for each in settings)


def _setting(key: str, value: str) -> str:
    section, *middle, name = key.split(".")
    heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
    return f"[{heading}]\n\t{name} = {_quoted(value)}\n"


def _place(record: Path) -> Path:
    return (record / _text(record / "gitdir").strip()).resolve().parent


def _modules(git: Path) -> Iterator[Path]:
    """The git folders of submodules. A submodule's name may hold slashes."""
    for folder, inner, files in os.walk(git / "modules"):
        if "HEAD" in files:
            inner[:] = [name for name in inner if name == "modules"]
            yield Path(folder)


def _made(path: Path, text: str | None = None) -> Path:
    if not os.path.lexists(path):
        path.mkdir() if text is None else write_atomic(path, text)
    return path


def _text(path: Path) -> str:
    with suppress(OSError, Unreadable):
        return os.fsdecode(read_bytes(path))
    return ""


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'
