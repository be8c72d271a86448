"""A worktree per Story, for `workspace: merge` and `workspace: branch`: open it, land it, retire it."""

from perpetuum.git.landing import Landing, land, uncommitted_problem
from perpetuum.git.worktrees import Worktree, open_worktree, retire, unmerged_branches, work_left

__all__ = [
    "Landing",
    "Worktree",
    "land",
    "open_worktree",
    "retire",
    "uncommitted_problem",
    "unmerged_branches",
    "work_left",
]
