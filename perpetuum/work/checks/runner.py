"""How a check is run, for a Story, a delivery and `doctor` alike: its environment, timeout and folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from perpetuum.errors import Unreadable
from perpetuum.files import is_within
from perpetuum.formats.text import clipped
from perpetuum.git.program import REDIRECTS, git, readable, sandbox_around
from perpetuum.git.status import name_some
from perpetuum.harness.defaults import CHECK_TIMEOUT
from perpetuum.harness.home import Home, Project
from perpetuum.sandbox import is_inside
from perpetuum.work.checks.result import Check
from perpetuum.work.checks.shell import run_check
from perpetuum.work.checks.spelling import respelled

if TYPE_CHECKING:
    from perpetuum.harness.team import Team
    from perpetuum.work.checks.sandboxed import CheckSandbox

DEFAULT_TIMEOUT = CHECK_TIMEOUT
_DIFF = ("diff", "--no-ext-diff", "--no-relative", "--no-renames", "--ignore-submodules=untracked")
LIBRARY_PATHS = ("PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "BUNDLE_GEMFILE")
_SEARCH_PATHS = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", *LIBRARY_PATHS)
# A check is nobody's agent, whoever set it going.
_IDENTITY = ("PERPETUUM_ROLE", "PERPETUUM_AGENT", "PERPETUUM_STORY", "GIT_COMMITTER_NAME")


@dataclass(frozen=True)
class CheckRunner:
    """Runs commands in the project's folder of any checkout."""

    environment: Mapping[str, str]
    timeout: timedelta = DEFAULT_TIMEOUT
    before_each: Callable[[], None] = lambda: None  # may raise, to give the checks up
    sandbox: "CheckSandbox | None" = None

    @classmethod
    def of(
        cls, project: Project, inherited: Mapping[str, str], timeout: timedelta, team: "Team | None" = None
    ) -> "CheckRunner":
        """With the home's env file on top of what the caller would hand to any process of its own."""
        home, team, sandbox = project.home, team or project.team(), None
        if team.confined and not is_inside():
            from perpetuum.work.checks.sandboxed import CheckSandbox

            sandbox = CheckSandbox.of(project, team)
        given = home.environment() | {"PERPETUUM_HOME": str(home.path)}
        # Whoever made `inherited` has weighed the file's PATH already, or is a person with their own.
        return cls(
            {**inherited, **given, "PATH": inherited.get("PATH", os.defpath)}, timeout, sandbox=sandbox
        )

    def run(self, commands: Sequence[str], folder: Path) -> list[Check]:
        unwanted = {*_IDENTITY, *REDIRECTS}
        environment = {name: value for name, value in self.environment.items() if name not in unwanted}
        checks = []
        for command in commands:
            self.before_each()
            run = self.sandbox.run if self.sandbox else run_check
            checks.append(run(command, folder, self.timeout, environment | {"PWD": str(folder)}))
        return checks

    def run_watched(self, commands: Sequence[str], folder: Path, commit: str) -> list[Check]:
        """In a checkout of that commit, where a command that changes a tracked file is red, with its diff."""

        def changed() -> set[str]:
            return set(git(folder, *_DIFF, "--name-only", "-z", commit, "--").split("\0")[:-1])

        # Some files differ from the start, as when line ends were committed against .gitattributes.
        checks, known = [], changed()
        for command in commands:
            [check] = self.run([command], folder)
            if names := sorted(changed() - known):
                diff = git(folder, *_DIFF, commit, "--", *(f":(top,literal){name}" for name in names[:20]))
                said = f"It changed {name_some(names)}:\n{clipped(readable(diff), 2500)}"
                check = replace(check, output=f"{check.tail(10)}\n{said}".lstrip(), changed=True)
                known.update(names)
            checks.append(check)
        return checks

    def moved(self, checkout: Path, to: Path) -> "CheckRunner":
        """With search paths that lead into the user's checkout leading into that one instead."""
        environment, home = dict(self.environment), self.environment.get("PERPETUUM_HOME", os.devnull)
        if is_within(Path.home(), checkout):  # a repository of dotfiles, in which every tool lies
            return self

        def move(entry: str) -> str:
            inside = respelled(Path(entry), checkout)
            return (
                str(to / inside.relative_to(checkout))
                if inside and not is_within(inside, Path(home))
                else entry
            )

        for name in (name for name in environment if name.endswith(_SEARCH_PATHS)):
            environment[name] = os.pathsep.join(map(move, environment[name].split(os.pathsep)))
        return replace(self, environment=environment)


def settings_for(folder: Path) -> "tuple[CheckRunner, Team | None]":
    """For a command typed in that folder: those of the project that works there, if any."""
    own = os.environ.get("PERPETUUM_PROJECT")
    for project in sorted(Home.current().projects(), key=lambda project: project.id != own):
        if (sandboxed := sandbox_around(folder)) and sandboxed.dirs.project == project:
            project.team()  # Checks must not leave the sandbox because this file cannot be read.
        with suppress(Unreadable):  # Not this command's to report: a delivery needs no Harness.
            if project.works_in(folder):
                team = project.team()
                return CheckRunner.of(project, os.environ, team.check_timeout), team
    if sandboxed := sandbox_around(folder):  # as for a project that is one folder of this repository
        return CheckRunner.of(sandboxed.dirs.project, os.environ, DEFAULT_TIMEOUT), None
    return CheckRunner(os.environ), None
