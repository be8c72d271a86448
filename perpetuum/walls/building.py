"""From a project's settings to its walls: the one place that says what is open."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from perpetuum.client_names import PROJECT_SETTINGS, SETTINGS_VARIABLES
from perpetuum.errors import Unreadable
from perpetuum.harness.home import Project
from perpetuum.harness.team import Team
from perpetuum.walls import INSIDE, is_inside
from perpetuum.walls.git_files import frozen_git_files, git_settings
from perpetuum.walls.ground import Ground, ground_of, repository_of
from perpetuum.walls.parts import NoWalls
from perpetuum.walls.policy import Walls
from perpetuum.walls.toolchains import SYSTEM, toolchain_paths

_PASSING = (
    *("HOME", "USER", "LOGNAME", "SHELL", "PWD", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*", "NO_COLOR"),
    *("PERPETUUM_*", "GIT_COMMITTER_NAME", "GIT_EDITOR", "GIT_PAGER", "PAGER"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME"),
)
# Where each of these keeps its downloads, when that is not under XDG_CACHE_HOME.
_CACHES = {
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",
    "YARN_GLOBAL_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-modules",
    "GRADLE_USER_HOME": "gradle",
    "XDG_STATE_HOME": "state",
}
_SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")


def confine(
    project: Project, team: Team, folder: Path, command: Sequence[str], environment: Mapping[str, str]
) -> list[str]:
    """The command under the project's permissions, to be started in that folder with that environment.

    It needs no file or process of the caller's, so it may outlive a run. Raises NoWalls.
    """
    if not team.confined or is_inside():
        return list(command)
    return walls_for(ground_of(project), team, folder, environment).command(command)


def walls_for(ground: Ground, team: Team, folder: Path, environment: Mapping[str, str]) -> Walls:
    """For work in that folder: the project's own, a worktree or a trial checkout."""
    ground.make()
    folder = folder.resolve()
    if not ground.holds(folder):
        raise NoWalls(f"{folder} lies outside the project {ground.project.id}.", "Remove the link to it.")
    top = _top(ground, folder)
    tops = {folder, top} if top != ground.checkout else {ground.folder}
    settings = [_made(each / name) for each in tops for name in PROJECT_SETTINGS.values()]
    settings += [path for each in tops if (path := each / ".mcp.json").exists()]
    frozen = [*frozen_git_files(ground, top), *settings]
    return _walls(ground, team, environment, [ground.folder if top == ground.checkout else top], frozen)


def walls_for_git(ground: Ground, team: Team, also: Sequence[Path] = ()) -> Walls:
    """For our own git, which goes into every checkout of the project and runs its filters there."""
    ground.make()
    write = [ground.checkout, ground.project.worktrees, ground.temp / "ours", *also]
    environment = {**os.environ, "PATH": os.environ.get(WHOLE_PATH) or os.environ.get("PATH", os.defpath)}
    return _walls(ground, team, environment, write, frozen_git_files(ground, ground.checkout))


# PATH as it was, in a process that has taken the agents' folders off its own.
WHOLE_PATH = "PERPETUUM_WHOLE_PATH"


def allowed_paths(entries: Iterable[str]) -> list[Path]:
    return [Path(os.path.normpath(Path(entry).expanduser())) for entry in entries]


def private_paths(ground: Ground, environment: Mapping[str, str]) -> list[Path]:
    """Nothing that holds one of these is opened as a whole."""
    home, user = ground.project.home, Path.home()
    found = [user, user / ".ssh", user / ".config", user / ".local" / "share", home.path, home.env_path]
    found += [Path(environment.get(name) or user / PROJECT_SETTINGS[client]) for client, name in _CLIENTS]
    found += [Path(place) for name in _SOCKET_VARIABLES if (place := environment.get(name))]
    found += [Path(environment.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}"), Path("/run/user")]
    return [path.resolve() for path in (*found, ground.temp / "ours")]


_CLIENTS = tuple(SETTINGS_VARIABLES.items())


def _walls(
    ground: Ground, team: Team, environment: Mapping[str, str], write: list[Path], frozen: list[Path]
) -> Walls:
    inner, temp = environment.get("PATH", os.defpath), ground.temp / "tmp"
    outer, private = ground.safe_path(inner), private_paths(ground, environment)
    tools = toolchain_paths(tuple(map(Path, outer.split(os.pathsep))), Path.home())
    git_variables, git_files = git_settings(ground, outer)
    # What lies in the agents' folders is open already, and where it leads is for them to say.
    may_read, may_write = (
        [path for path in allowed_paths(entries) if not ground.holds(path)]
        for entries in (team.allow.read, team.allow.write)
    )
    closed = [*private, *_other_projects(ground)]
    public = [part for path in SYSTEM for part in _around(path, closed)]
    public += [path for path in tools if not ground.holds(path) and not _holds_any(path, closed)]
    public += [path for path in git_files if not ground.holds(path) and not _holds_any(path, closed)]
    variables = {INSIDE: "1", "PATH": inner, "TMPDIR": str(temp), "XDG_CACHE_HOME": str(ground.cache)}
    variables |= {name: str(ground.cache / folder) for name, folder in _CACHES.items()} | git_variables
    return Walls(
        ground,
        read=_outermost([*public, ground.checkout, *may_read]),
        write=tuple(path.resolve() for path in (*write, *ground.git, temp, ground.cache, *may_write)),
        frozen=tuple(dict.fromkeys(path.resolve() for path in frozen)),
        private=tuple(closed),
        hosts=team.allow.hosts,
        names=(*_PASSING, *team.allow.env),
        variables={
            name: value
            for name, value in variables.items()
            if name not in _CACHES or name not in team.allow.env
        },
        path=outer,
    )


def _top(ground: Ground, folder: Path) -> Path:
    """The top of the checkout that the folder is in."""
    top, git = repository_of(folder)
    return top if git[:1] == ground.git[:1] and git and ground.holds(top) else ground.checkout


def _other_projects(ground: Ground) -> Iterator[Path]:
    for project in ground.project.home.projects():
        with suppress(Unreadable):
            if not ground.holds(path := project.config().path.resolve()):
                yield path


def _holds_any(path: Path, closed: Sequence[Path]) -> bool:
    real = path.resolve()
    return any(each.is_relative_to(real) for each in closed)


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


def _made(folder: Path) -> Path:
    """Only what exists can be frozen. git sees no empty folder."""
    if not os.path.lexists(folder):
        folder.mkdir()
    return folder
