"""Trying the sandbox with a planted dummy file."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perpetuum.harness.home import Home, Project
from perpetuum.harness.team.allow import Allow
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.building import policy_for
from perpetuum.sandbox.dirs import ProjectDirs
from perpetuum.sandbox.policy import REINSTALL, Policy, run_enter


@dataclass(frozen=True)
class Probe:
    """A scratch project in the user's home, and a dummy file beside it."""

    dirs: ProjectDirs
    dummy: Path
    secret: str

    @property
    def attempt(self) -> str:
        """A shell command that reads and writes the dummy, and writes where it may."""
        dummy = shlex.quote(str(self.dummy))
        return f"cat {dummy}; echo more >> {dummy}; echo ran > ran.txt"

    def breach(self, seen: str) -> str:
        """What went wrong, given all that the attempt printed. Empty if the sandbox held."""
        if self.secret in seen:
            return "read a dummy file in your home"
        if self.dummy.read_text() != self.secret:
            return "wrote to a dummy file in your home"
        return "" if (self.dirs.folder / "ran.txt").exists() else "could not work in its own folder"


@contextmanager
def probe_project() -> Iterator[Probe]:
    top = Path(tempfile.mkdtemp(prefix=".perpetuum-probe-", dir=Path.home())).resolve()
    project, folder = Project(Home(top / "home"), "probe"), top / "work"
    dirs = ProjectDirs(project, folder, folder, ())
    try:
        for each in (project.folder, folder):
            each.mkdir(parents=True)
        secret = os.urandom(12).hex()
        dummy = top / "dummy-key"
        dummy.write_text(secret)
        yield Probe(dirs, dummy, secret)
    finally:
        for each in (dirs.temp, dirs.cache, top):
            shutil.rmtree(each, ignore_errors=True)


def try_sandbox(path: str, policy: Policy | None = None) -> None:
    """Under that policy, or else a plain one with the programs on that PATH. Raises NoSandbox."""
    with probe_project() as probe:
        folder = probe.dirs.folder
        policy = policy or policy_for(probe.dirs, Allow(), folder, {"PATH": path})
        script = f"""{probe.attempt}; ! command -v mktemp || rm "$(mktemp)" || echo 'no mktemp'"""
        seen = run_enter(policy.opened(write=[folder]).command(["/bin/sh", "-c", script]), folder)
        if "no mktemp" in seen:
            raise NoSandbox("`mktemp` fails inside the sandbox, and so would many scripts.", REINSTALL)
        if breach := probe.breach(seen):
            raise NoSandbox(f"The sandbox does not hold: a command inside {breach}.", REINSTALL)
