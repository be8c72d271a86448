"""What one confined process may reach, and the same as a policy of the sandbox runtime."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from perpetuum.files import write_if_changed
from perpetuum.harness.team.allow import allow_line
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.dirs import ProjectDirs
from perpetuum.sandbox.package_managers import STARTUP
from perpetuum.sandbox.programs import find_programs

SCRIPT = "PERPETUUM_SCRIPT"
_ENTER = Path(__file__).with_name("enter.mjs")
_BWRAP_WRAPPER = Path(__file__).with_name("bwrap_wrapper.py")
GPU_DEVICES = ("/dev/nvidia*", "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg")  # NVIDIA, AMD, Intel, WSL
_CLOSED_ON_MACOS = ("/Users", "/Volumes", "/private/tmp", "/private/var/tmp", "/private/var/folders")
_MACOS_SWITCHES = {"trustd": "enableWeakerNetworkIsolation", "pty": "allowPty"}
# A process's own loopback is reached directly. The runtime would add private networks, which have no route.
_DIRECT = dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1")


@dataclass(frozen=True)
class Policy:
    dirs: ProjectDirs
    read: tuple[Path, ...]
    write: tuple[Path, ...]
    frozen: tuple[Path, ...]  # read-only, though they lie in what is written
    private: tuple[Path, ...]  # what must stay closed, wherever it lies
    hosts: tuple[str, ...]
    names: tuple[str, ...]  # of the variables that pass; `*` ends a prefix
    variables: Mapping[str, str]  # set inside
    path: str  # PATH outside
    log: Path | None = None  # gets a line for each host that was asked for, and is not listed
    learning: bool = False  # such a host is let through: for set-up, before any agent has written code
    ports: tuple[int, ...] = ()  # of this machine's loopback, which appear on the sandbox's own
    gpu: bool = False
    macos: tuple[str, ...] = ()

    def opened(self, *, read: Iterable[Path] = (), write: Iterable[Path] = ()) -> "Policy":
        more_read, more_write = ([path.resolve() for path in paths] for paths in (read, write))
        reading = tuple(dict.fromkeys((*self.read, *more_read)))
        return replace(self, read=reading, write=(*self.write, *more_write))

    def without_harness(self) -> "Policy":
        """For git, which needs none of it. Each mount slows every call."""
        return replace(
            self, read=tuple(path for path in self.read if path.parent != self.dirs.project.folder)
        )

    def can_read(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, (*self.read, *self.write)))

    def passes(self, name: str) -> bool:
        return re.fullmatch(self._names, name) is not None

    def command(self, words: Sequence[str] = ()) -> list[str]:
        """What runs those words inside, from whichever folder and environment it is started in."""
        programs = find_programs(self.path)
        line = allow_line(hosts=["HOST"])
        plan = {
            "runtime": str(programs.runtime),
            "programs": self._runtime_programs(),
            "startup": str(STARTUP),
            "policy": self.runtime_config(sys.platform),
            "temp": str(self.dirs.temp),
            "compiled": str(self.dirs.own / "compiled"),
            "path": self.path,
            "keep": f"^(?:{self._names})$",
            "set": {**_DIRECT, **self.variables},
            "log": self.log and str(self.log),
            "learning": self.learning,
            "refusal": f"perpetuum: HOST is closed to this project. In team.md, `{line}` opens it.",
        }
        return [str(programs.node), str(_ENTER), json.dumps(plan), *words]

    def offline(self) -> str:
        """A shell command that runs $PERPETUUM_SCRIPT inside, with no network. It starts in milliseconds."""
        runtime = find_programs(self.path).runtime  # That command starts a helper of the runtime's inside.
        return _render(tuple((self if self.can_read(runtime) else self.opened(read=[runtime])).command()))

    def bwrap_wrapper(self) -> Path | None:
        """Return the program that stands in for bubblewrap, if there are ports or devices to open."""
        if not (self.ports or self.gpu) or not (bwrap := shutil.which("bwrap", path=self.path)):
            return None
        plan = json.dumps({"bwrap": bwrap, "devices": GPU_DEVICES * self.gpu, "ports": self.ports})
        words = shlex.join([sys.executable, "-I", "-S", str(_BWRAP_WRAPPER), "outside", plan])
        # Named by its text, so that a change of `allow` leaves a running agent's as it is.
        path = self.dirs.own / f"bwrap-{hashlib.sha256(words.encode()).hexdigest()[:8]}" / "bwrap"
        write_if_changed(path, f'#!/bin/sh\nexec {words} "$@"\n', mode=0o700)
        return path

    def _runtime_programs(self) -> dict[str, str]:
        found = {
            "bwrapPath": self.bwrap_wrapper() or shutil.which("bwrap", path=self.path),
            "socatPath": shutil.which("socat", path=self.path),
        }
        return {key: str(path) for key, path in found.items() if path}

    def runtime_config(self, platform: str) -> dict[str, object]:
        def entries(paths: Iterable[Path]) -> list[object]:
            return [{"path": str(path), "literal": True} for path in dict.fromkeys(paths)]

        network: dict[str, object] = {"allowedDomains": self.hosts, "deniedDomains": []}
        if platform == "darwin":
            closed = [*map(Path, _CLOSED_ON_MACOS), *self.private]
            network |= {"allowLocalBinding": True, "allowUnixSockets": [self.variables["TMPDIR"]]}
        else:
            # Others' sockets are out of sight, and a ban on all would break the project's own tests.
            closed = [Path("/")]
            # The runtime mounts what is read over what is written, unless that is closed and opened anew.
            closed += [path for path in self.write if any(above in self.read for above in path.parents)]
            network |= {"allowAllUnixSockets": True}
        files = {
            "denyRead": entries(closed),
            "allowRead": entries((*self.read, *self.write)),
            "allowWrite": entries(self.write),
            # The runtime opens this folder unasked, and the user's own sessions of Claude Code use it.
            "denyWrite": entries((*self.frozen, *filter(Path.exists, [Path("/tmp/claude")]))),
        }
        opened = {_MACOS_SWITCHES[name]: True for name in self.macos if platform == "darwin"}
        return {"filesystem": files, "network": network, **opened}

    @property
    def _names(self) -> str:
        return "|".join(name.replace("*", ".*") for name in self.names)


@lru_cache(maxsize=16)
def _render(command: tuple[str, ...]) -> str:
    return run_enter(command).strip()


def run_enter(command: Sequence[str], folder: Path = Path("/")) -> str:
    """What a command of `Policy.command` prints. Raises NoSandbox if it fails."""
    try:
        bare = {name: os.environ[name] for name in ("HOME",) if name in os.environ}
        done = subprocess.run(command, cwd=folder, env=bare, input=b"", capture_output=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoSandbox(
            f"{shlex.quote(command[0])} does not run: {type(error).__name__}.", REINSTALL
        ) from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[-300:].rstrip(".")
        said = said.rpartition("nothing was run: ")[2]
        fix = NAMESPACES if "bwrap" in said else REINSTALL
        raise NoSandbox(
            f"The sandbox of `permissions: confined` does not start on this machine: {said}.", fix
        )
    return os.fsdecode(done.stdout)


NAMESPACES = (
    "Let bubblewrap make user namespaces, until `bwrap --unshare-all --ro-bind / / --proc /proc true` "
    "passes. On Ubuntu 24.04, give /usr/bin/bwrap an AppArmor profile that allows `userns`. Elsewhere, see "
    "`sysctl user.max_user_namespaces`, or the settings of the container."
)
REINSTALL = "Delete ~/.local/share/perpetuum/sandbox, and run `perpetuum install-sandbox`."
