"""Replay a repository's last 40 changes of code through the test gates, and count those that would be held.

    python -m tests.evidence.replay CLONE '*.py' 'pytest -q' [REPORT]

It runs the project's code with no sandbox, and adds objects to the clone.
"""

import os
import sys
from collections import Counter
from pathlib import Path

from perpetuum.git.repository import Repository
from perpetuum.harness.stories.evidence import PROTECTED
from perpetuum.harness.stories.proved import headline, proof_line
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.evidence.verifying import check_with_evidence
from perpetuum.work.gates import Candidate

COMMITS = 40


def replay(folder, pattern, check, *reports):
    clone, tally = Repository(Path(folder).resolve()), Counter()
    checker = Checker(Prover(CheckRunner(os.environ, reports=reports), clone), (check,), holds=bool)
    log = clone.git("log", "--first-parent", f"-{COMMITS}", "--format=%H %P", "--", pattern)
    for commit, base, *_ in map(str.split, reversed(log.splitlines())):
        candidate = Candidate(clone, clone, base, commit, ((base, commit),))
        proof = check_with_evidence(candidate, checker, lambda: checker.check(base, commit))  # noqa: B023
        print(clone.git("log", "-1", "--format=%h %s", commit)[:70], "|", proof_line(proof.tests, "en"))
        for line in [*(red.summary for red in proof.red), *(headline(loss, "en") for loss in proof.held)]:
            print(f"    {line}", flush=True)
        causes = sorted({"protected files" if loss.how == PROTECTED else "tests" for loss in proof.held})
        tally["red" if proof.red else f"held for {' and '.join(causes)}" if causes else "landed"] += 1
        if proof.tests:
            tally[f"new: {proof.tests.new}"] += 1
    print(dict(sorted(tally.items())))


if __name__ == "__main__":
    replay(*sys.argv[1:])
