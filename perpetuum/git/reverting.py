"""Taking ranges of commits out again, on a branch that lasts only as long as that takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from perpetuum.git.changes import Span
from perpetuum.git.checkouts import arranging, discard
from perpetuum.git.program import GitFailed
from perpetuum.git.status import read_status
from perpetuum.git.submodules import follow_submodules
from perpetuum.git.worktrees import Worktree, create


@contextmanager
def temporary_worktree(worktree: Worktree, start: str) -> Iterator[None]:
    """A throw-away worktree for a merge, during which no other merge lands."""
    with worktree.users.merge_lock(), throwaway_worktree(worktree, start):
        yield


@contextmanager
def throwaway_worktree(worktree: Worktree, start: str) -> Iterator[None]:
    """The worktree and its branch, from that commit. They hold nothing that cannot be made again."""

    def remove() -> None:
        with arranging(worktree.checkout):
            discard(worktree.checkout, worktree.path)
            worktree.checkout.git("update-ref", "-d", f"refs/heads/{worktree.branch}")

    remove()  # what a kill left
    try:
        worktree.checkout.git("update-ref", f"refs/heads/{worktree.branch}", start)
        create(worktree)
        yield
    finally:
        remove()
        if worktree.private:
            worktree.private.forget(worktree.branch)


def take_out(worktree: Worktree, spans: Sequence[Span], message: str) -> bool:
    """Commit the reverse of these ranges. False if that changes nothing, or leaves a conflict there."""
    there = worktree.repository
    variables = there.identity()
    before = there.git("rev-parse", "HEAD")
    for old, new in reversed(spans):
        # As a commit of its own, so that git merges it, and follows files that were renamed since.
        reverse = there.new_commit(f"{old}^{{tree}}", [new], "Reverse")
        try:
            there.git(
                "-c", "rerere.enabled=false", "cherry-pick", "--no-commit", reverse, variables=variables
            )
        except GitFailed:
            if read_status(there).conflicted:
                return False
            raise
    if (tree := there.git("write-tree")) == there.git("rev-parse", "HEAD^{tree}"):
        return False
    there.git("reset", "--quiet", "--hard", there.new_commit(tree, [before], message), variables=variables)
    there.git("clean", "--quiet", "-ffd")  # git leaves the folder of a submodule that is gone
    follow_submodules(there, [worktree.users], before)
    return True
