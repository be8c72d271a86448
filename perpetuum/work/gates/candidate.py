"""A commit that asks to land."""

from dataclasses import dataclass
from functools import cached_property

from perpetuum.git.additions import Additions
from perpetuum.git.changes import Span
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.home import Project


@dataclass(frozen=True)
class Candidate:
    workplace: Repository  # the checkout in which the work was done, and can be mended
    checkout: Repository  # has its objects, and cannot mislead; it may be bare
    base: str  # what it is compared with: the same without the work. Empty if there is no earlier commit
    commit: str
    spans: tuple[Span, ...]  # its own change
    project: Project | None = None  # None for a delivery outside any
    users: Repository | None = None  # the user's checkout, if that is another
    by_agents: bool = True  # False at the human's own command

    @classmethod
    def of(cls, worktree: Worktree, base: str, commit: str, *, by_agents: bool = True) -> "Candidate":
        """Return a worktree's commit, with all that lies between the two as its own change."""
        spans, users = ((base, commit),), worktree.users
        return cls(worktree.repository, worktree.trusted, base, commit, spans, None, users, by_agents)

    @cached_property
    def additions(self) -> Additions:
        return Additions(self.checkout, self.spans)

    def how_to_rewrite(self) -> str:
        """Return the advice for getting something out of every commit of the work."""
        why = "A further commit does not mend it, since the earlier one would still hold it."
        if len(self.spans) != 1 or self.spans[0][1] != self.commit:
            return f"{why} The human has committed on top of it, so rewrite nothing: report with --blocked."
        undo = f"git reset --soft {self.base[:12]}" if self.base else "git update-ref -d HEAD"
        mend = "edit it out or `git rm -r --cached` it, and commit anew"
        return f"{why} Run `{undo}` in {self.workplace}, {mend}."
