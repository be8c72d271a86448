"""What `merge`, `branch` and `pr` share: a Story's worktree and branch in the private repository."""

import time
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from perpetuum.client_names import LOCAL_INSTRUCTIONS
from perpetuum.errors import Refused
from perpetuum.forge import MIRROR
from perpetuum.git.authorship import marked_commits
from perpetuum.git.branches import (
    PREFIX,
    StoryBranch,
    forget_branch,
    has_named_owner,
    record_branch,
    reserve_branch,
    story_branches,
)
from perpetuum.git.changes import Span, spans_of
from perpetuum.git.diffs import tree_with
from perpetuum.git.merged import is_merged
from perpetuum.git.private import PrivateRepository, collected_ref
from perpetuum.git.repository import Repository, ref_name
from perpetuum.git.stale_locks import remove_stale_locks
from perpetuum.git.status import fits, read_status, without_caches
from perpetuum.git.worktrees import FOLDER, Worktree, create, keep_from_pruning, retire
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.stories.record import WorkspaceRecord, read_record
from perpetuum.harness.stories.story import Status
from perpetuum.harness.team.settings import Team, WorkspaceKind
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.gates import Candidate
from perpetuum.work.handover import refresh_handover
from perpetuum.work.landing import Destination, finish_landings
from perpetuum.work.merging import pass_gates, prove
from perpetuum.work.readiness import (
    refuse_misplaced,
    refuse_untracked,
    require_committed,
    require_sound_history,
)
from perpetuum.work.target import find_target, require_target
from perpetuum.work.workspaces.base import Outcome, OwnWork, Workspace
from perpetuum.work.workspaces.folder.watching import keep_what_was_lost
from perpetuum.work.workspaces.migration import move_into_private


class WorktreeWorkspace(Workspace):
    """Its branch is proved as it stands, and then published in the user's repository for others to merge."""

    has_worktree, changes_checkout, publishes = True, False, True

    @classmethod
    def trusted_folder(cls, project: Project) -> Path:
        return project.private_folder.resolve()

    @classmethod
    def shared_folder(cls, project: Project) -> Path:
        private = PrivateRepository.of(project)
        return private.agents / private.users.subfolder_of(project.config().path)

    @classmethod
    def provide(cls, project: Project, team: Team) -> None:
        cls._provide(PrivateRepository.of(project))

    @classmethod
    def _provide(cls, private: PrivateRepository) -> str:
        """Return the target."""
        private.users.require_unignored(private.project.config().path)
        finish_landings(private.project.home, private.users)
        target = cls.target_in(private)
        private.update()
        private.check_out(target)
        return target

    @classmethod
    def require_startable(cls, project: Project, checkout: Repository) -> None:
        find_target(project, checkout)

    @classmethod
    def target_in(cls, private: PrivateRepository) -> str:
        target = require_target(private.project, private.users)
        private.users.require_tip(target)
        return target

    @cached_property
    def private(self) -> PrivateRepository:
        return PrivateRepository(self.project, self.checkout)

    @property
    def worktree(self) -> Worktree:
        record, name = self.record, self.record.worktree
        if record.private:
            return Worktree.in_private(self.private, name, record.target, self.subfolder)
        place = None if record.inside else self.project.worktrees.resolve() / name
        return Worktree(self.checkout, name, record.target, self.subfolder, place)

    @property
    def top(self) -> Repository:
        return self.worktree.repository

    @property
    def records(self) -> Repository:
        return self.worktree.trusted

    @property
    def folder(self) -> Path:
        return self.worktree.folder

    @property
    def branch(self) -> str:
        return self.worktree.branch

    def take(self, *, resumed: bool) -> None:
        self.checkout = self.checkout.top_level() or self.checkout
        private, target = self.private, self._provide(self.private)
        if not self.record.worktree:
            self._begin(target, resumed)
        if not self.record.private:
            self._migrate()
        if not private.keeper.tip(self.record.target):
            self.record = replace(self.record, target=self.checkout.renamed_to(self.record.target) or target)
        record_branch(self.project, self.branch, StoryBranch(self.story, self.record.target))
        if not self.worktree.exists:  # Saved first, or after a kill the branch would have no known base.
            self.change(prepared=0)
        if not self.worktree.tip:  # as when agents have deleted it, or their whole repository
            start = private.keeper.commit_of(collected_ref(self.branch)) or self.record.published
            private.agents.git("update-ref", f"refs/heads/{self.branch}", start or self.record.base)
        create(self.worktree)
        if self.project.team().parallel > 1:
            keep_from_pruning(self.worktree)
        # Claude Code reads a worktree's local settings from its repository's own checkout.
        private.bring_local(self.worktree.path, LOCAL_INSTRUCTIONS)
        if self.record.published:
            self._follow_published()
        self.change(claimed=time.time(), put_away=False, accepted=False)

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

    def watch(self) -> None:
        refresh_handover(self.project)

    def inspect(self, users_files: Collection[str]) -> None:
        record, worktree = self.record, self.worktree
        remove_stale_locks(self.private.agents, self.project)  # An agent may have been killed in a commit.
        loose = require_committed(worktree)
        self.private.update()  # Any advice may name the target.
        if not (target := self.records.tip(record.target)):
            raise NeedsHuman(
                f"The work is meant for {record.target}, and {self.checkout} no longer has that branch. When "
                "the Story resumes, it goes to that branch's new name, or else to `target` in team.md."
            )
        refuse_untracked(worktree, loose, spare=record.readied)
        tip = worktree.collect()
        require_sound_history(worktree, record.base, tip)
        commits = self.own_work_at(tip).commits
        refuse_misplaced(worktree.checkout, record, self.mark, target, self.branch, commits)

    def prove(self, checker: Checker, message: str, *, lands: bool) -> Outcome | None:
        candidate = self._candidate()
        own = self.own_work_at(candidate.commit)
        base, commit, proof = candidate.base, candidate.commit, prove(candidate, checker)
        if proof.passed:
            if self.worktree.tip != commit:
                return None
            if lands:
                self.publish(commit)
        return Outcome(proof, own, base, commit, self.branch)

    def leave(self, status: Status, *, occupied: bool) -> None:
        if self.record.private:
            self.private.collect(self.branch)
        else:
            keep_what_was_lost(self)

    def remove(self) -> None:
        worktree, private = self.worktree, self.record.private and self.private
        if private:
            private.update()
            if self.publishes and worktree.tip and not self.record.accepted:  # The human has completed it.
                pass_gates(self._candidate(), self.project)
                self.publish(worktree.collect())
        kept = not self.publishes or not private or worktree.tip in (None, self.record.published)
        if not kept or not retire(worktree, keep_branch=self.publishes, spare=self.record.readied):
            say(self.project, f"kept {self.folder}, which holds work that {self.checkout} does not have")
            return
        if private:
            private.forget(self.branch)
        if not self.publishes:
            forget_branch(self.project, self.checkout, self.branch)

    def own_work(self) -> OwnWork:
        if not self.records.commit_of(f"refs/heads/{self.record.target}"):
            return OwnWork()
        tip = self.private.collect(self.branch) if self.record.private else self.worktree.tip
        return self.own_work_at(tip)

    def own_work_at(self, tip: str | None) -> OwnWork:
        records, target = self.records, f"refs/heads/{self.record.target}"
        # These are what a keeper landed just before it was killed.
        landed = marked_commits(records, self.mark, target, f"^{self.record.base}")
        work = OwnWork(tuple(landed), spans_of(records, landed))
        fork = tip and records.merge_base(target, tip)
        if not tip or not fork or fork == tip:
            return work
        own = records.commits([tip, f"^{target}"], "--reverse", "--topo-order", "--no-merges")
        return OwnWork((*work.commits, *own), (*work.spans, (fork, tip)))

    def uncommitted(self) -> list[Span]:
        top = self.top
        if not self.worktree.exists or not (tip := top.head()):
            return []
        names = self.loose_files()
        return [(tip, tree_with(top, tip, names))] if names else []

    def loose_files(self) -> list[str]:
        """Return the uncommitted files that are work, and that a commit can hold."""
        top = self.top
        names = without_caches(top, read_status(top).uncommitted)
        return [name for name in names if fits(top / name) and name not in self.record.readied]

    def publish(self, commit: str) -> None:
        """Put the branch into the user's repository, over nothing that they have added to it."""
        theirs = self.checkout.tip(self.branch) or ""
        if theirs and theirs != self.record.published:
            self.private.follow_user()
            if not self.records.is_ancestor(theirs, commit):
                raise Refused(
                    f"The user has added to {self.branch} in their own repository. Run `git merge {theirs}` "
                    f"in {self.top}, and try again."
                )
        if theirs != commit:
            self.private.send(commit)
            Destination(self.checkout, self.branch, self.project.home).move(theirs, commit)
        self.change(published=commit)

    def _candidate(self) -> Candidate:
        commit = self.worktree.collect()
        return Candidate.of(self.worktree, self._fork_of(commit), commit)

    def _follow_published(self) -> None:
        """Go on from the branch as the user has left it, unless the agents have added to theirs too."""
        theirs, ours = self.private.keeper.tip(self.branch), self.worktree.tip
        if not theirs or theirs == ours or ours != self.record.published:
            return
        if self.top.current_branch() == self.branch and self.top.attempt("reset", "-q", "--keep", theirs):
            self.record = replace(self.record, published=theirs, base=self._fork_of(theirs))

    def _fork_of(self, commit: str) -> str:
        keeper = self.private.keeper
        tip = keeper.require_tip(self.record.target)
        return (commit and keeper.merge_base(tip, commit)) or tip

    def _begin(self, target: str, resumed: bool) -> None:
        record, keeper = self.record, self.private.keeper
        known = story_branches(self.project, self.checkout)
        branch = self._earlier_branch(known, resumed)
        if branch and branch in known and known[branch].target.startswith(MIRROR):
            target = target if target.startswith(MIRROR) else known[branch].target
        branch = branch or reserve_branch(self.project, self.checkout, self.story, target)
        name, theirs = branch.removeprefix(PREFIX), keeper.tip(branch) or ""
        # A worktree that was kept has the branch as we published it, without what the user has added since.
        kept = theirs and self.private.agents.tip(branch)
        result = read_record(self.project, self.story).result
        published = (kept and result and result.commit) or theirs
        kind = WorkspaceKind.PR if target.startswith(MIRROR) else record.workspace
        self.record = WorkspaceRecord(kind, record.began, record.claimed, target, worktree=name)
        # Format 1 kept no record of a worktree, and format 2 none once its Story was done.
        inside = (self.checkout / FOLDER / name).is_dir()
        is_private = not theirs or bool(kept) or not (inside or branch in self.checkout.checkouts().values())
        base = self._fork_of(published)
        self.record = replace(self.record, base=base, published=published, private=is_private, inside=inside)

    def _migrate(self) -> None:
        keep_what_was_lost(self)
        result, before = read_record(self.project, self.story).result, self.record
        published = bool(result and result.branch == self.branch)
        prepared = 0 if before.inside else before.prepared
        self.record = replace(before, private=True, inside=False, prepared=prepared)
        move_into_private(self.worktree, self.private, self.mark, published=published)
        self.record = replace(self.record, published=self.checkout.tip(self.branch) or "")

    def _earlier_branch(self, known: dict[str, StoryBranch], resumed: bool) -> str | None:
        """Return a branch that holds unmerged work of this Story, or that was made for it."""
        project, story, checkout = self.project, self.story, self.checkout
        if result := read_record(project, story).result:
            branch = result.branch or ""
            target = known[branch].target if branch in known else None
            if not branch.startswith(PREFIX) or not checkout.tip(branch):
                return None
            has_landed = is_merged(self.private.keeper, branch, target) or is_merged(checkout, branch, None)
            return None if has_landed else branch
        for branch in (PREFIX + ref_name(story), PREFIX + ref_name(f"{project.id}-{story}")):
            is_its = branch in known and known[branch].story == story and checkout.tip(branch)
            if is_its and (resumed or has_named_owner(project, checkout, branch) or self._is_alone()):
                return branch
        # A name that was reserved just before a kill.
        reserved = (branch for branch in known if known[branch].story == story and not checkout.tip(branch))
        unused = (branch for branch in reserved if not self.private.agents.tip(branch))
        return next((branch for branch in unused if has_named_owner(project, checkout, branch)), None)

    def _is_alone(self) -> bool:
        """Say whether no other project has a Story of this id, to which a branch of format 1 could belong."""
        others = (each for each in self.project.home.projects() if each != self.project)
        return not any((each.stories_folder / f"{self.story}.md").exists() for each in others)
