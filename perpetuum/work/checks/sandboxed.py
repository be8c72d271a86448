"""A check under `permissions: confined`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.team.allow import Allow
from perpetuum.sandbox.advice import closed_things
from perpetuum.sandbox.building import frozen_for_git, policy_for, policy_for_agent
from perpetuum.sandbox.dirs import project_dirs, users_dirs
from perpetuum.work.checks.reports import Reporting
from perpetuum.work.checks.result import Check
from perpetuum.work.checks.shell import run_check

CONFINED_HINT = "perpetuum: this check is confined."


@dataclass(frozen=True)
class CheckSandbox:
    project: Project
    allow: Allow
    log: Path | None = None  # in place of the project's own list of refused hosts
    learning: bool = False
    writable: tuple[Path, ...] = ()  # folders to open besides, with their repository

    def adopt(self, checkout: Repository) -> Repository:
        """Return the user's checkout with its git confined, as a check that ran in its clone requires."""
        users_dirs(self.project)
        return Repository.open(checkout.path, self.project)

    def scratch(self, folder: Path) -> Path:
        """Return a place that no agent can reach, for what a check in that folder leaves to us."""
        dirs = project_dirs(self.project, folder)
        dirs.make()
        return dirs.temp / "ours"

    def run(
        self,
        command: str,
        folder: Path,
        timeout: timedelta,
        environment: Mapping[str, str],
        reporting: Reporting | None = None,
    ) -> Check:
        """A red check's output ends with the line of team.md that would open what it has missed."""
        dirs = project_dirs(self.project, None if folder == Path(os.sep) else folder)
        if folder == Path(os.sep):  # a question to one of the project's programs
            checkouts = (dirs.project.worktrees, dirs.temp / "ours")
            policy = policy_for_agent(dirs, self.allow, None, environment).opened(read=checkouts)
        else:
            policy = policy_for(dirs, self.allow, folder, environment)
        policy = replace(policy, log=self.log or policy.log, learning=self.learning)
        if self.writable:
            frozen = (*policy.frozen, *frozen_for_git(dirs))
            more = [path for path in self.writable if path.is_dir() and not path.is_symlink()]
            policy = replace(policy, frozen=frozen).opened(write=[*more, *dirs.git])
        if reporting:
            passing = {name: value for name, value in environment.items() if policy.passes(name)}
            variables = {**policy.variables, **reporting.added_to({**passing, **policy.variables})}
            policy = replace(policy, variables=variables).opened(write=[reporting.folder])
        wrapper = policy.command()
        check = run_check(command, folder, timeout, {**environment, "PATH": policy.path}, wrapper)
        if not check.passed and (line := closed_things(policy, check.tail(40), hosts=False)):
            hint = f"{CONFINED_HINT} If it needs what it names, team.md takes `{line}`."
            return replace(check, output=f"{check.output.rstrip()}\n{hint}\n")
        return check
