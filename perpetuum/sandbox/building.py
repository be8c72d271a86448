"""From a project's settings to its sandbox: the one place that says what is open."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perpetuum.client_names import LOADED_SETTINGS, SETTINGS_NAMES, SETTINGS_VARIABLES, USER_SETTINGS
from perpetuum.errors import Unreadable
from perpetuum.files import write_if_changed
from perpetuum.harness.home import Project
from perpetuum.harness.team.allow import Allow
from perpetuum.harness.team.settings import Team
from perpetuum.sandbox import INSIDE, SLOT, WHOLE_PATH, NoSandbox, is_inside
from perpetuum.sandbox.checkouts import delivery_around, repository_of
from perpetuum.sandbox.dirs import ProjectDirs, project_dirs
from perpetuum.sandbox.git_files import frozen_git_files, git_settings
from perpetuum.sandbox.package_managers import tool_settings
from perpetuum.sandbox.policy import Policy
from perpetuum.sandbox.toolchains import SYSTEM, toolchain_paths

_PASSING = (
    *("HOME", "USER", "LOGNAME", "SHELL", "PWD", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*", "NO_COLOR"),
    *("PERPETUUM_*", "GIT_COMMITTER_NAME", "GIT_EDITOR", "GIT_PAGER", "PAGER"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME"),
)
_HARNESS = ("project.yaml", "goal.md", "team.md", "schedule.yaml", "stories", "history.md")
_SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")
# Given no template, Apple's mktemp passes over TMPDIR for a folder that the sandbox closes.
_MKTEMP = """\
#!/bin/sh
flags= prefix=tmp
while getopts :dqut: flag; do
    case $flag in
        [dqu]) flags="$flags -$flag" ;;
        t) prefix=$OPTARG ;;
        *) exec /usr/bin/mktemp "$@" ;;
    esac
done
[ "$OPTIND" -gt $# ] || exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "$TMPDIR/$prefix.XXXXXXXXXX"
"""


def confine(
    project: Project, team: Team, folder: Path, command: Sequence[str], environment: Mapping[str, str]
) -> list[str]:
    """The command under the project's permissions, to be started in that folder with that environment.

    It needs no file or process of the caller's, so it may outlive a run. Raises NoSandbox.
    """
    if not team.confined or is_inside():
        return list(command)
    return policy_for(project_dirs(project, folder), team.allow, folder, environment).command(command)


def policy_for(dirs: ProjectDirs, allow: Allow, folder: Path, environment: Mapping[str, str]) -> Policy:
    """For work in that folder: the project's own, a worktree or a trial checkout."""
    dirs.make()
    folder = folder.resolve()
    if not dirs.holds(folder):
        raise NoSandbox(f"{folder} lies outside the project {dirs.project.id}.", "Remove the link to it.")
    if (trials := dirs.temp / "ours") in folder.parents:  # A check's clone is all its own.
        checks = replace(dirs, for_checks=True)
        checks.make()
        return _policy(
            checks, allow, environment, [trials.joinpath(*folder.relative_to(trials).parts[:2])], []
        )
    top = _top(dirs, folder)
    writes = dirs.folder if top == dirs.checkout != folder else top
    record = [each for each in repository_of(top)[1][1:] if each.parent.parent in dirs.git]
    frozen = [*frozen_git_files(dirs, top), *_client_settings({folder, writes}, make=True)]
    policy = _policy(dirs, allow, environment, [writes, *dirs.git, *record], frozen)
    # A worker reads its delivery's files. Those in the project's own checkout are open already.
    around = delivery_around(top)
    return (
        policy.opened(read=[around])
        if around and around.parent == dirs.project.worktrees.resolve()
        else policy
    )


def policy_for_agent(
    dirs: ProjectDirs, allow: Allow, folder: Path | None, environment: Mapping[str, str]
) -> Policy:
    """It also reads what the human reads. Without a folder, it only reads."""
    project = dirs.project
    dirs.make()
    folders = (project.reports_folder, project.attachments_folder)
    papers = [path for path in (*project.folder.glob("*.md"), *folders) if path.exists()]
    if not folder:
        return _policy(dirs, allow, environment, [], []).opened(read=papers)
    return policy_for(dirs, allow, folder, environment).opened(read=papers)


def policy_for_git(dirs: ProjectDirs, allow: Allow, also: Sequence[Path] = ()) -> Policy:
    """For our own git, which goes into every checkout of the project and runs its filters there."""
    dirs.make()
    write = [dirs.checkout, *dirs.git, dirs.project.worktrees, dirs.temp / "ours", *also]
    environment = {**os.environ, "PATH": os.environ.get(WHOLE_PATH) or os.environ.get("PATH", os.defpath)}
    return _policy(dirs, allow, environment, write, frozen_for_git(dirs)).without_harness()


def frozen_for_git(dirs: ProjectDirs, thawed: bool = False) -> tuple[Path, ...]:
    settings = [] if thawed else _client_settings({dirs.folder, dirs.checkout}, make=False)
    return tuple(dict.fromkeys(path.resolve() for path in (*frozen_git_files(dirs, None), *settings)))


def allowed_paths(entries: Iterable[str]) -> list[Path]:
    return [Path(os.path.normpath(Path(entry).expanduser())) for entry in entries]


def client_folders(environment: Mapping[str, str]) -> list[Path]:
    """Where the clients keep their settings and logins."""
    usual = [Path.home() / name for name in USER_SETTINGS]
    return usual + [Path(place) for name in SETTINGS_VARIABLES if (place := environment.get(name))]


def private_paths(dirs: ProjectDirs, environment: Mapping[str, str]) -> list[Path]:
    """Nothing that holds one of these is opened as a whole."""
    home, user = dirs.project.home, Path.home()
    found = [user, user / ".ssh", user / ".config", user / ".local" / "share", home.path, home.env_path]
    found += client_folders(environment)
    found += [Path(place) for name in _SOCKET_VARIABLES if (place := environment.get(name))]
    found += [Path(environment.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}"), Path("/run/user")]
    return [path.resolve() for path in (*found, dirs.temp / "ours")]


def _policy(
    dirs: ProjectDirs, allow: Allow, environment: Mapping[str, str], write: list[Path], frozen: Sequence[Path]
) -> Policy:
    inner, temp = environment.get("PATH", os.defpath), dirs.tmp
    if (slot := environment.get(SLOT, "1")) != "1" and slot.isdecimal():
        temp = temp.with_name(f"{temp.name}-{slot}")
        temp.mkdir(exist_ok=True)
    outer, private = dirs.safe_path(inner), private_paths(dirs, environment)
    tools = toolchain_paths(tuple(map(Path, outer.split(os.pathsep))), Path.home())
    git_variables, git_files = git_settings(dirs, outer)
    # What lies in the agents' folders is open already, and where it leads is for them to say.
    may_read, may_write = (
        [path for path in allowed_paths(entries) if not dirs.holds(path)]
        for entries in (allow.read, allow.write)
    )
    for path in may_write:
        if not os.path.lexists(path):  # Only what exists can be opened.
            path.mkdir(parents=True)
    managers = tool_settings(dirs.own / "tools", dirs.cache, environment, may_read, allow.env)
    closed = [*private, *_other_projects(dirs)]
    public = [part for path in SYSTEM for part in _around(path, closed)]
    needed = filter(os.path.exists, (*tools, *git_files, *managers.read))
    public += [path for path in needed if not dirs.holds(path) and not _holds_any(path, closed)]
    variables = {
        INSIDE: "1",
        "PATH": _without_links(dirs, inner),
        "TMPDIR": str(temp),
        "XDG_CACHE_HOME": str(dirs.cache),
    }
    if sys.platform == "darwin":
        wrapper = dirs.own / "bin" / "mktemp"
        write_if_changed(wrapper, _MKTEMP, mode=0o700)
        variables["PATH"] = f"{wrapper.parent}{os.pathsep}{variables['PATH']}"
        public.append(wrapper.parent)
    variables |= managers.variables | git_variables
    return Policy(
        dirs,
        read=_outermost(
            [
                *public,
                dirs.checkout,
                *dirs.git,
                *dirs.borrowed,
                *(dirs.project.folder / name for name in _HARNESS),
                *may_read,
            ]
        ),
        write=tuple(dict.fromkeys(path.resolve() for path in (*write, temp, dirs.cache, *may_write))),
        frozen=tuple(dict.fromkeys(path.resolve() for path in frozen)),
        private=tuple(closed),
        log=dirs.refused,
        hosts=allow.hosts,
        names=(*_PASSING, *allow.env, *managers.names),
        variables=variables,
        ports=tuple(port for port in allow.ports if port != dirs.project.home.settings().service.port),
        gpu=allow.gpu,
        macos=allow.macos,
        path=outer,
    )


def _without_links(dirs: ProjectDirs, path: str) -> str:
    """A link such as ~/.nvm/current is out of sight, though the folder that it leads to is not."""
    entries = path.split(os.pathsep)
    return os.pathsep.join(
        os.path.realpath(each) if each.startswith("/") and not dirs.holds(Path(each)) else each
        for each in entries
    )


def _top(dirs: ProjectDirs, folder: Path) -> Path:
    """The top of the checkout that the folder is in."""
    top, git = repository_of(folder)
    return top if git[:1] == dirs.git[:1] and git and dirs.holds(top) else dirs.checkout


def _other_projects(dirs: ProjectDirs) -> Iterator[Path]:
    for project in dirs.project.home.projects():
        with suppress(Unreadable):
            path = project.config().path.resolve()
            if not dirs.holds(path):
                yield path


def _holds_any(path: Path, closed: Sequence[Path]) -> bool:
    start = f"{os.path.realpath(path).rstrip('/')}/"  # As text, since pathlib takes ten times as long.
    return any(f"{each}/".startswith(start) for each in closed)


def _around(folder: Path, closed: Sequence[Path]) -> Iterator[Path]:
    """The folder, or else as much of it as holds nothing that is closed."""
    if not _holds_any(folder, closed):
        yield folder
    elif folder.resolve() not in closed:
        with suppress(OSError):
            for inner in sorted(folder.iterdir()):
                yield from _around(inner, closed)


def _outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Those that exist and lie in no other. A link counts at both its ends."""
    found = {each for path in paths if os.path.exists(path) for each in (path, path.resolve())}  # noqa: PTH110
    return tuple(sorted(path for path in found if found.isdisjoint(path.parents)))


def _client_settings(folders: Iterable[Path], *, make: bool) -> list[Path]:
    """Only what exists can be frozen, and git sees no empty folder."""
    for path in (folder / name for folder in folders for name in LOADED_SETTINGS) if make else ():
        if not os.path.lexists(path):
            path.mkdir()
    return sorted(path for folder in folders for name in SETTINGS_NAMES if (path := folder / name).exists())
