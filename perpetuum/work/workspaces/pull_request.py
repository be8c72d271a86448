"""`workspace: pr`: a Story starts from the forge's base, and its branch becomes a pull request."""

from collections.abc import Collection

from perpetuum.forge.branches import fresh_target, refresh_base, refuse_unpushed, take_in_pushed, upstream_of
from perpetuum.harness.home import Project
from perpetuum.work.workspaces.worktree import WorktreeWorkspace


class PullRequestWorkspace(WorktreeWorkspace):
    description = "in a git worktree for each Story, which becomes a pull request"

    @classmethod
    def fetch(cls, project: Project) -> None:
        refresh_base(project)

    @classmethod
    def upstream(cls, project: Project) -> str:
        return upstream_of(project)

    def take(self, *, resumed: bool) -> None:
        super().take(resumed=resumed)
        take_in_pushed(self.project, self.story, self.worktree)

    def fixed_target(self) -> str:
        return fresh_target(self.project, self.checkout)

    def inspect(self, users_files: Collection[str]) -> None:
        super().inspect(users_files)
        refuse_unpushed(self.worktree, self.mark)
