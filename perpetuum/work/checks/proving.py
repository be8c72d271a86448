"""Proving a commit: the checks in a fresh checkout of exactly that commit, with nothing to help them."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import MIB, locked
from perpetuum.git.checkouts import copy_ignored
from perpetuum.git.private import PrivateRepository
from perpetuum.git.repository import Repository
from perpetuum.git.status import read_status
from perpetuum.git.trials import trial
from perpetuum.harness.home import Project
from perpetuum.harness.team.settings import Team
from perpetuum.work.checks.borrowing import OutsideUse, find_outside_use
from perpetuum.work.checks.result import Check, Proof
from perpetuum.work.checks.runner import CheckRunner

_MOST_TRIES = 3
_OUTPUT = re.compile(r"target|build|dist|out|obj|coverage|htmlcov|.*reports?|.*results?|.*cache_*")


class NeedsHuman(Refused):
    """Something stands in the way that no agent may change, such as the user's own edits or settings."""


class ChecksUsersCopy(NeedsHuman):
    """A check would test the user's checkout, wherever it is run."""

    def __init__(self, use: OutsideUse) -> None:
        super().__init__(f"{use.what}. So it tests your copy, and not the work. {use.fix}")
        self.use = use


@dataclass(frozen=True)
class Prover:
    """What it takes to check any commit of one project."""

    runner: CheckRunner
    checkout: Repository  # the user's own
    subfolder: Path = Path()
    label: str = ""  # for the name of a trial checkout
    prepare: Sequence[str] = ()
    copy: Sequence[str] = ()
    workplace: Repository | None = None  # the checkout in which the work was done
    private: PrivateRepository | None = None  # where the commits are, if not in the user's
    end_strays: Callable[[], bool] = lambda: False  # ends what agents left running, and says if there was any
    serial: bool = False  # the project's checks take turns, whoever runs them

    @classmethod
    def of(
        cls,
        team: Team,
        runner: CheckRunner,
        checkout: Repository,
        subfolder: Path,
        label: str,
        workplace: Repository | None = None,
    ) -> "Prover":
        """Without a workplace it tries the user's own commits, as a Story's checks would be run."""
        private = None
        if not workplace and team.has_private_repository and runner.project:
            private = PrivateRepository(runner.project, checkout)
            private.update()
        prover = cls(runner, checkout, subfolder, label, team.prepare or (), team.copy, workplace, private)
        return replace(prover, serial=team.serial_checks)

    def prove(self, commit: str, commands: Sequence[str]) -> Proof:
        """A red check gets one more try, in a checkout that the first has left nothing in."""
        return self.with_rerun(lambda: self._in_trial(commit, commands)) if commands else Proof()

    def once(self, commit: str, commands: Sequence[str], extra: Sequence[str] = ()) -> Proof:
        """With `extra`, also those files of the workplace: that proves nothing, but shows what they do."""
        return self.alone(lambda: self._in_trial(commit, commands, extra))

    def with_rerun(self, attempt: Callable[[], Proof]) -> Proof:
        """A check that changed files is not tried again: it would do the same, or pass on its own repairs."""
        first = self.alone(attempt)
        if first.passed or any(check.changed for check in first.red):
            return first
        second = self.alone(attempt)
        return replace(second, flaky=first.red) if second.passed else first

    def aside(
        self, commit: str, commands: Sequence[str], limit: timedelta | None, *, borrows: bool
    ) -> tuple[Check, ...]:
        """Run the checks on a commit that will not land, each within the limit. None run if `prepare` fails.

        With `borrows`, they get the ignored files of the checkout in which the work was done.
        """

        def attempt() -> Proof:
            with self._trial(commit) as (top, folder, runner):
                if borrows:
                    _lend_ignored(self.workplace or self.checkout, top)
                if self._prepare(partial(replace(runner, names_tests=False).run, folder=folder.path)):
                    return Proof()
                runner = replace(runner, timeout=min(runner.timeout, limit or runner.timeout), aside=True)
                return Proof(runner.run(commands, folder.path))

        return self.alone(attempt).checks

    def fresh_checkout(self, commit: str) -> AbstractContextManager[Repository]:
        """Give a clone at that commit, with nothing copied or prepared yet."""
        checkout, sources = self.checkout, [self.workplace] if self.workplace else []
        if self.runner.sandbox and not (self.private or checkout.sandbox):  # As for a delivery by hand.
            checkout = self.runner.sandbox.adopt(checkout)
        return trial(checkout, commit, self.label, sources, self.private)

    def turn(self) -> AbstractContextManager[object]:
        """Wait until no other checks of the project run, if it has `serial_checks`."""
        project = self.runner.project
        return locked(project.runtime / "checks.lock") if self.serial and project else nullcontext()

    def alone(self, attempt: Callable[[], Proof]) -> Proof:
        """Try with no agent's process beside it. One that an agent starts meanwhile makes a pass void."""
        with self.turn():
            self.end_strays()
            for _ in range(_MOST_TRIES):
                proof = attempt()
                if not proof.passed or not self.end_strays():
                    return proof
        raise Refused(
            "Each time that the checks ran, agents started a process that could have answered them. "
            "Stop whatever starts it, and run nothing while the checks do."
        )

    def ready(self, top: Repository) -> Check | None:
        """Bring `copy` into a checkout in which agents will work, run `prepare`, and return what failed."""
        folder, runner = self._copy_into(top), self.runner.moved(self.checkout.path, top.path)
        return self._prepare(partial(runner.run, folder=folder.path))

    def _prepare(self, run: Callable[[Sequence[str]], Sequence[Check]]) -> Check | None:
        """Run the commands of `prepare` one by one, and return the first that fails."""
        return next((check for command in self.prepare for check in run([command]) if not check.passed), None)

    def _copy_into(self, top: Repository) -> Repository:
        """Return the project's folder in that checkout, with what `copy` names."""
        folder = top / self.subfolder
        folder.mkdir(parents=True, exist_ok=True)
        copy_ignored(self.checkout.at(self.checkout / self.subfolder), folder, self.copy)
        return top.at(folder)

    @contextmanager
    def _trial(self, commit: str) -> Iterator[tuple[Repository, Repository, CheckRunner]]:
        """Give a fresh checkout, the project's folder in it, and the runner for that."""
        with self.fresh_checkout(commit) as top:
            runner = replace(self.runner, base=self.runner.base or commit)
            yield top, self._copy_into(top), runner.moved(self.checkout.path, top.path)

    def _in_trial(self, commit: str, commands: Sequence[str], extra: Sequence[str] = ()) -> Proof:
        with self._trial(commit) as (top, folder, runner):
            for name in extra:
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2((self.workplace or self.checkout) / name, top / name, follow_symlinks=False)
            run = replace(runner, names_tests=False).run_watched
            if red := self._prepare(partial(run, folder=folder, commit=commit, may_restore=True)):
                return Proof((red,))
            use = find_outside_use(runner, commands, folder.path, self.checkout, self.workplace)
            if use and use.is_code:
                raise ChecksUsersCopy(use)
            if use and use.is_slip:
                raise Refused(f"{use.what}. That worktree will be removed: commit a relative path instead.")
            checks = runner.run_watched(commands, folder, commit)
            return Proof(checks, borrowed=use.what if use else "", made=read_status(top).untracked)


def refuse_users_copy(project: Project, commands: Sequence[str], inherited: Mapping[str, str]) -> None:
    """Before any worktree is made, refuse checks that would test the user's checkout even from there."""
    if checkout := Repository.of(project):
        runner = CheckRunner.of(project, inherited).moved(checkout.path, project.worktrees)
        use = find_outside_use(runner, commands, project.worktrees / ".none", checkout)
        if use and use.is_code:
            raise ChecksUsersCopy(use)


def _lend_ignored(lender: Repository, top: Repository) -> None:
    """Bring what is installed there. What a check would write to is copied or left out, and never linked."""
    for name in read_status(lender).ignored:
        source, place = lender / name, top / name
        with suppress(OSError):
            if os.path.lexists(place) or not place.resolve().is_relative_to(top.path.resolve()):
                continue
            if source.is_file() and source.stat().st_size < MIB:
                shutil.copy2(source, place, follow_symlinks=False)
            elif not _OUTPUT.fullmatch(source.name):
                place.symlink_to(source)
