"""Telling from the outcomes of the runs which old tests are lost. It starts no process."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import PurePosixPath

from perpetuum.harness.stories.evidence import CANNOT_LOAD, EMPTIED, FAILED, GONE, PASSED, SKIPPED, Loss
from perpetuum.work.checks.junit import UNLOADABLE
from perpetuum.work.checks.result import Check, TestOutcome
from perpetuum.work.evidence.declared import SKIPS, Declared, Sources, family, titles
from perpetuum.work.evidence.emptied import is_emptied

# New code without its new tests is covered less, and that is no loss.
_COVERAGE = re.compile(r"(?i)coverage.*(?:threshold|not reached|less than|not me[e]?t)")
_FAILURES = re.compile(
    r"\b[1-9]\d* fail(?:ed|ing|ures?)\b|^\W*(?:FAIL(?:ED)?|not ok)\b|AssertionError|\bfail(?:ures)?[= ]+[1-9]"
)
_XFAIL = r"mark\.xfail(?!\(\s*(?!reason|strict|run|raises|\)))"  # without a condition
_ONLY = re.compile(
    r"\b(?:it|test|describe|suite|context)(?:\.\w+)*\.only\b|(?<![\w.])f(?:it|describe)\(\s*['\"`]"
)
_MOST_PAIRS = 250_000


@dataclass
class Comparison:
    """The old tests' fate, added to check by check."""

    before: Sources  # the changed files that hold tests
    after: Sources
    lowers_coverage: bool = False  # the change edits how much of it the checks demand
    losses: dict[str, Loss] = field(default_factory=dict)  # by name
    moved: dict[str, str] = field(default_factory=dict)  # from old families to new ones
    still_failing: list[str] = field(default_factory=list)

    def add(self, base: Check, old_tests: Check, own: Check) -> None:
        """Compare one check on the base, with the old tests on the new code, and on the commit itself."""
        held = passing(base)
        broken = {name: outcome for name, outcome in old_tests.tests.items() if _is_red(outcome)}
        self.still_failing += [name for name in broken if name in base.tests and name not in held]
        # A file that does not load is reported as one more test, or not at all.
        strange = {name: outcome for name, outcome in broken.items() if name not in base.tests}
        unrun = set() if old_tests.passed and not strange else {*held} - {*old_tests.tests}
        for name in held:
            for outcome in (old_tests.tests.get(name), own.tests.get(name)):
                if outcome and outcome.state != PASSED:
                    self._lose(name, SKIPPED if outcome.state == SKIPPED else FAILED, outcome.message)
        explained = any(name in broken for name in held)
        if unrun and (strange or not explained):
            # A test in a source file moves with it, so it may have run and failed under the commit's name.
            loads = bool(strange) and all(n in own.tests and strange[n].state == FAILED for n in strange)
            messages = [outcome.message for outcome in strange.values()]
            self._lose_check(old_tests, "\n".join(messages[:3]), loads=loads)
        elif base.passed and not old_tests.passed and not explained:
            if self.lowers_coverage or not _lacks_only_coverage(old_tests):
                self._lose_check(old_tests, loads=not UNLOADABLE.search(old_tests.output))
        elif not base.passed and not base.tests and not old_tests.passed:
            self.still_failing.append(base.command)
        absent = [name for name in held if name not in own.tests and name not in unrun]
        proved = {*passing(old_tests)}
        for name in self._without_successor(absent, base, own, proved):
            self._lose(name, GONE)
        for name in (name for name in held if name not in unrun and self.before.tests):
            if old := self.before.find(name):
                new = self.after.find(self.moved.get(family(name), name))
                if name in own.tests and name not in old_tests.tests and not (new and old.is_kept_in(new)):
                    self._lose(name, GONE)
                elif new and _expects_failure(self.after, new) and not _expects_failure(self.before, old):
                    self._lose(name, SKIPPED)  # While it passes all the same, its report does not say so.
                elif new and self._is_emptied(old, new):
                    self._lose(name, EMPTIED)

    def add_unnamed(self, named: Iterable[str]) -> None:
        """Find removed and skipped tests by their source, in the languages that no report speaks of."""
        reported = {title for name in named for title in titles(name)}
        covered = {_language(test.file) for test in self.before.tests if test.name in reported}
        old = [test for test in self.before.tests if _language(test.file) not in covered]
        left = list(self.after.tests)
        pairs = {
            test: _take(left, [n for n in left if (n.name, n.file) == (test.name, test.file)]) for test in old
        }
        for test in old:
            new = pairs[test] or _take(left, [n for n in left if n.name == test.name or test.is_kept_in(n)])
            if test.is_off:
                continue
            if not new or new.is_off or len(SKIPS.findall(new.source)) > len(SKIPS.findall(test.source)):
                how, after = (SKIPPED, new.source) if new else (GONE, "")
                self._add(Loss(test.name, how, test.file, test.source, after))
            elif self._is_emptied(test, new):
                self._add(Loss(test.name, EMPTIED, test.file, test.source, new.source))
            elif not pairs[test]:
                self.moved[test.name] = new.name
        for file in {test.file for test in old} & {*self.after.texts}:
            if _skips_around(self.after, file) > _skips_around(self.before, file):
                self._add(Loss(file, SKIPPED))

    def keep_repeated(self, first: "Comparison", named: Collection[str]) -> None:
        """Keep the losses that an earlier comparison found too, whose base had the tests `named`.

        A name may differ in each run, by a temporary folder or a random case. Then its title must do.
        """
        lost = {_title(family(name)) for name in first.losses}
        self.losses = {
            name: loss
            for name, loss in self.losses.items()
            if name in first.losses or (name not in named and _title(family(name)) in lost)
        }

    def _without_successor(self, absent: list[str], base: Check, own: Check, proved: set[str]) -> list[str]:
        """Return the absent tests that have not just been moved, renamed or given other cases."""
        if not absent:
            return []
        had, has = Counter(map(family, passing(base))), Counter(map(family, passing(own)))
        known = {*map(family, base.tests)}
        fresh = {family(name): self.after.find(name) for name in passing(own) if family(name) not in known}
        groups: dict[str, list[str]] = {}
        for name in absent:
            groups.setdefault(family(name), []).append(name)
        lost = []
        for group, names in groups.items():
            if has[group] >= had[group] or any(new.startswith(f"{group} > ") for new in fresh):
                continue
            old, holds = self.before.find(names[0]), proved.issuperset(names)
            roomy = [new for new in fresh if has[new] >= had[group] - has[group]]
            if len(roomy) * len(groups) > _MOST_PAIRS:
                roomy = [new for new in roomy if _title(new) == _title(group)]
            roomy.sort(key=lambda new: _title(new) != _title(group))
            heirs = (new for new in roomy if _succeeds(group, old, new, fresh[new], holds=holds))
            if heir := next(heirs, None):
                self.moved[group] = heir
                has[heir] -= had[group] - has[group]
            else:
                lost += names
        return lost

    def _is_emptied(self, old: Declared, new: Declared) -> bool:
        return old.source != new.source and is_emptied(old.body, new.body, self._new_bodies)

    @cached_property
    def _new_bodies(self) -> list[str]:
        """The tests that are new or changed, into which an assertion may have moved."""
        old = {test.source for test in self.before.tests}
        return [test.body for test in self.after.tests if test.source not in old]

    def _lose(self, name: str, how: str, output: str = "") -> None:
        old, new = self.before.find(name), self.after.find(name)
        file, before = (old.file, old.source) if old else ("", "")
        self._add(Loss(name, how, file, before, new.source if new else "", output=output))

    def _lose_check(self, check: Check, output: str = "", *, loads: bool) -> None:
        how = FAILED if loads or check.status is None else CANNOT_LOAD
        output = output or f"{check.tail(15)}\n{check.summary}".strip()
        self._add(Loss(check.command, how, output=output))

    def _add(self, loss: Loss) -> None:
        self.losses.setdefault(loss.name, loss)


def passing(check: Check) -> list[str]:
    return [name for name, outcome in check.tests.items() if outcome.state == PASSED]


def sort_new_tests(
    base: Check, new_tests: Check, own: Check, moved: Collection[str]
) -> Mapping[str, list[str]]:
    """Return the new tests by their state on the old code. An old one counts if it was changed to fail."""
    found: dict[str, list[str]] = {FAILED: [], PASSED: [], CANNOT_LOAD: []}
    reds = {name: outcome for name, outcome in new_tests.tests.items() if _is_red(outcome)}
    # After a real failure a runner may stop, and then an absent test has only not had its turn.
    unloaded = not reds or any(name not in own.tests or reds[name].state == CANNOT_LOAD for name in reds)
    for name in passing(own):
        there, before = new_tests.tests.get(name), base.tests.get(name)
        if not before and not there:
            if family(name) not in moved and unloaded:
                found[CANNOT_LOAD].append(name)
        elif there and _is_red(there):
            if not (before and _is_red(before)):
                found[there.state].append(name)
        elif there and there.state == PASSED and not before and family(name) not in moved:
            found[PASSED].append(name)
    return found


def _succeeds(name: str, old: Declared | None, heir: str, new: Declared | None, *, holds: bool) -> bool:
    """`holds` says that the old test has passed on the new code, so that no edit can hide a fault."""
    if old and new:
        return old.is_kept_in(new) or (holds and old.name == new.name != "\0")
    if old or new:
        return False
    return _title(name) == _title(heir) or (holds and SequenceMatcher(None, name, heir).ratio() > 0.7)


def _lacks_only_coverage(check: Check) -> bool:
    """A runner that reports too little coverage may report failed tests beside it."""
    others = [] if check.tests else [line for line in check.output.split("\n") if not _COVERAGE.search(line)]
    return bool(_COVERAGE.search(check.tail(25))) and not any(map(_FAILURES.search, others))


def _expects_failure(sources: Sources, test: Declared) -> bool:
    marks = rf"(?m)^(?:pytestmark\b.*{_XFAIL}|@.*{_XFAIL}.*\nclass {re.escape(test.group)}\b)"
    text = sources.texts[test.file]
    return "xfail" in text and bool(re.search(rf"@[\w.]*{_XFAIL}", test.source) or re.search(marks, text))


def _title(name: str) -> str:
    return re.split(r"::| > |\.", name)[-1]


def _is_red(outcome: TestOutcome) -> bool:
    return outcome.state in (FAILED, CANNOT_LOAD)


def _language(file: str) -> str:
    return PurePosixPath(file).suffix


def _take(tests: list[Declared], fitting: list[Declared]) -> Declared | None:
    if fitting:
        tests.remove(fitting[0])
    return fitting[0] if fitting else None


def _skips_around(sources: Sources, file: str) -> int:
    """Count what switches off a whole group of a file's tests."""
    text = sources.texts[file]
    within = sum(len(SKIPS.findall(test.source)) for test in sources.tests if test.file == file)
    return max(0, len(SKIPS.findall(text)) - within) + len(_ONLY.findall(text))
