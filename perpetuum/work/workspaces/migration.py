"""Moving a worktree of the user's repository, as formats 1 and 2 made them, into the private one."""

import shutil

from perpetuum.git.authorship import list_stashes
from perpetuum.git.checkouts import arranging, registered
from perpetuum.git.private import PrivateRepository
from perpetuum.git.worktrees import FOLDER, Worktree, register, relink


def move_into_private(worktree: Worktree, private: PrivateRepository, mark: str, *, published: bool) -> None:
    """Its files, index, half-done merge and stashes come along. After a kill, it can be done again.

    The user keeps the branch only if it was `published` to them, as a Story's result.
    """
    users, agents, branch = private.users, private.agents, worktree.branch
    inside = users / FOLDER / worktree.name
    if inside.is_dir() and not worktree.path.exists():
        worktree.path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(inside, worktree.path)
    relink(Worktree(users, worktree.name, worktree.target, place=worktree.path))
    private.follow_user(every_object=True)  # What is only staged or stashed is on no branch.
    tip = users.tip(branch)
    if tip and not agents.tip(branch):
        for stash in reversed([move for move in list_stashes(users) if mark in move.by]):
            identity = {**agents.identity(), "GIT_COMMITTER_NAME": stash.by}
            agents.git("stash", "store", "-m", stash.action, stash.commit, variables=identity)
        agents.git("update-ref", f"refs/heads/{branch}", tip)
    private.collect(branch)
    with arranging(users):
        for record, place in registered(users).items():
            if place in (worktree.path, inside) or (
                not place.exists() and users.at(record).current_branch() == branch
            ):
                if worktree.exists:
                    register(worktree, record)
                shutil.rmtree(record)
        if tip and not published and branch not in users.checkouts().values():
            users.git("update-ref", "-d", f"refs/heads/{branch}", tip)
