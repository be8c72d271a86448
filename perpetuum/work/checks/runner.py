"""How a check is run, for a Story, a delivery and `doctor` alike: its environment, timeout and folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from perpetuum.files import is_within
from perpetuum.formats.text import clipped
from perpetuum.git.program import REDIRECTS, readable
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.harness.defaults import CHECK_TIMEOUT
from perpetuum.harness.home import Home, Project
from perpetuum.harness.team.settings import Permissions, Team, absent_keys
from perpetuum.sandbox import is_inside
from perpetuum.secrecy.known import known_secrets
from perpetuum.work.checks.reports import Reporting, run_naming_tests
from perpetuum.work.checks.result import Check
from perpetuum.work.checks.sandboxed import CheckSandbox
from perpetuum.work.checks.shell import run_check
from perpetuum.work.checks.spelling import respelled
from perpetuum.work.checks.writes import watching_writes

_DIFF = ("diff", "--no-ext-diff", "--no-relative", "--no-renames", "--ignore-submodules=untracked")
LIBRARY_PATHS = ("PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "BUNDLE_GEMFILE")
_SEARCH_PATHS = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", *LIBRARY_PATHS)
# A check is nobody's agent, whoever set it going.
_IDENTITY = ("PERPETUUM_ROLE", "PERPETUUM_AGENT", "PERPETUUM_STORY", "GIT_COMMITTER_NAME")


@dataclass(frozen=True)
class CheckRunner:
    """Runs commands in the project's folder of any checkout."""

    environment: Mapping[str, str]
    timeout: timedelta = CHECK_TIMEOUT
    before_each: Callable[[], None] = lambda: None  # may raise, to give the checks up
    sandbox: CheckSandbox | None = None
    project: Project | None = None
    reports: tuple[str, ...] = ()  # `test_report`
    base: str = ""  # the commit that the work is compared with
    names_tests: bool = False
    aside: bool = False  # the run is for comparison, so as many tests as possible should run

    @classmethod
    def of(cls, project: Project, inherited: Mapping[str, str], team: Team | None = None) -> "CheckRunner":
        """Return it with the home's env file on top of what the caller would hand to a process of its own."""
        home, team, sandbox = project.home, team or _team_by_hand(project), None
        if team.confined and not is_inside():
            sandbox = CheckSandbox(project, team.allow)
        given = home.environment() | {"PERPETUUM_HOME": str(home.path)}
        # Whoever made `inherited` has considered the file's PATH already, or is a person with their own.
        environment = {**inherited, **given, "PATH": inherited.get("PATH", os.defpath)}
        return cls(
            environment, team.check_timeout, sandbox=sandbox, project=project, reports=team.test_report
        )

    def run(self, commands: Sequence[str], folder: Path) -> tuple[Check, ...]:
        checks = []
        for command in commands:
            self.before_each()
            run = partial(self._run_one, command, folder)
            if self.names_tests:
                scratch = self.sandbox.scratch(folder) if self.sandbox else None
                check = run_naming_tests(run, folder, self.reports, scratch, whole=self.aside)
            else:
                check = run(None)
            checks.append(replace(check, output=self.mask(check.output)))
        return tuple(checks)

    def _run_one(self, command: str, folder: Path, reporting: Reporting | None) -> Check:
        unwanted = {*_IDENTITY, *REDIRECTS}
        environment = {name: value for name, value in self.environment.items() if name not in unwanted}
        environment |= {"PWD": str(folder)} | ({"PERPETUUM_BASE": self.base} if self.base else {})
        if self.sandbox:
            return self.sandbox.run(command, folder, self.timeout, environment, reporting)
        environment |= reporting.added_to(environment) if reporting else {}
        return run_check(command, folder, self.timeout, environment)

    def run_watched(
        self, commands: Sequence[str], folder: Repository, commit: str, *, may_restore: bool = False
    ) -> tuple[Check, ...]:
        """Run them in a checkout of that commit, where one that writes a tracked file is red.

        With `may_restore`, only a change that stays counts: an installer writes its lock file anew.
        """

        def changed() -> set[str]:
            return set(folder.git(*_DIFF, "--name-only", "-z", commit, "--").split("\0")[:-1])

        # Some files differ from the start, as when line ends were committed against .gitattributes.
        checks, known = [], changed()
        top = folder.top_level() or folder
        tracked = [] if may_restore else top.git("ls-files", "-z", "--recurse-submodules").split("\0")[:-1]
        for command in commands:
            with watching_writes(top.path, tracked) as written:
                [check] = self.run([command], folder.path)
            said = ""
            if names := sorted(changed() - known):
                diff = folder.git(*_DIFF, commit, "--", *(f":(top,literal){name}" for name in names[:20]))
                said = f"It changed {name_some(names)}:\n{clipped(self.mask(readable(diff)), 2500)}"
                known.update(names)
            elif written:
                said = (
                    f"It wrote {name_some(sorted(written))}, so it may have tested other content than the "
                    "commit's, although no difference is left. A check may write only untracked files: "
                    "let it work on a copy, or move the step to `prepare`."
                )
            if said:
                check = replace(check, output=f"{check.tail(10)}\n{said}".lstrip(), changed=True)
            checks.append(check)
        return tuple(checks)

    def mask(self, text: str) -> str:
        return known_secrets(self.project or Home.current()).mask(text)

    def moved(self, checkout: Path, to: Path) -> "CheckRunner":
        """With search paths that lead into the user's checkout leading into that one instead."""
        environment, home = dict(self.environment), self.environment.get("PERPETUUM_HOME", os.devnull)
        if is_within(Path.home(), checkout):  # a repository of dotfiles, in which every tool lies
            return self

        def move(entry: str) -> str:
            inside = respelled(Path(entry), checkout)
            if not inside or is_within(inside, Path(home)):
                return entry
            return str(to / inside.relative_to(checkout))

        for name in (name for name in environment if name.endswith(_SEARCH_PATHS)):
            environment[name] = os.pathsep.join(map(move, environment[name].split(os.pathsep)))
        return replace(self, environment=environment)


def _team_by_hand(project: Project) -> Team:
    """Return the settings for a person's own command, which goes on working after an upgrade.

    A project that is confined by default alone, and has never had a sandbox, holds no confined agent's work.
    """
    team, path = project.team(), project.team_path
    if team.confined and not (project.home.sandbox_folder / project.id).exists():
        unnamed = absent_keys(path, project.read(path, missing=""), ["permissions"])
        return replace(team, permissions=Permissions.GUARDED) if unnamed else team
    return team


def settings_for(checkout: Repository) -> tuple[CheckRunner, Team | None]:
    """Return those of the project that works in a checkout, if any, for a command that is typed there.

    Raises if they cannot be read, since the checks would then run on other terms than the project's.
    """
    own, confined = os.environ.get("PERPETUUM_PROJECT"), checkout.sandbox and checkout.sandbox.dirs.project
    if confined:
        confined.team()  # Checks must not leave the sandbox because this file cannot be read.
    for project in sorted(Home.current().projects(), key=lambda project: project.id != own):
        if project.works_in(checkout.path):
            return CheckRunner.of(project, os.environ), project.team()
        if checkout.path.parent == project.worktrees.resolve():  # a delivery Story's
            runner = CheckRunner.of(project, os.environ)
            return runner.moved(project.config().path, checkout.path), project.team()
    # A confined project may be one folder of this repository.
    return CheckRunner.of(confined, os.environ) if confined else CheckRunner(os.environ), None
