"""Running a Story's checks where they prove the most, and finding out why they are red."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path, PurePosixPath

from perpetuum.git.repository import commit_of, head
from perpetuum.git.status import changed_at, ignored_since, read_status
from perpetuum.work.checks.borrowing import find_outside_use, lends_code
from perpetuum.work.checks.proving import ChecksUsersCopy, NeedsHuman, Prover, with_rerun
from perpetuum.work.checks.result import Check, Proof
from perpetuum.work.site import Site


@dataclass(frozen=True)
class Weighed:
    proof: Proof = field(default_factory=Proof)
    why_in_place: str = ""  # empty if it was a fresh checkout
    red_on_base: tuple[str, ...] = ()  # commands that fail without the work too
    ignored: tuple[str, ...] = ()  # new files that no commit holds, and that may be why


@dataclass
class Scales:
    """The checks of one claimed Story."""

    site: Site
    prover: Prover
    checks: tuple[str, ...]
    may_fall_back: bool  # team.md has no `prepare`, so a fresh checkout may lack what the checks need
    _on_base: dict[str, Proof] = field(default_factory=dict)

    def weigh(self, base: str, commit: str) -> Weighed:
        try:
            proof = self.prover.prove(commit, self.checks)
        except ChecksUsersCopy as error:
            if self.site.worktree:
                raise
            return Weighed(replace(self._in_place(commit), borrowed=error.use.what), "borrowed")
        if proof.passed:
            return Weighed(proof, "borrowed" if proof.borrowed else "")
        before = {check.command: check for check in self._base(base, proof if base == commit else None).red}
        shared = [
            check
            for check in proof.red
            if not base or (check.command in before and check.changed <= before[check.command].changed)
        ]
        ignored = self._new_ignored_files()
        if not self._can_fall_back or len(shared) < len(proof.red) or self._explain(commit, ignored):
            return Weighed(proof, "", tuple(check.command for check in shared if base), tuple(ignored))
        placed = self._in_place(commit)
        return Weighed(placed, "no_prepare", _failing_alike(placed, proof) if base else ())

    def weigh_in_place(self, why: str, base: str = "") -> Weighed:
        placed = self._in_place(base)
        if placed.passed or not base:
            return Weighed(placed, why)
        return Weighed(placed, why, _failing_alike(placed, self._base(base)))

    def makes(self, names: Sequence[str]) -> bool:
        """Whether all of these are untracked files that the checks write, and so no forgotten work."""
        top = self.site.top
        if not self.checks or set(names) - set(read_status(top).untracked) or not (commit := head(top)):
            return False
        with suppress(ChecksUsersCopy):
            proof = self.prover.once(commit, self.checks)
            if proof.passed or not self._can_fall_back or set(names) <= set(proof.made):
                return set(names) <= set(proof.made)
        before = {name: changed_at(top / name) for name in names}
        self.prover.runner.run(self.checks, self.site.folder)
        return all(changed_at(top / name) != before[name] for name in names)

    @property
    def _can_fall_back(self) -> bool:
        """From a worktree inside the checkout, Node would walk up and test the user's own packages."""
        top, checkout, packages = self.site.top, self.site.checkout, "node_modules"
        helped = checkout in top.parents and lends_code(checkout / packages, checkout, top / packages)
        return self.may_fall_back and not helped

    def _in_place(self, commit: str) -> Proof:
        site, runner = self.site, self.prover.runner
        if not site.worktree:
            if commit and commit != commit_of(site.checkout, "HEAD"):
                raise NeedsHuman(
                    f"The checks need {site.checkout}, which has moved off the work. Switch it back."
                )
            return with_rerun(
                lambda: self.prover.alone(lambda: Proof(tuple(runner.run(self.checks, site.folder))))
            )
        if (use := find_outside_use(runner, self.checks, site.folder, site.checkout)) and use.is_code:
            raise ChecksUsersCopy(use)
        before = set(read_status(site.top).untracked)
        proof = with_rerun(
            lambda: self.prover.alone(
                lambda: Proof(tuple(runner.run_watched(self.checks, site.folder, commit)))
            )
        )
        if made := sorted(set(read_status(site.top).untracked) - before):
            site.change(readied=(*site.place.readied, *made))
        return proof

    def _base(self, base: str, known: Proof | None = None) -> Proof:
        if base and base not in self._on_base:
            with suppress(ChecksUsersCopy):  # Mending that may be the work.
                self._on_base[base] = known or self.prover.once(base, self.checks)
        return self._on_base.get(base, Proof())

    def _new_ignored_files(self) -> list[str]:
        """Those that agents wrote, and that could be forgotten source: no log, and nothing compiled."""
        top, place = self.site.top, self.site.place
        names = ignored_since(top, place.prepared or place.began)
        names = [
            name
            for name in names
            if not name.endswith(".log") and not PurePosixPath(name).name.startswith(".env")
        ]
        return [name for name in names if (top / name).is_file() and _is_text(top / name)]

    def _explain(self, commit: str, ignored: list[str]) -> bool:
        """Whether those files alone make the checks pass.

        Then they are the work, and no lack of the checkout.
        """
        return bool(ignored) and self.prover.once(commit, self.checks, ignored).passed


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(8000)  # git's own test


def _failing_alike(placed: Proof, fresh: Proof) -> tuple[str, ...]:
    """The checks that fail in place as they do afresh, and so not for want of what is installed there."""

    def gist(check: Check) -> str:
        return re.sub(r"/\S+|\d+", "", check.tail(15))[-1000:]

    afresh = {check.command: check for check in fresh.red}
    return tuple(
        check.command
        for check in placed.red
        if (other := afresh.get(check.command))
        and check.status == other.status
        and SequenceMatcher(None, gist(check), gist(other), autojunk=False).ratio() > 0.8
    )
