"""`workspace: pr`: a Story starts from the forge's base, and its branch becomes a pull request."""

from collections.abc import Collection

from perpetuum.forge.branches import fresh_target, refresh_base, refuse_unpushed, take_in_pushed
from perpetuum.git.private import PrivateRepository
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.i18n import N_
from perpetuum.work.workspaces.worktree import WorktreeWorkspace


class PullRequestWorkspace(WorktreeWorkspace):
    description = N_("in a private repository, on a branch for each Story that becomes a pull request")
    whereabouts = N_("The work is on {branch}, for a pull request.")
    opens_pull_requests = True

    @classmethod
    def fetch(cls, project: Project) -> None:
        refresh_base(project)

    @classmethod
    def require_startable(cls, project: Project, checkout: Repository) -> None:
        """It starts from the forge's branch, of which the user need have no copy."""

    def take(self, *, resumed: bool) -> None:
        super().take(resumed=resumed)
        take_in_pushed(self.project, self.story, self.worktree)

    @classmethod
    def target_in(cls, private: PrivateRepository) -> str:
        return fresh_target(private)

    def inspect(self, users_files: Collection[str]) -> None:
        super().inspect(users_files)
        refuse_unpushed(self.worktree, self.mark)
