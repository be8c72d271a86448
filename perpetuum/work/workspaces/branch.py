"""`workspace: branch`: a done Story's branch is the human's to merge."""

from collections.abc import Collection

from perpetuum.errors import Refused
from perpetuum.git.authorship import marked_commits
from perpetuum.i18n import N_
from perpetuum.work.workspaces.worktree import WorktreeWorkspace


class BranchWorkspace(WorktreeWorkspace):
    description = N_("in a private repository, on a branch for each Story that is left for you to merge")
    whereabouts = N_("The work is on the branch {branch}, for you to merge.")

    def inspect(self, users_files: Collection[str]) -> None:
        """Unconfined agents can go to the user's checkout, and a commit there would never be checked."""
        super().inspect(users_files)
        if self.top.sandbox:
            return
        target = self.record.target
        outside = (f"refs/heads/{target}", f"^{self.worktree.collect()}", f"^{self.record.base}")
        if strayed := marked_commits(self.records, self.mark, *outside):
            raise Refused(
                f"You have committed {self.records.describe_commits(strayed)} to {target}, which is "
                f"the user's. Work only in {self.top}. Run `git merge {target}` there, so that it "
                "is checked, and say in your report what happened."
            )
