"""What this machine and this home must offer every run."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.environment import agent_environment
from perpetuum.client_names import SETTINGS_VARIABLES
from perpetuum.errors import Unreadable, if_readable
from perpetuum.files import MIB
from perpetuum.formats.hosts import PROXY_VARIABLES
from perpetuum.git.program import OLDEST_GIT, run_git
from perpetuum.harness.home import Home
from perpetuum.health.pending import Need, Pending, home_pending
from perpetuum.problem import Problem
from perpetuum.stored import read_stored
from perpetuum.timers.installation import read_installation
from perpetuum.timers.manager import Manager

LEAST_FREE = 500 * MIB
# A run may keep these, but a timer does not have them to begin with.
_SHELL_ONLY = (*SETTINGS_VARIABLES, "SSH_AUTH_SOCK")
_ROUTING = re.compile(
    "|".join([PROXY_VARIABLES, *SETTINGS_VARIABLES, *(each.routing for each in CLIENTS.values())])
)
_FIXES = {
    Need.UNREADABLE: "Correct that file. Until then it is neither used nor rewritten.",
    Need.COPY: "Delete it.",
    Need.SETTING: "Correct or remove that line.",
    Need.PROJECT: "Correct the project's files.",
    Need.TIMER: "Run `perpetuum install-units`.",  # a crontab's; a manager names its own faults
    Need.LOST: "Bring it back.",
    Need.DEPENDENCY: "Correct `depends_on` in that Story.",
}


def file_problems(needs: Iterable[Pending]) -> list[Problem]:
    """Those of the human's to-dos that are faults in the files."""
    return [Problem(n.title, n.fix or _FIXES[n.kind], n.project) for n in needs if n.kind in _FIXES]


def env_file(home: Home) -> dict[str, str]:
    """Empty when unreadable, which `home_problems` reports."""
    return if_readable(home.environment) or {}


def timer_environment(home: Home, manager: Manager | None) -> dict[str, str]:
    """What agents and checks get when a timer, and not this shell, starts the run."""
    inherited = {name: value for name, value in agent_environment({}).items() if name not in _SHELL_ONLY}
    return inherited | {"PATH": timer_path(manager)} | env_file(home)


def timer_path(manager: Manager | None) -> str:
    """The keeper's own PATH, which the env file does not change."""
    with suppress(OSError):  # named with the units
        installation = read_installation(manager.home) if manager else None
        if installation and installation.path:
            return installation.path
    return agent_environment({})["PATH"]


def path_problems(home: Home, keepers_path: str, programs: Iterable[str]) -> Iterator[Problem]:
    path = env_file(home).get("PATH", keepers_path)
    found = (name for name in programs if shutil.which(name, path=keepers_path))
    if lost := [name for name in found if not shutil.which(name, path=path)]:
        problem = f"The PATH in {home.env_path} replaces the timers' own, and lacks {', '.join(lost)}."
        yield Problem(problem, "Remove that line, or write every folder out: $PATH and ~ are not expanded.")


def routing_left_behind(home: Home) -> list[str]:
    """The proxy and gateway variables that this shell has, and a timer's agents would not."""
    kept = env_file(home)
    return sorted(n for n, value in os.environ.items() if value and _ROUTING.fullmatch(n) and n not in kept)


def may_sleep() -> bool:
    with suppress(OSError):
        return bool(psutil.MACOS or psutil.sensors_battery())
    return False


def program_problems(program: str, path: str) -> Iterator[Problem]:
    if not shutil.which(program, path=path):
        install = f"{'brew' if psutil.MACOS else 'sudo apt'} install {program}"
        fix = f"Install it, as with `{install}`, then run `perpetuum install-units`."
        yield Problem(f"{program} is not on the PATH that runs get.", fix)


def git_problems(path: str) -> Iterator[Problem]:
    missing = list(program_problems("git", path))
    yield from missing
    said = "" if missing else run_git(Path("/"), ["--version"], variables={"PATH": path})
    if (found := re.search(r"(\d+)\.(\d+)", said)) and (int(found[1]), int(found[2])) < OLDEST_GIT:
        problem = f"git is {found[0]}, and perpetuum needs {'.'.join(map(str, OLDEST_GIT))} or newer."
        yield Problem(problem, "Install a newer one, then run `perpetuum install-units`.")


def folder_problems(folder: Path, project: str | None = None) -> Iterator[Problem]:
    yield from _access_problems(folder, project)
    if (free := shutil.disk_usage(folder).free) < LEAST_FREE:
        problem = f"The disk of {folder} has only {free // MIB} MiB free."
        yield Problem(problem, f"Free at least {LEAST_FREE // MIB} MiB.", project)


def home_problems(home: Home) -> Iterator[Problem]:
    if not home.path.exists():
        return
    if not home.path.is_dir():
        yield Problem(f"{home.path} is a file.", "Name a folder with --home or PERPETUUM_HOME.")
        return
    yield from folder_problems(home.path)
    for path, mode in ((home.path, "700"), (home.env_path, "600")):
        if path.exists() and path.stat().st_mode & 0o077:
            problem = f"{path} is open to other users, and may hold keys."
            yield Problem(problem, f"Run `chmod {mode} {shlex.quote(str(path))}`.")
    yield from file_problems(home_pending(home))
    # A Harness that cannot be looked into is in no list of projects, and loses its timer.
    for folder in sorted(home.projects_folder.glob("[!.]*/")):
        yield from _access_problems(folder)
    if pid := _earlier_runner(home):
        problem = f"The earlier perpetuum's Runner is alive (pid {pid}), so both would start agents."
        yield Problem(problem, f"End it with that version's own `stop` command, or with `kill {pid}`.")


def _access_problems(folder: Path, project: str | None = None) -> Iterator[Problem]:
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        yield Problem(f"You cannot write to {folder}.", "Correct its owner or its mode.", project)


def _earlier_runner(home: Home) -> int | None:
    state = home.path / "runner" / "state.json"
    with suppress(OSError, Unreadable, ValueError, KeyError, TypeError, psutil.Error):
        process = psutil.Process(int(read_stored(state, dict[str, Any])["service"]["pid"]))
        # A process that started after the file was written has only inherited the number.
        if process.create_time() < state.stat().st_mtime + 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process.pid
    return None
