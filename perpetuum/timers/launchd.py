"""The LaunchAgents of a macOS desktop login. Written from Apple's manual pages; it has not run on a Mac."""

import os
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import is_within
from perpetuum.harness.home import Home, Project
from perpetuum.problem import Problem
from perpetuum.templates import UNITS, render
from perpetuum.timers.backend import FailedUnit, Unit, call
from perpetuum.timers.calendars import minute_hints
from perpetuum.timers.installation import Installation, read_installation
from perpetuum.timers.jobs import TIMERS_LOG, Address, Job

# In the user's home, but for the last. macOS asks the person before a program enters, and a job cannot ask.
_PRIVATE_FOLDERS = (
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
    "/Volumes",
)
_MOVE = "Move it out of Desktop, Documents, Downloads, iCloud Drive, other cloud folders and external disks."


class Launchd:
    suffixes: tuple[str, ...] = (".plist",)

    @property
    def folder(self) -> Path:
        return Path.home() / "Library/LaunchAgents"

    def answers(self) -> bool:
        return sys.platform == "darwin" and _exists(desktop_domain())

    def render(self, job: Job, name: str, installation: Installation) -> Unit:
        home = Home(Path(installation.home))
        values = {
            "job": job,
            "name": name,
            "mark": installation.mark(name),
            "command": installation.command(*job.arguments),
            "path": installation.path,
            "minutes": minute_hints(job.crons, job.zone),
            # launchd keeps no journal of standard error, which says why Python could not start.
            "log": Project(home, job.id).runtime / "run.log" if job.is_project else home.path / TIMERS_LOG,
        }
        return Unit(name, {f"{name}.plist": render(UNITS / "launchd/plist.j2", values)})

    def listens(self, unit: Unit, address: Address) -> bool:
        text = unit.files[f"{unit.name}.plist"]
        return all(f"<string>{value}</string>" in text for value in (address.host, address.port))

    def armed(self, units: Collection[Unit]) -> set[str]:
        return {unit.name for unit in units if _exists(_target(unit))}

    def failures(self, units: Collection[Unit]) -> list[FailedUnit]:
        return []  # Only the output of `launchctl print` would tell.

    def forget_failures(self, units: Collection[Unit]) -> None:
        pass

    def replace(
        self, old: Sequence[Unit], new: Sequence[Unit], *, arm: bool, busy: Collection[str]
    ) -> list[str]:
        loaded = self.armed(old)
        leaving = [unit for unit in old if not arm or unit not in new]
        # Unloading a job ends its process. Its old file stays, so that the next look finds work left to do.
        held = {unit.name for unit in leaving if unit.name in busy and unit.name in loaded}
        for unit in leaving:
            if unit.name not in held:
                self.end([unit])
                loaded.discard(unit.name)
                self._file(unit).unlink(missing_ok=True)
        for unit in new:
            if not arm:
                call("launchctl", "disable", _target(unit))
            if unit.name not in loaded:
                unit.write(self.folder)
                if arm:
                    self._load(unit)
        then = "The change applies a few minutes after that." if arm else "Repeat this command after that."
        return [f"launchd cannot change {name} until its process has ended. {then}" for name in sorted(held)]

    def start(self, unit: Unit) -> bool:
        return call("launchctl", "kickstart", _target(unit), check=False).returncode == 0

    def end(self, units: Collection[Unit]) -> None:
        for unit in units:
            call("launchctl", "bootout", _target(unit), check=False)

    def linger(self) -> bool | None:
        return None

    def enable_linger(self) -> None:
        raise Refused("macOS has no linger: LaunchAgents run only during a desktop login. Stay logged in.")

    def problems(self, home: Home) -> list[Problem]:
        installed = read_installation(home)
        python = installed.python if installed else sys.executable
        places: list[tuple[str, Path, str | None]] = [
            ("the home", home.path, None),
            ("the timers' Python", Path(python).parent, None),
            ("the timers' Python", Path(python).resolve().parent, None),
            ("perpetuum itself", Path(__file__).parents[1], None),
        ]
        for project in home.projects():
            with suppress(Unreadable):
                places.append(("the project", project.config().path, project.id))
        return [
            Problem(f"macOS may keep background jobs out of {path}, which holds {what}.", _MOVE, project_id)
            for what, path, project_id in dict.fromkeys(places)
            if any(is_within(path, Path.home() / name) for name in _PRIVATE_FOLDERS)
        ]

    def _load(self, unit: Unit) -> None:
        call("launchctl", "enable", _target(unit))
        file = str(self._file(unit))
        # Straight after a bootout, launchd often still holds the label.
        for tries_left in reversed(range(10)):
            if not call("launchctl", "bootstrap", desktop_domain(), file, check=not tries_left).returncode:
                return
            time.sleep(0.5)

    def _file(self, unit: Unit) -> Path:
        return self.folder / f"{unit.name}.plist"


def desktop_domain() -> str:
    return f"gui/{os.getuid()}"


def _target(unit: Unit) -> str:
    return f"{desktop_domain()}/{unit.name}"


def _exists(target: str) -> bool:
    """By exit status alone: Apple says that the output is no interface."""
    return call("launchctl", "print", target, check=False).returncode == 0
