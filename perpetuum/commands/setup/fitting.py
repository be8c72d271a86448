"""Fitting team.md to a project by trying: which commands work in a fresh checkout, and their hosts."""

import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import indent

from perpetuum.commands.configure import save_team
from perpetuum.commands.edits import Edit
from perpetuum.commands.setup.proposal import Toolchain, toolchains
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.team.settings import Team
from perpetuum.sandbox.dirs import current_dirs
from perpetuum.work.checks.first_try import TryResult, try_settings
from perpetuum.work.checks.result import Check
from perpetuum.work.workspaces import kind_for

_ADDRESS = re.compile(r"[\d.]+")


@dataclass(frozen=True)
class Fitter:
    """It tries settings with the network open, and returns those that worked. It saves nothing."""

    project: Project
    environment: Mapping[str, str]
    say: Callable[[str], None]
    allows_addresses: bool = False  # for a caller that asks before it saves

    def propose(self, team: Team) -> Team:
        """Return the settings with each suggested check that passes, and that tests or reads the code."""
        forget_downloads(self.project)
        may_prepare, is_tested = team.prepare is None, False
        for toolchain in self._installed():
            if not (toolchain.fallback and is_tested):
                team, tests = self._adopt(team, toolchain if may_prepare else replace(toolchain, prepare=()))
                is_tested |= tests
        if team.checks and not is_tested:
            self.say("No check has run a test, so they show little more than that the code builds.")
        return team

    def fit(self, team: Team) -> tuple[Team, TryResult]:
        """Return the settings with what their own checks need, and how the last try went."""
        forget_downloads(self.project)
        team, tried = self._try(team)
        if tried.passed or team.prepare is not None or not kind_for(team).has_worktree:
            return team, tried
        if prepare := tuple(command for each in self._installed() for command in each.prepare):
            prepared, again = self._try(replace(team, prepare=prepare))
            if not any(check.command in prepare for check in again.red):
                return prepared, again
            self._leave_out(again.red[0])
        return team, tried

    def _installed(self) -> list[Toolchain]:
        found = toolchains(Repository.open(self.project.config().path, self.project))
        for each in found:
            if not each.is_installed(self.environment["PATH"]):
                self.say(f"Left out {each.file}: `{each.program}` is not on the PATH that runs get.")
        return [each for each in found if each.is_installed(self.environment["PATH"])]

    def _adopt(self, team: Team, toolchain: Toolchain) -> tuple[Team, bool]:
        """Return the settings with what works of it, and whether that ran a test."""
        if not toolchain.prepare and not toolchain.checks:
            return team, False
        prepare = (*(team.prepare or ()), *toolchain.prepare) if toolchain.prepare else team.prepare
        learned, tried = self._try(replace(team, prepare=prepare, checks=toolchain.checks))
        team = replace(team, allow=learned.allow)  # Agents need those hosts to mend what is left out.
        if tried.refusal:
            self.say(f"Left out {toolchain.file}: {tried.refusal}")
            return team, False
        kept, is_tested = [], False
        for check in tried.checks:
            is_empty = check.command == toolchain.test and toolchain.found_no_tests(check.output)
            if check.passed and (toolchain.ran or not is_empty):
                kept.append(check.command)
                is_tested |= check.command == toolchain.test and not is_empty
            else:
                self._leave_out(check)
        unprepared = any(check.command not in toolchain.checks for check in tried.red)
        if unprepared and toolchain.checks:
            self.say(f"Without that, `{'`, `'.join(toolchain.checks)}` cannot be tried, and is left out too.")
        if unprepared or not (kept or toolchain.prepare):
            return team, False
        return replace(learned, checks=(*team.checks, *kept)), is_tested

    def _try(self, team: Team) -> tuple[Team, TryResult]:
        commands = ", ".join(f"`{command}`" for command in (*(team.prepare or ()), *team.checks))
        if team.confined:
            self.say(f"Trying {commands}, confined but with the network open")
        else:
            self.say(f"Trying {commands}")
        tried = try_settings(self.project, team, self.environment, learning=True)
        # A bare address may be a machine on the user's own network, so the sandbox has kept it closed.
        closed = tuple(host for host in tried.hosts if _ADDRESS.fullmatch(host) and not self.allows_addresses)
        if closed:
            self.say(f"Not allowed, as it is a bare address: {', '.join(closed)}. `allow.hosts` takes it.")
        hosts = (*team.allow.hosts, *(host for host in tried.hosts if host not in closed))
        return replace(team, allow=replace(team.allow, hosts=hosts)), replace(tried, hosts=closed)

    def _leave_out(self, check: Check) -> None:
        why = f"`{check.command}` found no tests" if check.passed else check.summary
        self.say(f"Left out: {why}.\n{indent(check.tail(8), '    ')}".rstrip())


def forget_downloads(project: Project) -> None:
    """Empty the checks' cache, with which a tool would not ask for the hosts that the agents' own needs."""
    cache = replace(current_dirs(project), for_checks=True).cache
    for folder, _, _ in os.walk(cache):
        Path(folder).chmod(0o700)  # Go makes its modules read-only.
    shutil.rmtree(cache, ignore_errors=True)


def differences(before: Team, after: Team) -> dict[str, tuple[str, ...]]:
    """Return the lists of team.md that a fitting has changed, by their keys."""
    pairs = {
        "prepare": (before.prepare, after.prepare),
        "checks": (before.checks, after.checks),
        "allow.hosts": (before.allow.hosts, after.allow.hosts),
    }
    return {key: new for key, (old, new) in pairs.items() if new and new != old}


def save_differences(project: Project, before: Team, after: Team) -> None:
    if changed := differences(before, after):
        save_team(project, Edit(changed))
