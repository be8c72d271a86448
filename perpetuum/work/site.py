"""A Story's workplace, with the repository that it lies in."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from perpetuum.git.authorship import brought_in, marked_commits, story_mark
from perpetuum.git.changes import Span, files_changed, spans_of
from perpetuum.git.program import ask
from perpetuum.git.repository import (
    commit_of,
    commits,
    empty_tree,
    head,
    operation_began,
    ref_name,
    subfolder_of,
    top_level,
)
from perpetuum.git.status import changed_at, differing, hidden_edits, read_status, without_caches
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import WorkspaceRecord, change_record, read_record


@dataclass(frozen=True)
class OwnWork:
    """What a Story has committed, apart from all that others have."""

    commits: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()


@dataclass
class Site:
    """One Story in one project's folder. Each change of `place` is saved at once."""

    project: Project
    story: str
    home_folder: Path  # the project's own, where the user works
    place: WorkspaceRecord

    @classmethod
    def of(cls, project: Project, story: str) -> "Site | None":
        """None unless the Story has been claimed, and is not done."""
        place = read_record(project, story).workplace
        return cls(project, story, project.config().path, place) if place else None

    def change(self, **changes: Any) -> None:
        with self.project.changing():
            self.place = replace(self.place, **changes)
            change_record(self.project, self.story, workplace=self.place)

    @cached_property
    def checkout(self) -> Path:
        """The user's. Outside git, just the project's folder."""
        return (self.in_git and top_level(self.home_folder)) or self.home_folder

    @cached_property
    def subfolder(self) -> Path:
        return subfolder_of(self.checkout, self.home_folder)

    @property
    def in_git(self) -> bool:
        return bool(self.place.target)

    @property
    def mark(self) -> str:
        return story_mark(self.project.id, self.story)

    @property
    def label(self) -> str:
        """Its part of the names of our refs."""
        return f"{ref_name(self.project.id)}/{ref_name(self.story)}"

    @property
    def worktree(self) -> Worktree | None:
        if not (name := self.place.worktree):
            return None
        outside = None if self.place.inside else self.project.worktrees.resolve() / name
        return Worktree(self.checkout, name, self.place.target, self.subfolder, outside)

    @property
    def top(self) -> Path:
        """The checkout in which the agents work."""
        return worktree.path if (worktree := self.worktree) else self.checkout

    @property
    def folder(self) -> Path:
        return worktree.folder if (worktree := self.worktree) else self.home_folder

    def own_work(self, branch: str = "") -> OwnWork:
        """So far. In the user's folder it is looked for on `branch`, or else on the target."""
        checkout, target = self.checkout, f"refs/heads/{branch or self.place.target}"
        if not self.in_git or not commit_of(checkout, target):
            return OwnWork()
        # With a worktree, these are what agents put on the target themselves, or what a killed keeper landed.
        landed = marked_commits(checkout, self.mark, target, f"^{self.place.base}")
        work = OwnWork(tuple(landed), spans_of(checkout, landed))
        if not landed and not self.worktree:  # A Story may consist of merging what others wrote.
            spans = brought_in(checkout, branch or self.place.target, self.mark, self.place.began)
            return OwnWork(tuple(new for _, new in spans), tuple(spans))
        if not (worktree := self.worktree) or not (tip := worktree.tip):
            return work
        own = commits(checkout, [tip, f"^{target}"], "--reverse", "--topo-order", "--no-merges")
        fork = ask(checkout, "merge-base", target, tip)
        return OwnWork((*work.commits, *own), (*work.spans, (fork, tip))) if fork and fork != tip else work

    def leftovers(self) -> list[str]:
        """In the user's folder: what is uncommitted, and was written while an Executor was at work."""
        checkout, place = self.checkout, self.place
        hidden = hidden_edits(checkout) if head(checkout) else []
        names = without_caches(checkout, list(dict.fromkeys([*read_status(checkout).uncommitted, *hidden])))
        names = [name for name in names if name not in place.disowned]
        users = [name for name in names if name in place.users_files]
        files = [name for name in users if not (checkout / name).is_dir()]
        altered = differing(checkout, self.saved, files) if files else []
        candidates = (name for name in names if name not in users or name in altered)
        # A deleted file has no time of its own.
        return [name for name in candidates if self.in_a_turn(changed_at(checkout / name))]

    @property
    def saved(self) -> str:
        """The user's uncommitted work at the latest claim, as a commit or tree."""
        saved = self.place.saved and commit_of(self.checkout, self.place.saved)
        return saved or head(self.checkout) or empty_tree(self.checkout)

    @property
    def saves(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each copy of this run that holds files of the user's, newest first, with their names."""
        saves = [*reversed(self.place.resaved), (self.place.saved, self.place.users_files)]
        return [(ref, names) for ref, names in saves if ref and commit_of(self.checkout, ref)]

    def swept_in(self, own: OwnWork) -> list[str]:
        """The files with uncommitted work of the user's that the Story's commits have taken in."""
        users = {name for _, names in self.saves for name in names} - {*self.place.job_files}
        changed = files_changed(self.checkout, own.spans) if users else []
        return [file.name for file in changed if file.name in users]

    def in_a_turn(self, moment: float | None) -> bool:
        turns = self.place.turns
        return any(moment is None or start <= moment <= (end or moment) for start, end in turns)

    def users_operation(self) -> bool:
        """Whether the user's checkout is in the middle of a merge or the like that no Executor began."""
        return (began := operation_began(self.checkout)) is not None and not self.in_a_turn(began)
