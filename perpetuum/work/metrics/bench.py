"""Measuring commits in fresh checkouts, under the checks' own sandbox, and one measurement at a time."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from perpetuum.files import locked
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.harness.home import Project
from perpetuum.harness.stories.measurements import Measurement
from perpetuum.harness.team.metrics import Metric
from perpetuum.work.checks.borrowing import find_outside_use
from perpetuum.work.checks.proving import ChecksUsersCopy, Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.checks.writes import watching_writes
from perpetuum.work.metrics.reading import MeasurementFailed, Scale, read_value
from perpetuum.work.metrics.rule import Finding, Pair, Rule, noise_of
from perpetuum.work.metrics.yardstick import edited_yardstick, yardstick_at

SEED = "PERPETUUM_SEED"
_LOCK_POLL_SECONDS = 0.2


class BaseFailed(MeasurementFailed):
    """The commit that the work is compared with gave no value, which is not the work's fault."""


@dataclass(frozen=True)
class _Checkout:
    """A commit that is ready to be measured."""

    runner: CheckRunner
    command: str
    top: Repository
    folder: Path
    scale: Scale

    def read(self, seed: int) -> float:
        runner = replace(self.runner, environment={**self.runner.environment, SEED: str(seed)})
        scratch = self.top / ".git" / "perpetuum-output"
        return self.scale.value_of(read_value(runner, self.command, self.folder, scratch))


@dataclass(frozen=True)
class Bench:
    """What it takes to measure any commit of one project."""

    project: Project
    prover: Prover

    @property
    def records(self) -> Repository:
        return self.prover.private.keeper if self.prover.private else self.prover.checkout

    def edited(self, metric: Metric, base: str, commit: str) -> list[str]:
        return edited_yardstick(metric, self.records, base, commit, self.prover.subfolder)

    def compare(
        self, name: str, metric: Metric, old: str, new: str, rule: Rule
    ) -> tuple[Finding, Measurement]:
        """Measure in pairs until the rule has its answer. Both commits get the older one's yardstick."""
        pairs: list[Pair] = []
        scale = Scale(metric.unit)
        with self._alone(), ExitStack() as stack:
            with blaming_base():
                older = stack.enter_context(self._checkout(metric, old, old, scale))
                seed = _new_seed()
                first = _read_twice(older, seed)
            newer = stack.enter_context(self._checkout(metric, new, old, scale))
            pairs.append((first, newer.read(seed)))
            while not (finding := rule(metric, pairs)):
                # They take turns at going first, so that a machine which warms up or slows favours neither.
                seed = _new_seed()
                early = newer.read(seed) if len(pairs) % 2 else None
                with blaming_base():
                    before = _read_twice(older, seed)
                pairs.append((before, newer.read(seed) if early is None else early))
        olds, news = zip(*pairs, strict=True)
        noise = (noise_of(olds) + noise_of(news)) / 2
        return finding, Measurement(name, _mean(olds), _mean(news), metric.unit, len(pairs), noise)

    def sample(self, metric: Metric, commit: str, base: str, most: int, seconds: float = 0) -> list[float]:
        """Return up to `most` values of one commit. After `seconds`, three are enough."""
        values: list[float] = []
        with self._alone(), self._checkout(metric, commit, base, Scale(metric.unit)) as checkout:
            deadline = time.monotonic() + seconds
            while len(values) < most and (len(values) < 3 or time.monotonic() < deadline):
                values.append(checkout.read(_new_seed()))
        return values

    def measure(self, name: str, metric: Metric, commit: str, base: str) -> Measurement:
        """Return one value, with nothing to compare it with."""
        return Measurement(name, None, self.sample(metric, commit, base, 1)[0], metric.unit)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Two measurements would be each other's noise. Whoever waits here may still give up."""
        with ExitStack() as stack:
            while True:
                self.prover.runner.before_each()
                try:
                    stack.enter_context(locked(self.project.runtime / "measuring.lock", wait=False))
                    break
                except BlockingIOError:
                    time.sleep(_LOCK_POLL_SECONDS)
            yield

    @contextmanager
    def _checkout(self, metric: Metric, commit: str, base: str, scale: Scale) -> Iterator[_Checkout]:
        prover = self.prover
        with prover.fresh_checkout(commit) as top:
            if edited := self.edited(metric, base, commit):
                options = ("--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
                literal = {"GIT_LITERAL_PATHSPECS": "1"}
                top.git("restore", f"--source={base}", *options, stdin="\0".join(edited), variables=literal)
            yardstick = yardstick_at(metric, self.records, base, prover.subfolder)
            self._prepare(top, yardstick)
            runner = prover.runner.moved(prover.checkout.path, top.path)
            runner, folder = replace(runner, timeout=metric.timeout or runner.timeout), top / prover.subfolder
            use = find_outside_use(runner, [metric.command], folder, prover.checkout, prover.workplace)
            if use and use.is_code:
                raise ChecksUsersCopy(use)
            with watching_writes(top.path, yardstick) as written:
                yield _Checkout(runner, metric.command, top, folder, scale)
            if written:
                raise (BaseFailed if commit == base else MeasurementFailed)(
                    f"`{metric.command}` wrote its own yardstick: {name_some(sorted(written))}. "
                    "A file of results belongs under `editable` in team.md."
                )

    def _prepare(self, top: Repository, yardstick: Sequence[str]) -> None:
        """`prepare` runs the commit's own code, such as an install script."""

        def changed() -> set[str]:
            names = top.git("diff", "--no-ext-diff", "--name-only", "-z") if self.prover.prepare else ""
            return {*names.split("\0")} & {*yardstick}

        before = changed()
        if red := self.prover.ready(top):
            raise MeasurementFailed(f"{red.summary}\n{red.tail(15)}".rstrip())
        if names := changed() - before:
            raise MeasurementFailed(f"`prepare` changed the yardstick: {name_some(sorted(names))}")


@contextmanager
def blaming_base() -> Iterator[None]:
    """A measurement that fails meanwhile is not the fault of the work."""
    try:
        yield
    except MeasurementFailed as error:
        raise BaseFailed(str(error)) from None


def _read_twice(checkout: _Checkout, seed: int) -> float:
    """One slip of the base would otherwise stop the Story, or switch a guard off."""
    try:
        return checkout.read(seed)
    except MeasurementFailed:
        return checkout.read(seed)


def _mean(values: Sequence[float]) -> float:
    return values[0] if len(set(values)) == 1 else fmean(values)


def _new_seed() -> int:
    return int.from_bytes(os.urandom(4)) >> 1
