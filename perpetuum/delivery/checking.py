"""Running a delivery's checks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perpetuum.checks.result import Check
from perpetuum.checks.runner import CheckRunner
from perpetuum.delivery.state import DeliveryState, KnownIssue
from perpetuum.git.worktrees import trial


def run_prepare(runner: CheckRunner, state: DeliveryState, folder: Path) -> list[Check]:
    """Ready a worktree, and return the failure, if any."""
    commands = [state.prepare] if state.prepare else []
    return [check for check in runner.run(commands, folder) if not check.passed]


def check_fresh(runner: CheckRunner, state: DeliveryState, folder: Path) -> list[Check]:
    return run_prepare(runner, state, folder) or runner.run(state.checks, folder)


def check_commit(state: DeliveryState, root: Path, commit: str) -> list[Check]:
    with trial(root, commit) as folder:
        return check_fresh(CheckRunner.for_folder(root), state, folder)


def with_known_issues(state: DeliveryState, checks: Sequence[Check]) -> DeliveryState:
    """Record which checks fail on the target as it stands, and close the issues that no longer do."""
    red = {check.command: KnownIssue(check.command, check.tail(12)) for check in checks if not check.passed}
    others = tuple(issue for issue in state.known_issues if issue.command not in red)
    closed = replace(state, known_issues=others).with_issues_closed("A logged decision changed the checks.")
    return replace(state, known_issues=(*closed.known_issues, *red.values()))


def failures(checks: Sequence[Check]) -> str:
    return "\n\n".join(f"{check.summary}\n{check.tail()}".rstrip() for check in checks if not check.passed)


def red_note(checks: Sequence[Check]) -> str:
    return "; ".join(check.summary for check in checks if not check.passed)
