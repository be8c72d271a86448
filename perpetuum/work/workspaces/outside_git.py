"""`workspace: folder` in a folder that is in no git repository."""

from perpetuum.work.checks.checker import Checker
from perpetuum.work.workspaces.base import Outcome, Workspace


class OutsideGit(Workspace):
    def take(self, *, resumed: bool) -> None:
        """There is nothing to ready, and nothing can be saved."""

    def prove(self, checker: Checker, message: str) -> Outcome:
        return Outcome(checker.check_in_place("no_git"))
