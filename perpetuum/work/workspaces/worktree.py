"""What `merge`, `branch` and `pr` share: a worktree and a branch for each Story."""

import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from perpetuum.forge import MIRROR
from perpetuum.git.authorship import marked_commits
from perpetuum.git.changes import Span, spans_of
from perpetuum.git.diffs import tree_with
from perpetuum.git.merged import is_merged
from perpetuum.git.repository import Repository, ref_name
from perpetuum.git.status import fits, read_status, without_caches
from perpetuum.git.worktrees import (
    FOLDER,
    Worktree,
    create,
    record_owner,
    recorded_owner,
    recorded_target,
    reserve_name,
    retire,
)
from perpetuum.harness.runtime.log import say
from perpetuum.harness.stories.record import WorkspaceRecord, read_record
from perpetuum.harness.stories.story import Status
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.gates import Candidate
from perpetuum.work.merging import prove
from perpetuum.work.readiness import (
    refuse_misplaced,
    refuse_untracked,
    require_committed,
    require_sound_history,
)
from perpetuum.work.workspaces.base import Outcome, OwnWork
from perpetuum.work.workspaces.folder.watching import WatchedWorkspace


class WorktreeWorkspace(WatchedWorkspace):
    """Its branch is proved as it stands, and left for others to merge."""

    has_worktree, changes_checkout = True, False
    keeps_branch = True

    @property
    def worktree(self) -> Worktree:
        record = self.record
        outside = None if record.inside else self.project.worktrees.resolve() / record.worktree
        return Worktree(self.checkout, record.worktree, record.target, self.subfolder, outside)

    @property
    def top(self) -> Repository:
        return self.worktree.repository

    @property
    def folder(self) -> Path:
        return self.worktree.folder

    @property
    def branch(self) -> str:
        return self.worktree.branch

    def take(self, *, resumed: bool) -> None:
        self.checkout = self.checkout.top_level() or self.checkout
        self.checkout.require_unignored(self.users_folder)
        if not self.record.worktree:
            self._begin(resumed)
        elif (target := self._living(self.record.target)) != self.record.target:
            record_owner(self.checkout, self.record.worktree, self.project.id, self.story, target)
            self.record = replace(self.record, target=target)
        if not self.worktree.exists:  # One that must be made again is made outside, and prepared anew.
            self.record = replace(self.record, inside=False, prepared=0)
        create(self.worktree)
        self.begin_watch(self.record.saved)

    def fixed_target(self) -> str | None:
        """Return the branch to start from, if it is not for the user's checkout to say."""
        return None

    def prepare(self, checker: Checker) -> str:
        prover = checker.prover
        if self.record.prepared:
            return ""
        if not (prover.prepare or prover.copy):
            self.change(prepared=time.time())
            return ""
        before = read_status(self.top)
        if red := prover.ready(self.top):
            say(self.project, f"warning: {red.summary} in {self.folder}")
            return f"{red.summary}\n{red.tail(15)}"
        after = read_status(self.top)
        made = {*after.untracked, *after.ignored} - {*before.untracked, *before.ignored}
        self.change(prepared=time.time(), readied=tuple(sorted(made)))
        return ""

    def inspect(self, users_files: Collection[str]) -> None:
        record, worktree = self.record, self.worktree
        if not self.checkout.tip(record.target):
            raise NeedsHuman(
                f"The work is meant for {record.target}, and {self.checkout} no longer has that branch. When "
                "the Story resumes, it goes to that branch's new name, or else to the branch that you are on."
            )
        refuse_untracked(
            worktree, [name for name in require_committed(worktree) if name not in record.readied]
        )
        require_sound_history(worktree, record.base)
        refuse_misplaced(
            self.checkout, record, self.mark, record.target, self.branch, self.own_work().commits
        )

    def prove(self, checker: Checker, message: str) -> Outcome | None:
        own, commit = self.own_work(), self.checkout.require_tip(self.branch)
        base = self.checkout.git("merge-base", f"refs/heads/{self.record.target}", commit)
        proof = prove(Candidate(self.top, self.checkout, base, commit, ((base, commit),)), checker)
        if proof.passed and self.moved_since(self.branch, commit):
            return None
        return Outcome(proof, own, base, commit, self.branch)

    def leave(self, status: Status, *, occupied: bool) -> None:
        self.end_watch()

    def remove(self) -> None:
        if not retire(self.worktree, keep_branch=self.keeps_branch, spare=self.record.readied):
            say(self.project, f"kept {self.folder}, which holds files that are not committed")

    def own_work(self) -> OwnWork:
        checkout, target = self.checkout, f"refs/heads/{self.record.target}"
        if not checkout.commit_of(target):
            return OwnWork()
        # These are what agents put on the target themselves, or what a killed keeper landed.
        landed = marked_commits(checkout, self.mark, target, f"^{self.record.base}")
        work = OwnWork(tuple(landed), spans_of(checkout, landed))
        tip = self.worktree.tip
        fork = tip and checkout.merge_base(target, tip)
        if not tip or not fork or fork == tip:
            return work
        own = checkout.commits([tip, f"^{target}"], "--reverse", "--topo-order", "--no-merges")
        return OwnWork((*work.commits, *own), (*work.spans, (fork, tip)))

    def uncommitted(self) -> list[Span]:
        top = self.top
        if not self.worktree.exists or not (tip := top.head()):
            return []
        names = without_caches(top, read_status(top).uncommitted)
        names = [name for name in names if fits(top / name) and name not in self.record.readied]
        return [(tip, tree_with(top, tip, names))] if names else []

    def _begin(self, resumed: bool) -> None:
        checkout, record, fixed = self.checkout, self.record, self.fixed_target()
        name = self._earlier_branch(resumed)
        if name and (target := recorded_target(checkout, name)):
            target = fixed or self._living(target)
            record_owner(checkout, name, self.project.id, self.story, target)
        else:
            target = fixed or checkout.require_branch()
            checkout.require_tip(target)
            name = reserve_name(checkout, self.project.id, self.story, target)
        tip, branch, path = checkout.require_tip(target), f"perpetuum/{name}", checkout / FOLDER / name
        base = checkout.merge_base(tip, f"refs/heads/{branch}") or tip
        inside = path.is_dir() and checkout.at(path).current_branch() == branch
        kind = "pr" if target.startswith(MIRROR) else record.workspace
        self.record = WorkspaceRecord(kind, record.began, record.claimed, target, base, name, inside)

    def _living(self, target: str) -> str:
        """Return the target, or if that is gone its new name, or else the branch that the user is on."""
        if not self.checkout.tip(target):
            target = self.checkout.renamed_to(target) or self.checkout.require_at_rest()
            self.checkout.require_tip(target)
        return target

    def _earlier_branch(self, resumed: bool) -> str | None:
        """Return the name of a branch that holds unmerged work of this Story, or that was made for it."""
        project, story = self.project, self.story
        if result := read_record(project, story).result:
            ours = result.branch and result.branch.startswith("perpetuum/")
            unmerged = result.branch and ours and not is_merged(self.checkout, result.branch)
            return result.branch.removeprefix("perpetuum/") if result.branch and unmerged else None
        for name in (ref_name(story), ref_name(f"{project.id}-{story}")):
            if self.checkout.tip(f"perpetuum/{name}"):
                owner, owners_story = recorded_owner(self.checkout, name)
                if (owner, owners_story) == (project.id, story) or (
                    not owner and (resumed or self._is_alone())
                ):
                    return name
        return None

    def _is_alone(self) -> bool:
        """Say whether no other project has a Story of this id, to which a branch of format 1 could belong."""
        others = (each for each in self.project.home.projects() if each != self.project)
        return not any((each.stories_folder / f"{self.story}.md").exists() for each in others)
