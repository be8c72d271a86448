"""`workspace: folder` in a folder that is in no git repository."""

from perpetuum.i18n import N_
from perpetuum.work.checks.checker import Checker
from perpetuum.work.workspaces.base import Outcome, Workspace


class OutsideGit(Workspace):
    def take(self, *, resumed: bool) -> None:
        """There is nothing to ready, and nothing can be saved."""
        if not resumed:
            message = N_(
                "Nothing is saved, since {folder} is in no git repository: what an agent removes or "
                "overwrites there is lost. Run `git init` there, and make a first commit."
            )
            self.tell(message, folder=self.users_folder)

    def prove(self, checker: Checker, message: str, *, lands: bool) -> Outcome:
        return Outcome(checker.check_in_place("no_git"))
