"""How a check is run, for a Story, a delivery and `doctor` alike: its environment, timeout and folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from perpetuum.checks.result import Check
from perpetuum.checks.shell import run_checks
from perpetuum.errors import Unreadable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.team import Team

DEFAULT_TIMEOUT = Team.check_timeout
# A check is nobody's agent, whoever set it going.
_IDENTITY = ("PERPETUUM_ROLE", "PERPETUUM_AGENT", "PERPETUUM_STORY")


@dataclass(frozen=True)
class CheckRunner:
    """Runs commands in the project's folder of any checkout."""

    environment: Mapping[str, str]
    timeout: timedelta = DEFAULT_TIMEOUT

    @classmethod
    def of(cls, project: Project, inherited: Mapping[str, str], timeout: timedelta) -> "CheckRunner":
        """With the home's env file on top of what the caller would hand to any process of its own."""
        home = project.home
        given = home.environment() | {"PERPETUUM_HOME": str(home.path)}
        # Whoever made `inherited` has weighed the file's PATH already, or is a person with their own.
        return cls({**inherited, **given, "PATH": inherited.get("PATH", os.defpath)}, timeout)

    @classmethod
    def for_folder(cls, folder: Path) -> "CheckRunner":
        """For a command typed in that folder: with the settings of the project that works there, if any."""
        home, own = Home.current(), os.environ.get("PERPETUUM_PROJECT")
        for project in sorted(home.projects(), key=lambda project: project.id != own):
            with suppress(Unreadable):  # Not this command's to report: a delivery needs no Harness.
                if project.works_in(folder):
                    return cls.of(project, os.environ, project.team().check_timeout)
        return cls(os.environ)

    def run(self, commands: Sequence[str], folder: Path) -> list[Check]:
        environment = {name: value for name, value in self.environment.items() if name not in _IDENTITY}
        return run_checks(commands, folder, self.timeout, environment | {"PWD": str(folder)})
