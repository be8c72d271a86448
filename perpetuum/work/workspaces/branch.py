"""`workspace: branch`: a done Story's branch is the human's to merge."""

from collections.abc import Collection

from perpetuum.errors import Refused
from perpetuum.git.authorship import marked_commits
from perpetuum.work.workspaces.worktree import WorktreeWorkspace


class BranchWorkspace(WorktreeWorkspace):
    description = "in a git worktree for each Story, left for you to merge"

    def inspect(self, users_files: Collection[str]) -> None:
        """Commits on the user's branch that the Story's own lacks would never be checked."""
        super().inspect(users_files)
        target = self.record.target
        outside = (f"refs/heads/{target}", f"^refs/heads/{self.branch}", f"^{self.record.base}")
        if strayed := marked_commits(self.checkout, self.mark, *outside):
            raise Refused(
                f"You have committed {self.checkout.describe_commits(strayed)} to {target}, which is "
                f"the user's. Work only in {self.top}. Run `git merge {target}` there, so that it "
                "is checked, and say in your report what happened."
            )
