"""Running the checks where they prove the most, and finding out why they are red."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path, PurePosixPath

from perpetuum.git.repository import Repository
from perpetuum.git.status import changed_at, ignored_since, read_status
from perpetuum.harness.stories.evidence import Loss, TestEvidence
from perpetuum.work.checks.borrowing import find_outside_use
from perpetuum.work.checks.proving import ChecksUsersCopy, NeedsHuman, Prover
from perpetuum.work.checks.result import Check, Proof


@dataclass
class Checker:
    """The checks of one Story, task or merge."""

    prover: Prover
    commands: tuple[str, ...]
    may_fall_back: bool = False  # there is no `prepare`, so a fresh checkout may lack what the checks need
    borrows: bool = False  # in place, they get the ignored files of the user's checkout
    since: float = 0  # ignored files that were written after this may be forgotten work
    made: set[str] = field(default_factory=set)  # untracked files that they have written in place
    merges: dict[tuple[str, ...], str] = field(default_factory=dict)  # by base, tip and message
    compares_tests: bool = True
    protect: tuple[str, ...] = ()
    holds: Callable[[Loss], bool] = lambda loss: False  # by default, losses are only told: in `Proof.tests`
    evidence: dict[str, TestEvidence] = field(default_factory=dict)  # by `Proof.key`
    approved: str = ""  # the key of what passed in an earlier run, and has waited for the human since
    side_runs: dict[str, tuple[Check, ...]] = field(default_factory=dict)
    measure: Callable[[str, str], None] | None = None  # gets a base and a green commit, and may refuse
    _passed: dict[tuple[str, str], Proof] = field(default_factory=dict)
    _on_base: dict[str, Proof] = field(default_factory=dict)

    def check(self, base: str, commit: str) -> Proof:
        """Check a commit, unless it has passed. A red one is tried again: its cause may lie outside it."""
        proof = self._passed.get((base, commit)) or self._check(base, commit)
        self.prover.runner.before_each()  # Whoever asked may have given up meanwhile.
        if proof.passed:
            self._passed[base, commit] = proof
        return proof

    @property
    def compared(self) -> tuple[str, ...]:
        """The commands that may also run on commits that never land. A delivery's would close it."""
        return tuple(each for each in self.commands if not each.startswith("perpetuum deliver "))

    @contextmanager
    def against(self, base: str) -> Iterator[None]:
        """Meanwhile, the checks are told of that base, and name their tests."""
        plain = self.prover
        self.prover = replace(plain, runner=replace(plain.runner, base=base, names_tests=self.compares_tests))
        try:
            yield
        finally:
            self.prover = plain

    def check_in_place(self, why: str, base: str = "") -> Proof:
        placed = replace(self._in_place(base), why_in_place=why)
        if placed.passed or not base:
            return placed
        return replace(placed, red_on_base=_failing_alike(placed, self._base(base)))

    def makes(self, names: Sequence[str]) -> bool:
        """Say whether all of these are untracked files that the checks write, and so no forgotten work."""
        top = self._top
        if not self.commands or {*names} - {*read_status(top).untracked} or not (commit := top.head()):
            return False
        if any({*names} <= {*proof.made} for proof in self._passed.values()):
            return True
        with suppress(ChecksUsersCopy):
            proof = self.prover.once(commit, self.commands)
            if proof.passed or not self.may_fall_back or set(names) <= set(proof.made):
                return set(names) <= set(proof.made)
        before = {name: changed_at(top / name) for name in names}
        with self.prover.turn():
            self.prover.runner.run(self.commands, top / self.prover.subfolder)
        return all(changed_at(top / name) != before[name] for name in names)

    def _check(self, base: str, commit: str) -> Proof:
        try:
            proof = self.prover.prove(commit, self.commands)
        except ChecksUsersCopy as error:
            if self._top != self.prover.checkout:
                raise
            placed = self._in_place(commit)
            return replace(placed, borrowed=error.use.what, why_in_place="borrowed", on_users_copy=True)
        if proof.passed:
            return replace(proof, why_in_place="borrowed" if proof.borrowed else "")
        before = {check.command: check for check in self._base(base, proof if base == commit else None).red}
        shared = tuple(
            check.command
            for check in proof.red
            if not base or (check.command in before and check.changed <= before[check.command].changed)
        )
        ignored = self._new_ignored_files()
        # A check that passes on its own repairs would do so in place too, where nothing watches it.
        repairs = any(check.changed and not check.status for check in proof.red)
        lacks_nothing = not self.may_fall_back or len(shared) < len(proof.red) or repairs
        # If those files alone make the checks pass, they are the work, and no lack of the checkout.
        if lacks_nothing or (ignored and self.prover.once(commit, self.commands, ignored).passed):
            return replace(proof, red_on_base=shared if base else (), ignored=ignored)
        placed = self._in_place(commit)
        alike = _failing_alike(placed, proof) if base else ()
        return replace(placed, why_in_place="no_prepare", red_on_base=alike)

    @property
    def _top(self) -> Repository:
        return self.prover.workplace or self.prover.checkout

    def _in_place(self, commit: str) -> Proof:
        prover, top, commands = self.prover, self._top, self.commands
        runner, folder = prover.runner, top / prover.subfolder
        if top == prover.checkout:
            if commit and commit != top.head():
                raise NeedsHuman(f"The checks need {top}, which has moved off the work. Switch it back.")
            return prover.with_rerun(lambda: Proof(runner.run(commands, folder)))
        with _linked_ignored(prover.checkout if self.borrows else None, top):
            use = find_outside_use(runner, commands, folder, prover.checkout)
            if use and use.is_code:
                raise ChecksUsersCopy(use)
            before, there = set(read_status(top).untracked), top.at(folder)
            proof = prover.with_rerun(lambda: Proof(runner.run_watched(commands, there, commit)))
            self.made |= set(read_status(top).untracked) - before
        return replace(proof, made=tuple(self.made))

    def _base(self, base: str, known: Proof | None = None) -> Proof:
        if base and base not in self._on_base:
            with suppress(ChecksUsersCopy):  # Mending that may be the work.
                self._on_base[base] = known or self.prover.once(base, self.commands)
        return self._on_base.get(base, Proof())

    def _new_ignored_files(self) -> tuple[str, ...]:
        """Return those that agents wrote, and that could be forgotten source: no log, nothing compiled."""
        return tuple(
            name
            for name in ignored_since(self._top, self.since)
            if not name.endswith(".log") and not PurePosixPath(name).name.startswith(".env")
            if _is_text(self._top / name)
        )


@contextmanager
def _linked_ignored(checkout: Repository | None, top: Repository) -> Iterator[None]:
    """With no `prepare` and no agent at work, only the user's checkout has what the checks need installed."""
    links = []
    for name in read_status(checkout).ignored if checkout else ():
        with suppress(OSError):
            (top / name).symlink_to(Path(str(checkout), name))
            links.append(top / name)
    try:
        yield
    finally:
        for link in filter(Path.is_symlink, links):
            link.unlink()


def _is_text(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" not in file.read(8000)  # git's own test


def _failing_alike(placed: Proof, fresh: Proof) -> tuple[str, ...]:
    """Return the checks that fail in place as they do afresh, and so not for want of what is installed."""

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
