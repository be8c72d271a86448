"""Taking ranges of commits out again, on a branch that lasts only as long as that takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from perpetuum.git.changes import Span
from perpetuum.git.checkouts import arranging, discard
from perpetuum.git.program import GitFailed, git, identity
from perpetuum.git.repository import new_commit
from perpetuum.git.status import read_status
from perpetuum.git.submodules import follow_submodules
from perpetuum.git.worktrees import Worktree, create, merge_lock


@contextmanager
def passing_worktree(worktree: Worktree, start: str) -> Iterator[None]:
    """The worktree and its branch, from that commit. They hold nothing that cannot be made again."""

    def remove() -> None:
        with arranging(worktree.checkout):
            discard(worktree.checkout, worktree.path)
            git(worktree.checkout, "update-ref", "-d", f"refs/heads/{worktree.branch}")

    with merge_lock(worktree.checkout):
        remove()  # what a kill left
        try:
            git(worktree.checkout, "update-ref", f"refs/heads/{worktree.branch}", start)
            create(worktree)
            yield
        finally:
            remove()


def take_out(worktree: Worktree, spans: Sequence[Span], commit: Callable[[str, str], str]) -> bool:
    """Commit the reverse of these ranges. False if that changes nothing, or leaves a conflict there.

    `commit` makes one, of a tree and a parent.
    """
    path, variables = worktree.path, identity(worktree.path)
    before = git(path, "rev-parse", "HEAD")
    for old, new in reversed(spans):
        # As a commit of its own, so that git merges it, and follows files that were renamed since.
        reverse = new_commit(path, f"{old}^{{tree}}", [new], "Reverse")
        try:
            git(
                path, "-c", "rerere.enabled=false", "cherry-pick", "--no-commit", reverse, variables=variables
            )
        except GitFailed:
            if read_status(path).conflicted:
                return False
            raise
    if (tree := git(path, "write-tree")) == git(path, "rev-parse", "HEAD^{tree}"):
        return False
    git(path, "reset", "--quiet", "--hard", commit(tree, before), variables=variables)
    git(path, "clean", "--quiet", "-ffd")  # git leaves the folder of a submodule that is gone
    follow_submodules(path, [worktree.checkout], before)
    return True
