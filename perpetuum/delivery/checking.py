"""Running a delivery's checks, and what they leave in its state."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from perpetuum.delivery.state import DeliveryState, FlakyRun, KnownIssue
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import Worktree
from perpetuum.work.checks.borrowing import find_outside_use
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import ChecksUsersCopy, Prover
from perpetuum.work.checks.result import Check, Proof
from perpetuum.work.checks.runner import settings_for

if TYPE_CHECKING:
    from perpetuum.harness.team.settings import Team


class DeliveryChecks(Checker):
    """One command's use of the checks, with the settings of the project that works in that folder, if any."""

    def __init__(self, root: Repository, state: DeliveryState, worktree: Worktree | None = None) -> None:
        runner, team = settings_for(root)
        prover = Prover(
            # A worktree lies inside the checkout, and whoever calls may have its tools on their PATH.
            runner.moved(worktree.path, root.path) if worktree else runner,
            root,
            label=worktree.name if worktree else "delivery",
            prepare=prepare_commands(state, team),
            copy=team.copy if team else (),
            workplace=worktree.repository if worktree else None,
            end_strays=self._end_servers,
        )
        super().__init__(prover, state.checks)
        self._known_red = {issue.command for issue in state.known_issues if not issue.outcome}
        self._is_empty = state.is_empty
        self.revision = f"refs/heads/{state.target}"
        self.notices: list[str] = []  # for whoever ran the command
        self.flaky: list[FlakyRun] = []
        self.remarks: list[str] = []  # for the human too

    def check(self, base: str, commit: str) -> Proof:
        """Prove a commit in a fresh checkout, and note what makes a pass less than sure."""
        from perpetuum.delivery.servers import users_servers

        self.revision = commit
        proof = self.prover.prove(commit, self.commands)
        outputs = {check.command: check.tail() for check in proof.checks}
        for red in proof.flaky:
            run = FlakyRun(red.command, commit, red.tail(), outputs.get(red.command, ""))
            self.flaky.append(run)
            self.notices.append(
                f"`{run.command}` is flaky. It failed:\n{run.failure}\n"
                f"Then it passed on the same commit:\n{run.success}"
            )
        for server in users_servers(self.prover.checkout, commit, self.commands) if proof.passed else ():
            self.remarks.append(f"{server} ran beside the checks, and may have answered them.")
        if proof.borrowed:
            self.remarks.append(f"{proof.borrowed}, so it may not pass in a fresh clone.")
        failed = [check.command for check in proof.red if check.command not in self._known_red]
        if failed and base != commit and not self._is_empty:
            before = {check.command for check in self._base(base).red}
            return replace(proof, red_on_base=tuple(command for command in failed if command in before))
        return proof

    def try_out(self, worktree: Worktree, loose: Sequence[str]) -> Sequence[Check]:
        """Run them on the worktree's files as they are, with the `loose` ones that are not committed."""
        root, path, tip = worktree.checkout, worktree.path, worktree.checkout.require_tip(worktree.branch)
        if (root / "node_modules").is_dir() and not (path / "node_modules").exists():
            # Node would walk up from here, and test the packages of the user's checkout.
            extra = [name for name in loose if (path / name).is_file()]
            return replace(self.prover, end_strays=lambda: False).once(tip, self.commands, extra).checks
        runner = self.prover.runner.moved(root.path, path)
        if (use := find_outside_use(runner, self.commands, path, root)) and use.is_code:
            raise ChecksUsersCopy(use)
        return runner.run_watched(self.commands, worktree.repository, tip)

    def noted(self, state: DeliveryState) -> DeliveryState:
        """The state with each flaky check's latest run, and with the remarks."""
        flaky = {run.command: run for run in (*state.flaky, *self.flaky)}
        remarks = dict.fromkeys((*state.remarks, *self.remarks))
        return replace(state, flaky=tuple(flaky.values()), remarks=tuple(remarks))

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys((*self.notices, *self.remarks)))

    def _end_servers(self) -> bool:
        from perpetuum.delivery.servers import end_servers

        own = self.prover.workplace.path if self.prover.workplace else None
        ended = end_servers(self.prover.checkout, own, self.revision, self.commands)
        self.notices += [
            f"Ended {server}, which was left running and could answer a check." for server in ended
        ]
        return bool(ended)


def prepare_commands(state: DeliveryState, team: "Team | None") -> tuple[str, ...]:
    """The delivery's own, or else the project's."""
    return (state.prepare,) if state.prepare else (team and team.prepare) or ()


def check_commit(state: DeliveryState, root: Repository, commit: str) -> Sequence[Check]:
    """How the target stands with no task's work in it. An empty project is not expected to pass."""
    return () if state.is_empty else DeliveryChecks(root, state).check(commit, commit).checks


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
