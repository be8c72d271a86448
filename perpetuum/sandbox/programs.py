"""The programs that the sandbox is made of: finding them, and the commands that install them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from perpetuum.errors import Failed
from perpetuum.sandbox import NoSandbox
from perpetuum.subprocesses import run_captured

PACKAGE, VERSION = "@anthropic-ai/sandbox-runtime", "0.0.84"  # It is young, and changes between releases.
OLDEST_NODE = (22, 12)
_LINUX = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep", "which": "which"}
_MANAGERS = {"apt-get": ("install", "-y"), "dnf": ("install", "-y"), "pacman": ("-S", "--noconfirm")}


@dataclass(frozen=True)
class Programs:
    node: Path
    runtime: Path  # the package's folder


def find_programs(path: str) -> Programs:
    """On that PATH, or in our own folder. Raises NoSandbox."""
    node, runtime = _node(path), _runtime(path)
    if not node or not runtime or _packages(path):
        raise NoSandbox(
            f"`permissions: confined` needs {', '.join(missing_programs(path))}.",
            "Run `perpetuum install-sandbox`, which says what it will install and asks first.",
        )
    return Programs(node, runtime)


def missing_programs(path: str) -> list[str]:
    node = [] if _node(path) else ["Node {}.{} or later".format(*OLDEST_NODE)]
    return [*node, *([] if _runtime(path) else [f"{PACKAGE} {VERSION}"]), *_packages(path)]


def install_commands(path: str) -> list[list[str]]:
    """What installs the missing programs. Raises NoSandbox if we know no way to."""
    commands, prefix = [], own_folder()
    if packages := _packages(path):
        commands += _system_commands(packages, path)
    if not (node := _node(path)):
        conda = next((name for name in ("micromamba", "mamba", "conda") if shutil.which(name, path=path)), "")
        if not conda:
            raise NoSandbox(
                "`permissions: confined` needs Node {}.{} or later.".format(*OLDEST_NODE),
                "Install it from nodejs.org or with a version manager, or put `micromamba` on PATH. "
                "Then run `perpetuum install-sandbox`.",
            )
        where = ("--prefix", str(prefix / "node"), "--override-channels", "--channel", "conda-forge")
        commands.append([conda, "create", "--yes", "--quiet", *where, "nodejs=22"])
        node = prefix / "node" / "bin" / "node"
    if not _runtime(path):
        npm = ("npm", "install", "--global", "--ignore-scripts", "--prefix", str(prefix))
        commands.append(["env", f"PATH={node.parent}:{os.defpath}", *npm, f"{PACKAGE}@{VERSION}"])
    return commands


def install(commands: list[list[str]]) -> None:
    """In the person's own terminal, where sudo may ask for a password."""
    for command in commands:
        if status := subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            raise Failed(f"`{shlex.join(command)}` ended with status {status}. See what it printed.")
    _version.cache_clear()


def own_folder() -> Path:
    """Not under XDG_DATA_HOME, which a timer may lack."""
    return Path.home() / ".local" / "share" / "perpetuum" / "sandbox"


def _system_commands(packages: list[str], path: str) -> list[list[str]]:
    if sys.platform == "darwin" and shutil.which("brew", path=path):
        return [["brew", "install", *packages]]
    root = [] if os.geteuid() == 0 else ["sudo"]
    for manager, words in _MANAGERS.items():
        if all(shutil.which(name, path=path) for name in (manager, *root)):
            update = [[*root, manager, "update"]] if manager == "apt-get" else []
            return [*update, [*root, manager, *words, *packages]]
    raise NoSandbox(
        f"`permissions: confined` needs {', '.join(packages)}.",
        "Have root install that with the machine's package manager, then run `perpetuum install-sandbox`.",
    )


def _packages(path: str) -> list[str]:
    needed = {"rg": "ripgrep"} if sys.platform == "darwin" else _LINUX
    return [package for program, package in needed.items() if not shutil.which(program, path=path)]


def _runtime(path: str) -> Path | None:
    linked = shutil.which("srt", path=path)
    places = [own_folder() / "lib" / "node_modules" / PACKAGE]
    for place in places + ([Path(linked).resolve().parent.parent] if linked else []):
        with suppress(OSError, ValueError, KeyError):
            about = json.loads((place / "package.json").read_bytes())
            if (about["name"], about["version"]) == (PACKAGE, VERSION):
                return place
    return None


def _node(path: str) -> Path | None:
    """Ours, the one that the runtime was installed with, or any on PATH."""
    runtime = _runtime(path)
    beside = [above / "bin" for above in runtime.parents[3:4]] if runtime else []
    folders = [own_folder() / "node" / "bin", *beside, *map(Path, path.split(os.pathsep))]
    found = (folder / "node" for folder in folders if os.access(folder / "node", os.X_OK))
    return next((node for node in found if _version(node) >= OLDEST_NODE), None)


@cache
def _version(node: Path) -> tuple[int, ...]:
    with suppress(OSError, subprocess.SubprocessError):
        said = run_captured([str(node), "--version"], timeout=30, check=True)
        return tuple(map(int, re.findall(r"\d+", said.stdout)))
    return ()
