"""From a project's settings to its walls: the one place that says what is open."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from perpetuum.client_names import PROJECT_SETTINGS, SETTINGS_NAMES, SETTINGS_VARIABLES
from perpetuum.errors import Unreadable
from perpetuum.harness.allow import Allow
from perpetuum.harness.home import Project
from perpetuum.harness.team import Team
from perpetuum.walls import INSIDE, WHOLE_PATH, NoWalls, is_inside
from perpetuum.walls.git_files import frozen_git_files, git_settings
from perpetuum.walls.ground import Ground, ground_of, repository_of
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
_HARNESS = ("project.yaml", "goal.md", "team.md", "schedule.yaml", "stories", "history.md")
_SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")


def confine(
    project: Project, team: Team, folder: Path, command: Sequence[str], environment: Mapping[str, str]
) -> list[str]:
    """The command under the project's permissions, to be started in that folder with that environment.

    It needs no file or process of the caller's, so it may outlive a run. Raises NoWalls.
    """
    if not team.confined or is_inside():
        return list(command)
    return walls_for(ground_of(project), team.allow, folder, environment).command(command)


def walls_for(ground: Ground, allow: Allow, folder: Path, environment: Mapping[str, str]) -> Walls:
    """For work in that folder: the project's own, a worktree or a trial checkout."""
    ground.make()
    if not ground.holds(folder := folder.resolve()):
        raise NoWalls(f"{folder} lies outside the project {ground.project.id}.", "Remove the link to it.")
    top = _top(ground, folder)
    writes = ground.folder if top == ground.checkout != folder else top
    record = [each for each in repository_of(top)[1][1:] if each.parent.parent in ground.git]
    frozen = [*frozen_git_files(ground, top), *_client_settings({folder, writes}, make=True)]
    return _walls(ground, allow, environment, [writes, *ground.git, *record], frozen)


def walls_for_agent(
    ground: Ground, allow: Allow, folder: Path | None, environment: Mapping[str, str]
) -> Walls:
    """Also the Stories, history and what the human reads. Without a folder, it only reads."""
    project = ground.project
    ground.make()
    papers = [path for path in (*project.folder.glob("*.md"), project.reports_folder) if path.exists()]
    if not folder:
        return _walls(ground, allow, environment, [], []).opened(read=papers)
    if not project.history_path.exists():
        project.history_path.touch()
    walls = walls_for(ground, allow, folder, environment)
    return walls.opened(read=papers, write=[project.stories_folder, project.history_path])


def walls_for_git(ground: Ground, allow: Allow, also: Sequence[Path] = ()) -> Walls:
    """For our own git, which goes into every checkout of the project and runs its filters there."""
    ground.make()
    write = [ground.checkout, *ground.git, ground.project.worktrees, ground.temp / "ours", *also]
    environment = {**os.environ, "PATH": os.environ.get(WHOLE_PATH) or os.environ.get("PATH", os.defpath)}
    return _walls(ground, allow, environment, write, frozen_for_git(ground))


def frozen_for_git(ground: Ground) -> tuple[Path, ...]:
    settings = _client_settings({ground.folder, ground.checkout}, make=False)
    return tuple(dict.fromkeys(path.resolve() for path in (*frozen_git_files(ground, None), *settings)))


def allowed_paths(entries: Iterable[str]) -> list[Path]:
    return [Path(os.path.normpath(Path(entry).expanduser())) for entry in entries]


def client_folders(environment: Mapping[str, str]) -> list[Path]:
    """Where the clients keep their settings and logins."""
    usual = [Path.home() / name for name in PROJECT_SETTINGS.values()]
    return usual + [Path(place) for name in SETTINGS_VARIABLES.values() if (place := environment.get(name))]


def private_paths(ground: Ground, environment: Mapping[str, str]) -> list[Path]:
    """Nothing that holds one of these is opened as a whole."""
    home, user = ground.project.home, Path.home()
    found = [user, user / ".ssh", user / ".config", user / ".local" / "share", home.path, home.env_path]
    found += client_folders(environment)
    found += [Path(place) for name in _SOCKET_VARIABLES if (place := environment.get(name))]
    found += [Path(environment.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}"), Path("/run/user")]
    return [path.resolve() for path in (*found, ground.temp / "ours")]


def _walls(
    ground: Ground, allow: Allow, environment: Mapping[str, str], write: list[Path], frozen: Sequence[Path]
) -> Walls:
    inner, temp = environment.get("PATH", os.defpath), ground.tmp
    outer, private = ground.safe_path(inner), private_paths(ground, environment)
    tools = toolchain_paths(tuple(map(Path, outer.split(os.pathsep))), Path.home())
    git_variables, git_files = git_settings(ground, outer)
    # What lies in the agents' folders is open already, and where it leads is for them to say.
    may_read, may_write = (
        [path for path in allowed_paths(entries) if not ground.holds(path)]
        for entries in (allow.read, allow.write)
    )
    for path in may_write:
        if not os.path.lexists(path):  # Only what exists can be opened.
            path.mkdir(parents=True)
    closed = [*private, *_other_projects(ground)]
    public = [part for path in SYSTEM for part in _around(path, closed)]
    public += [path for path in tools if not ground.holds(path) and not _holds_any(path, closed)]
    public += [path for path in git_files if not ground.holds(path) and not _holds_any(path, closed)]
    variables = {
        INSIDE: "1",
        "PATH": _without_links(ground, inner),
        "TMPDIR": str(temp),
        "XDG_CACHE_HOME": str(ground.cache),
    }
    variables |= {name: str(ground.cache / folder) for name, folder in _CACHES.items()} | git_variables
    return Walls(
        ground,
        read=_outermost(
            [
                *public,
                ground.checkout,
                *ground.git,
                *(ground.project.folder / name for name in _HARNESS),
                *may_read,
            ]
        ),
        write=tuple(dict.fromkeys(path.resolve() for path in (*write, temp, ground.cache, *may_write))),
        frozen=tuple(dict.fromkeys(path.resolve() for path in frozen)),
        private=tuple(closed),
        log=ground.refused,
        hosts=allow.hosts,
        names=(*_PASSING, *allow.env),
        variables={
            name: value for name, value in variables.items() if name not in _CACHES or name not in allow.env
        },
        path=outer,
    )


def _without_links(ground: Ground, path: str) -> str:
    """A link such as ~/.nvm/current is out of sight, though the folder that it leads to is not."""
    entries = path.split(os.pathsep)
    return os.pathsep.join(
        os.path.realpath(each) if each.startswith("/") and not ground.holds(Path(each)) else each
        for each in entries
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


def _client_settings(folders: Iterable[Path], *, make: bool) -> list[Path]:
    """Only what exists can be frozen, and git sees no empty folder."""
    for path in (folder / name for folder in folders for name in PROJECT_SETTINGS.values()) if make else ():
        if not os.path.lexists(path):
            path.mkdir()
    return sorted(path for folder in folders for name in SETTINGS_NAMES if (path := folder / name).exists())
