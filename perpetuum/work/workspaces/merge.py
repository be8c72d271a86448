"""`workspace: merge`: a Story is done when the target has moved to its checked merge."""

from perpetuum.i18n import N_
from perpetuum.work.checks.checker import Checker
from perpetuum.work.landing import Destination
from perpetuum.work.merging import checked_merge
from perpetuum.work.workspaces.base import Outcome, OwnWork
from perpetuum.work.workspaces.worktree import WorktreeWorkspace


class MergeWorkspace(WorktreeWorkspace):
    description = N_("in a private repository, on a branch for each Story that is merged when it is done")
    whereabouts = N_("Merged into {branch}.")
    changes_checkout, publishes = True, False

    def prove(self, checker: Checker, message: str, *, lands: bool) -> Outcome:
        record, own = self.record, OwnWork()

        def note_own_work(tip: str) -> None:
            nonlocal own
            own = self.own_work_at(tip)

        destination = Destination(self.checkout, record.target, self.project.home)
        landing = checked_merge(
            self.worktree,
            destination,
            checker,
            message,
            began_at=record.base,
            spare=record.readied,
            on_merged=note_own_work,
            lands=lands,
        )
        base = own.spans[0][0] if own.spans and landing.proof.passed else landing.base
        return Outcome(landing.proof, own, base, landing.commit, record.target, behind=landing.behind)
