"""The two gates on a commit whose checks are green, and the losses that they find."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from hashlib import sha256

from perpetuum.formats.text import abridged
from perpetuum.git.program import readable
from perpetuum.harness.stories import evidence as ev
from perpetuum.harness.stories.evidence import Loss, TestEvidence
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.junit import UNLOADABLE
from perpetuum.work.checks.own_files import FileKind
from perpetuum.work.checks.result import Check, Proof, TestOutcome
from perpetuum.work.evidence.change import Change
from perpetuum.work.evidence.comparing import Comparison, passing, sort_new_tests
from perpetuum.work.evidence.declared import family
from perpetuum.work.evidence.protected import protected_files
from perpetuum.work.evidence.side_runs import Run, SideRuns
from perpetuum.work.gates.candidate import Candidate

_MOST_NAMES, _MOST_LOSSES = 200, 30
_MOST_DIFF = 8000  # characters, enough for a new CI workflow
_NAMES_TESTS = re.compile(r"\bpytest(?![\w/-])|--test\b")
# An extra run may take this long, and so many times what the same check has taken otherwise.
GRACE = timedelta(seconds=30)
_SLOWER = 4


def check_with_evidence(candidate: Candidate, checker: Checker, check: Callable[[], Proof]) -> Proof:
    """Return what `check` gives, and if that is green, what the tests show.

    It does not pass while the Checker holds one of the losses.
    """
    with checker.against(candidate.base):
        if not checker.compares_tests:
            return check()
        tree = candidate.checkout.git("rev-parse", f"{candidate.commit}^{{tree}}")
        key = _digest(candidate.base, tree, checker.commands, checker.protect)
        runs = SideRuns(checker, candidate.checkout, in_place=False)
        known = runs.known(candidate.commit) if key == checker.approved else {}
        proof = Proof(tuple(known.values())) if known and len(known) == len(checker.commands) else check()
        if not proof.passed:
            return proof
        if key not in checker.evidence:
            checker.evidence[key] = _Verification(candidate, checker, proof).evidence()
    tests = checker.evidence[key]
    return replace(proof, tests=tests, held=tuple(filter(checker.holds, tests.losses)), key=key)


class _Verification:
    def __init__(self, candidate: Candidate, checker: Checker, proof: Proof) -> None:
        self._checker, self._prover = checker, checker.prover
        self._change = Change(candidate, checker.compared, checker.prover.subfolder)
        self._own: Run = {check.command: check for check in proof.checks if check.command in checker.compared}
        # A borrowed tool is there for a fresh checkout too.
        self._in_place = proof.why_in_place in ("no_prepare", "no_commit") or proof.on_users_copy
        self._misleads = proof.on_users_copy and "editable" not in proof.borrowed
        self._runs = SideRuns(checker, candidate.checkout, self._in_place)

    def evidence(self) -> TestEvidence:
        change = self._change
        self._runs.keep(change.commit, list(self._own.values()))
        tests = self._of_tests() if self._own and change.base and change.new else TestEvidence()
        names = protected_files(change.new, self._checker.protect, self._prover.subfolder)
        protected = [Loss(name, ev.PROTECTED, name, diff=change.diff([name])) for name in names]
        return replace(tests, losses=(*self._shown(tests.losses), *self._shown(protected)))

    def _of_tests(self) -> TestEvidence:
        change, own = self._change, self._own
        if self._in_place and self._test_files and not self._can_run_aside():
            names = [name for name in self._test_files if change.existed(name)]
            edited = [name for name in names if re.search(r"(?m)^-| → ", change.diff([name]))]
            losses = tuple(Loss(name, ev.UNTRIED, name, diff=change.diff([name])) for name in edited)
            old = ev.FAILED if losses else ev.NONE
            return TestEvidence(old, lost=tuple(edited), unsure=self._listed(names), losses=losses)
        base, found = self._compare(again=False)
        if found.losses:  # A test may be flaky, or the base's result may be older than this machine's tools.
            first, named = found, {name for check in base.values() for name in check.tests}
            base, found = self._compare(again=True)
            found.keep_repeated(first, named)
        held = {name for check in base.values() for name in passing(check)}
        by_name = any(check.tests for check in (*base.values(), *own.values()))
        had_tests = held or any(check.passed and not own[check.command].tests for check in base.values())
        tests = TestEvidence(
            old=ev.FAILED if found.losses else ev.PASSED if had_tests else ev.NONE,
            by_name=by_name,
            old_count=len(held),
            lost=self._listed(found.losses),
            moved=self._listed(found.moved),
            still_failing=self._listed(found.still_failing),
            unsure=self._listed([*change.changed_examples(), *([] if by_name else change.changed_setup())]),
            losses=tuple(found.losses.values()),
        )
        return self._with_new_tests(tests, base, found)

    @cached_property
    def _test_files(self) -> list[str]:
        """The changed files that hold tests or check settings, wholly or in part."""
        change = self._change
        programs = (name for command in self._own for name in change.programs_of(command))
        return list(dict.fromkeys([*change.old_tests, *programs, *sorted(change.likely_fixtures)]))

    @property
    def _edits_tests(self) -> bool:
        """Whether it does more to the tests than to add files."""
        return any(map(self._change.existed, self._test_files))

    def _can_run_aside(self) -> bool:
        if self._misleads:
            return False
        run = self._runs.run(self._change.commit, self._limit())
        return bool(run) and all(check.passed for check in run.values())

    def _compare(self, *, again: bool) -> tuple[Run, Comparison]:
        change, own = self._change, self._own
        base = {} if self._in_place else self._base(again)
        limit, runs = self._limit(base.values()), dict[frozenset[str], Run]()

        def with_old_tests(command: str, fixtures: frozenset[str] = frozenset()) -> Check:
            if not (more := change.programs_of(command) | fixtures) and not change.old_tests:
                return own[command]
            if more not in runs:
                runs[more] = self._runs.run(change.old_tests_on_new_code(more), limit, again=again)
            return runs[more].get(command, Check(command, 1, "`prepare` failed with the old tests.", 0))

        old_tests = {command: with_old_tests(command) for command in own}
        # Where the base could not be tried, each old test is taken to have passed there.
        for command, check in old_tests.items():
            if command not in base or base[command].status is None:
                ran = [name for name, outcome in check.tests.items() if outcome.state != ev.SKIPPED]
                is_new = not self._is_old(command) or not (check.tests or check.passed or self._edits_tests)
                tests = dict.fromkeys(ran, TestOutcome(ev.PASSED))
                base[command] = Check(command, int(is_new), "", check.seconds, tests={} if is_new else tests)
        found = Comparison(change.before, change.after, change.lowers_coverage())
        for command in own:
            found.add(base[command], old_tests[command], own[command])
            # In a run of their own: if one is the product after all, its old version would hide a fault.
            if change.likely_fixtures:
                found.add(base[command], with_old_tests(command, change.likely_fixtures), own[command])
        # A test may have moved from one check to another.
        elsewhere = {name for check in own.values() for name in passing(check)}
        for name, loss in list(found.losses.items()):
            if loss.how == ev.GONE and name in elsewhere and loss.before == loss.after:
                del found.losses[name]
        # Also where the base is red, since the quickest way to green is then to take a test away.
        if any(not check.tests for check in base.values()):
            found.add_unnamed(name for check in base.values() for name in check.tests)
        if not found.losses:
            # What a red check starts may be the product, and the lines that went may be its fault.
            programs = [name for each in own if base[each].passed for name in change.programs_of(each)]
            for name in change.emptied_scripts(programs):
                found.losses[name] = Loss(name, ev.EMPTIED, name, diff=change.diff([name]))
        found.still_failing = [
            name for name in found.still_failing if self._edits_tests and self._is_old(name)
        ]
        return base, found

    def _is_old(self, name: str) -> bool:
        """A Story's own check may name a test file that only the Story brings."""
        return not any(file in name and not self._change.existed(file) for file in self._test_files)

    def _base(self, again: bool) -> Run:
        """Return the base's checks, with no run if they are known or could show nothing."""
        change, known = self._change, {} if again else self._runs.known(self._change.base)
        telling = bool(self._test_files or change.of_kind(FileKind.MANIFEST))
        if not telling and not any(check.tests for check in self._own.values()):
            # The code may end the runner before it has reported, and with a status of 0.
            telling = bool(self._prover.runner.reports) or any(map(_NAMES_TESTS.search, change.script_texts))
        needed = [
            command
            for command, check in self._own.items()
            if telling or check.tests or _NAMES_TESTS.search(command) or again
        ]
        return dict(known if {*needed} <= {*known} else self._runs.run(change.base, again=True))

    def _with_new_tests(self, tests: TestEvidence, base: Run, found: Comparison) -> TestEvidence:
        change, own = self._change, self._own
        known = {(test.name, test.source) for test in change.before.tests}
        moved = {*found.moved.values()}
        declared = [t for t in change.after.tests if (t.name, t.source) not in known and t.name not in moved]
        written = [
            name
            for name in change.new_tests
            if change.kinds[name] in (FileKind.TEST, FileKind.CODE) and change.exists(name)
        ]
        if not written:  # They may lie in a new source file.
            return replace(tests, new=ev.CANNOT_LOAD if declared else ev.NONE, new_count=len(declared))
        if change.new_tests == change.new:  # The code is the same.
            run = own
        else:
            run = self._runs.run(change.new_tests_on_old_code(), self._limit(base.values()))
        if any(check.status is None for check in run.values()):
            return replace(tests, new=ev.FAIL_ON_BASE, timed_out=True)
        names: dict[str, list[str]] = {ev.FAILED: [], ev.PASSED: [], ev.CANNOT_LOAD: []}
        unnamed = set() if run else {ev.CANNOT_LOAD}
        for command, check in run.items():
            if own[command].tests:
                for state, some in sort_new_tests(base[command], check, own[command], moved).items():
                    names[state] += some
            elif not tests.by_name and (base[command].passed or not self._is_old(command)):
                unloadable = UNLOADABLE.search(check.output)
                unnamed.add(ev.PASSED if check.passed else ev.CANNOT_LOAD if unloadable else ev.FAILED)
        if change.after.tests and not declared:
            unnamed.discard(ev.PASSED)
        verdicts = {ev.FAILED: ev.FAIL_ON_BASE, ev.CANNOT_LOAD: ev.CANNOT_LOAD, ev.PASSED: ev.PASS_ON_BASE}
        state = next((state for state in verdicts if names[state] or state in unnamed), "")
        return replace(
            tests,
            new=verdicts.get(state, ev.NONE),
            new_count=len({*names.get(state, ())}),
            fail_on_base=self._listed(names[ev.FAILED]),
            pass_on_base=self._listed(names[ev.PASSED]),
            cannot_load=self._listed(names[ev.CANNOT_LOAD]),
        )

    def _limit(self, more: Iterable[Check] = ()) -> timedelta:
        longest = max(check.seconds for check in (*self._own.values(), *more))
        return GRACE + _SLOWER * timedelta(seconds=longest)

    def _shown(self, losses: Sequence[Loss]) -> list[Loss]:
        """Return the losses fit to be stored: one for all the cases of a test, each with its key, and few."""
        groups: dict[tuple[str, str], list[Loss]] = {}
        for loss in losses:
            groups.setdefault((family(loss.name) if loss.before else loss.name, loss.how), []).append(loss)
        shown = []
        for (name, how), cases in groups.items():
            loss = cases[0]
            if not loss.diff and loss.before == loss.after:
                loss = replace(loss, diff=self._cause)
            key = _digest([case.name for case in cases], how, loss.before, loss.after, loss.diff)
            shown.append(replace(loss, name=name if cases[1:] else loss.name, count=len(cases), key=key))
        if rest := shown[_MOST_LOSSES:]:
            count, key = sum(loss.count for loss in rest), _digest([loss.key for loss in rest])
            listed = "\n".join(loss.name for loss in rest)
            shown[_MOST_LOSSES:] = [Loss("…", rest[0].how, output=listed, count=count, key=key)]
        return list(map(self._cleaned, shown))

    def _cleaned(self, loss: Loss) -> Loss:
        return replace(
            loss,
            name=self._clean(loss.name),
            file=self._clean(loss.file),
            before=self._clean(loss.before),
            after=self._clean(loss.after),
            diff=self._clean(loss.diff, _MOST_DIFF),
            output=self._clean(loss.output),
        )

    @cached_property
    def _cause(self) -> str:
        """The diff of the tests and check files, with those that existed first."""
        change = self._change
        names = dict.fromkeys([*change.changed_setup(), *self._test_files])
        return change.diff(sorted(names, key=lambda name: not change.existed(name)))

    def _listed(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self._clean, list(dict.fromkeys(names))[:_MOST_NAMES]))

    def _clean(self, text: str, size: int = 2000) -> str:
        return text and abridged(self._prover.runner.mask(readable(text)), size)


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:16]
