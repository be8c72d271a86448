"""The extra runs of the checks, on commits that never land, and the memory that spares most of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

from perpetuum.errors import PerpetuumError
from perpetuum.git.repository import Repository
from perpetuum.stored import stored_or, write_stored
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.result import Check

_KEPT_TREES = 12
Run = dict[str, Check]  # by command. It is empty if `prepare` failed


@dataclass(frozen=True)
class SideRuns:
    """A tree's run is remembered for as long as the Checker lives, and its green checks on disk too."""

    checker: Checker
    repository: Repository
    in_place: bool  # the checks need the ignored files of the checkout in which the work was done

    def run(self, commit: str, limit: timedelta | None = None, *, again: bool = False) -> Run:
        checker, key = self.checker, self._key(commit)
        if not again and len(known := self._known(key)) == len(checker.compared):
            return known
        checks = checker.prover.aside(commit, checker.compared, limit, borrows=self.in_place)
        self._keep(key, checks)
        return {check.command: check for check in checks}

    def known(self, commit: str) -> Run:
        return self._known(self._key(commit))

    def keep(self, commit: str, checks: Sequence[Check]) -> None:
        """Remember the checks of a commit that may land, since it is then the next Story's base."""
        if not self.in_place:
            self._keep(self._key(commit), checks)

    def _known(self, key: str) -> Run:
        if key in self.checker.side_runs:
            checks = self.checker.side_runs[key]
        else:
            checks = stored_or(path, tuple[Check, ...], ()) if (path := self._path(key)) else ()
        return {check.command: check for check in checks if check.command in self.checker.compared}

    def _keep(self, key: str, checks: Sequence[Check]) -> None:
        self.checker.side_runs[key] = tuple(checks)
        # What made a check red may be gone tomorrow, and a base on which nothing passes protects nothing.
        green = [replace(check, output=check.tail()) for check in checks if check.passed]
        if green and (path := self._path(key)):
            with suppress(OSError, PerpetuumError):
                write_stored(path, green)
                by_age = sorted(path.parent.iterdir(), key=lambda each: each.stat().st_mtime)
                for old in by_age[:-_KEPT_TREES]:
                    old.unlink()

    def _key(self, commit: str) -> str:
        prover = self.checker.prover
        tree = self.repository.git("rev-parse", f"{commit}^{{tree}}")
        terms = (tree, prover.subfolder, prover.prepare, prover.copy, prover.runner.reports, self.in_place)
        return sha256(repr(terms).encode()).hexdigest()[:24]

    def _path(self, key: str) -> Path | None:
        project = self.checker.prover.runner.project
        return project.runtime / "checked" / f"{key}.json" if project and not self.in_place else None
