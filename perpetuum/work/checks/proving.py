"""Proving a commit: the checks in a fresh checkout of exactly that commit, with nothing to help them."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.git.checkouts import copy_ignored, trial
from perpetuum.git.repository import top_level
from perpetuum.git.status import read_status
from perpetuum.harness.home import Project
from perpetuum.work.checks.borrowing import OutsideUse, find_outside_use
from perpetuum.work.checks.result import Check, Proof
from perpetuum.work.checks.runner import CheckRunner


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
    checkout: Path  # the user's own
    subfolder: Path = Path()
    label: str = ""  # for the name of a trial checkout
    prepare: Sequence[str] = ()
    copy: Sequence[str] = ()
    workplace: Path | None = None  # the checkout in which the work was done
    end_strays: Callable[[], bool] = lambda: False  # ends what agents left running, and says if there was any

    def prove(self, commit: str, commands: Sequence[str]) -> Proof:
        """A red check gets one more try, in a checkout that the first has left nothing in."""
        return with_rerun(lambda: self.once(commit, commands)) if commands else Proof()

    def once(self, commit: str, commands: Sequence[str], extra: Sequence[str] = ()) -> Proof:
        """With `extra`, also those files of the workplace: that proves nothing, but shows what they do."""
        return self.alone(lambda: self._in_trial(commit, commands, extra))

    def alone(self, attempt: Callable[[], Proof]) -> Proof:
        """With no agent's process beside it. One that an agent starts meanwhile makes it void."""
        self.end_strays()
        proof = attempt()
        if proof.passed and self.end_strays():
            proof = attempt()
        return proof

    def ready(self, folder: Path) -> list[Check]:
        """Bring `copy` into a project folder in which agents will work, and run `prepare`.

        Returns what failed.
        """
        copy_ignored(self.checkout / self.subfolder, folder, self.copy)
        top = folder.parents[len(self.subfolder.parts) - 1] if self.subfolder.parts else folder
        runner = self.runner.moved(self.checkout, top)
        return _until_red(self.prepare, lambda command: runner.run([command], folder))

    def _in_trial(self, commit: str, commands: Sequence[str], extra: Sequence[str]) -> Proof:
        with trial(self.checkout, commit, self.label, [self.workplace] if self.workplace else []) as top:
            folder, runner = top / self.subfolder, self.runner.moved(self.checkout, top)
            folder.mkdir(parents=True, exist_ok=True)
            copy_ignored(self.checkout / self.subfolder, folder, self.copy)
            for name in extra:
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2((self.workplace or self.checkout) / name, top / name, follow_symlinks=False)
            if red := _until_red(self.prepare, lambda command: runner.run_watched([command], folder, commit)):
                return Proof(tuple(red))
            if (
                use := find_outside_use(runner, commands, folder, self.checkout, self.workplace)
            ) and use.is_code:
                raise ChecksUsersCopy(use)
            if use and use.is_slip:
                raise Refused(f"{use.what}. That worktree will be removed: commit a relative path instead.")
            checks = tuple(runner.run_watched(commands, folder, commit))
            return Proof(checks, borrowed=use.what if use else "", made=read_status(top).untracked)


def refuse_users_copy(
    project: Project, folder: Path, commands: Sequence[str], inherited: Mapping[str, str]
) -> None:
    """Before any worktree is made: refuse checks that would test the user's checkout even from there."""
    if checkout := top_level(folder):
        runner = CheckRunner.of(project, inherited, project.team().check_timeout).moved(
            checkout, project.worktrees
        )
        if (use := find_outside_use(runner, commands, project.worktrees / ".none", checkout)) and use.is_code:
            raise ChecksUsersCopy(use)


def with_rerun(attempt: Callable[[], Proof]) -> Proof:
    """A check that changed files is not tried again: it would do the same, or pass on its own repairs."""
    first = attempt()
    if first.passed or any(check.changed for check in first.red):
        return first
    second = attempt()
    return replace(second, flaky=first.red) if second.passed else first


def _until_red(commands: Sequence[str], run: Callable[[str], list[Check]]) -> list[Check]:
    return next(([check] for command in commands for check in run(command) if not check.passed), [])
