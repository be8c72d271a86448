"""`workspace: folder`: agents commit to the target, in the user's own checkout."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from perpetuum.errors import Refused
from perpetuum.git.authorship import brought_in, dropped_by, marked_commits, ref_moves, switched_by
from perpetuum.git.changes import Span, files_changed, spans_of
from perpetuum.git.diffs import tree_with
from perpetuum.git.program import readable
from perpetuum.git.repository import Repository
from perpetuum.git.status import (
    changed_at,
    differing,
    fits,
    hidden_edits,
    name_some,
    read_status,
    unwatched,
    without_caches,
)
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.stories.story import Status
from perpetuum.harness.team.settings import Team
from perpetuum.i18n import N_
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.result import Proof
from perpetuum.work.gates import Candidate
from perpetuum.work.merging import prove
from perpetuum.work.readiness import LooseFiles, refuse_hidden, refuse_misplaced
from perpetuum.work.target import require_target
from perpetuum.work.workspaces.base import Outcome, OwnWork
from perpetuum.work.workspaces.folder.aside import (
    aside_ref,
    dropped_edits,
    restore_users_files,
    saves_of,
    set_aside,
    tip_or_empty,
)
from perpetuum.work.workspaces.folder.safekeeping import KEPT
from perpetuum.work.workspaces.folder.snapshot import holds_edit, ignored_work, save_uncommitted
from perpetuum.work.workspaces.folder.watching import WatchedWorkspace, keep_what_was_lost

_MOST_UNSAVED = 1000


@dataclass
class FolderWorkspace(WatchedWorkspace):
    description = N_("in the folder itself")

    @classmethod
    def provide(cls, project: Project, team: Team) -> None:
        if not team.target and (checkout := Repository.of(project)) and checkout.current_branch():
            require_target(project, checkout)

    def take(self, *, resumed: bool) -> None:
        self.checkout = checkout = self.checkout.top_level() or self.checkout
        before = self.record
        # What its own agents left half done, they are told to mend.
        theirs = self.in_git and not before.put_away and switched_by(checkout, self.mark, before.claimed)
        if not theirs or self._in_users_operation():
            current = checkout.require_at_rest()
            begun = before.target and checkout.tip(before.target) and self.own_work().commits
            target = before.target if begun else require_target(self.project, checkout)
            if current != target:
                raise Refused(
                    f"{checkout} is on {current}, and the work is meant for {target}. Run `git switch "
                    f"{target}` there. With `workspace: merge` in team.md, you can work on any branch "
                    "meanwhile."
                )
            self.record = replace(before, target=target)
            tip = checkout.head() or ""
            goes_on = before.target and self.own_work().commits
            if not goes_on or (before.base and not checkout.is_ancestor(before.base, tip)):
                self.record = replace(self.record, base=tip)
        own = set() if before.put_away or not before.turns else {*self._leftovers()} - {*before.users_files}
        saved = save_uncommitted(checkout, self.story)
        users = tuple(name for name in (*saved.files, *saved.skipped) if name not in own) if saved else ()
        self.record = replace(
            self.record,
            saved=saved.ref if saved else "",
            users_files=users,
            unsaved=(*(saved.skipped if saved else ()), *ignored_work(checkout)[:_MOST_UNSAVED]),
            job_files=self._written_during_jobs(users),
            turns=before.turns if own else (),
        )
        self.begin_watch(before.saved)
        if self.record.unsaved not in ((), before.unsaved):
            message = N_(
                "Not saved, and lost if an agent removes them: {files}. No copy holds ignored files, files "
                "over 100 MiB or nested repositories. `workspace: merge` keeps agents out of your folder."
            )
            self.tell(message, files=name_some(self.record.unsaved, 20))

    def inspect(self, users_files: Collection[str]) -> None:
        checkout, record, branch = self.checkout, self.record, self.record.target
        self._require_target()
        ref = f"refs/heads/{branch}"
        lost = dropped_by(checkout, branch, self.mark, record.began)
        if record.base and not ref_moves(checkout, ref):  # Without a reflog, who did it is unknown.
            lost = checkout.commits([record.base, f"^{ref}"])
        if lost:
            raise Refused(
                f"History was rewritten below the start of the work: {branch} no longer has "
                f"{checkout.describe_commits(lost)}, which is not yours. Bring it back with "
                f"`git merge {lost[0][:12]}` on {branch}, and never reset or amend past your own commits."
            )
        commits = self.own_work().commits
        refuse_misplaced(checkout, record, self.mark, ref, branch, commits)
        if commits:
            self._refuse_leftovers(users_files)

    def prove(self, checker: Checker, message: str, *, lands: bool) -> Outcome | None:
        checkout, branch, loose = self.checkout, self.record.target, []
        own, commit = self.own_work(), checkout.tip(branch) or ""
        base = checkout.commit_of(own.spans[0][0]) or "" if own.spans else commit
        if own.commits:
            proof = prove(Candidate(checkout, checkout, base, commit, own.spans), checker)
        else:
            loose = self._leftovers()
            proof = self._prove_uncommitted(checker, commit, loose)
        if commit and proof.passed:
            tip = checkout.require_tip(branch)
            is_rewritten = not checkout.is_ancestor(commit, tip)
            if is_rewritten or marked_commits(checkout, self.mark, tip, f"^{commit}"):
                return None
        return Outcome(proof, own, base, commit, branch, tuple(map(readable, loose)))

    def leave(self, status: Status, *, occupied: bool) -> None:
        """Under a job, all that is done is to put back what agents took from the user."""
        keep_what_was_lost(self)
        checkout, record = self.checkout, self.record
        if record.put_away or self._in_users_operation():
            return
        if record.turns:
            self.save_again()  # What follows writes to their files and their index.
        if status is Status.DONE and (names := self.swept_in(self.own_work())):
            message = N_(
                "The agents' commits took in files with uncommitted work of yours. Look before you push: "
                "{files}"
            )
            self.tell(message, files=name_some(names))
        if status not in (Status.IN_PROGRESS, Status.DONE) and not occupied:
            self._put_away()
        if gone := [name for name in record.unsaved if not os.path.lexists(checkout / name)]:
            message = N_("These were removed during the run, and there is no copy of them: {files}")
            self.tell(message, files=name_some(gone))
            self.change(unsaved=tuple(name for name in record.unsaved if name not in gone))
        if checkout.current_branch() != record.target or checkout.unfinished_operation():
            return
        spared = record.job_files if occupied else ()  # An earlier job's output would spoil this one's.
        for ref, names in restore_users_files(self, spared).items():
            message = N_(
                "Uncommitted work of yours was removed during the run, and has been put back from {ref}: "
                "{files}"
            )
            self.tell(message, files=name_some(names), ref=ref)
        for ref, names in dropped_edits(self).items():
            message = N_(
                "Uncommitted edits of yours were overwritten during the run. They are in {ref}: {files}"
            )
            self.tell(message, files=name_some(names), ref=ref)

    def own_work(self) -> OwnWork:
        checkout, branch = self.checkout, self.record.target
        if not checkout.tip(branch):
            return OwnWork()
        if commits := marked_commits(checkout, self.mark, f"refs/heads/{branch}", f"^{self.record.base}"):
            return OwnWork(tuple(commits), spans_of(checkout, commits))
        # A Story may consist of merging what others wrote.
        spans = brought_in(checkout, branch, self.mark, self.record.began)
        return OwnWork(tuple(new for _, new in spans), tuple(spans))

    def uncommitted(self) -> list[Span]:
        checkout = self.checkout
        if aside := checkout.commit_of(aside_ref(self)):
            tip = checkout.commit_of(f"{aside}^") or checkout.empty_tree()
            names = checkout.changed_files(tip, aside)
        else:
            tip = tip_or_empty(checkout)
            names = [] if self.record.put_away else [n for n in self._leftovers() if fits(checkout / n)]
        if not names:
            return []
        # Where the user had uncommitted lines in the same file, those are the starting point.
        shared = [name for name in names if name in self.record.users_files]
        start = tree_with(checkout, tip, shared, self._saved()) if shared else tip
        return [(start, aside or tree_with(checkout, tip, names))]

    def swept_in(self, own: OwnWork) -> list[str]:
        checkout, record = self.checkout, self.record
        refs = {name: ref for ref, names in reversed(saves_of(self)) for name in names}
        changed = [file.name for file in files_changed(checkout, own.spans)] if refs else []
        return [
            name
            for name in changed
            if name in refs and name not in record.job_files
            if holds_edit(checkout, refs[name], name, own.spans[-1][1])
        ]

    def _prove_uncommitted(self, checker: Checker, tip: str, names: list[str]) -> Proof:
        """Check the folder as it is. Its tests are compared as those of a commit of these files would be."""
        checkout, check = self.checkout, partial(checker.check_in_place, "no_commit", tip)
        names = [name for name in names if fits(checkout / name)]
        if not tip or not names:
            with checker.against(tip):
                return check()
        from perpetuum.work.evidence.verifying import check_with_evidence

        commit = checkout.new_commit(tree_with(checkout, tip, names), [tip], "Uncommitted work")
        candidate = Candidate(checkout, checkout, tip, commit, ((tip, commit),))
        return check_with_evidence(candidate, checker, check)

    def _leftovers(self) -> list[str]:
        """Return what is uncommitted, and was written while an Executor was at work."""
        checkout, record = self.checkout, self.record
        hidden = hidden_edits(checkout) if checkout.head() else []
        names = without_caches(checkout, list(dict.fromkeys([*read_status(checkout).uncommitted, *hidden])))
        names = [name for name in names if name not in record.disowned]
        users = [name for name in names if name in record.users_files]
        files = [name for name in users if not (checkout / name).is_dir()]
        altered = differing(checkout, self._saved(), files) if files else []
        candidates = (name for name in names if name not in users or name in altered)
        # A deleted file has no time of its own.
        return [name for name in candidates if self.in_a_turn(changed_at(checkout / name))]

    def _saved(self) -> str:
        """Return the user's uncommitted work at the latest claim, as a commit or tree."""
        saved = self.record.saved and self.checkout.commit_of(self.record.saved)
        return saved or tip_or_empty(self.checkout)

    def _in_users_operation(self) -> bool:
        """Say whether the checkout is in the middle of a merge or the like that no Executor began."""
        began = self.checkout.operation_began()
        return began is not None and not self.in_a_turn(began)

    def _written_during_jobs(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Nothing can tell whether these are the job's or the user's, so they are kept as the user's."""
        spans = [
            (job.created_at.timestamp() - 1, job.ended_at.timestamp() + 1)
            for job in read_jobs(self.project)
            if job.story == self.story and job.ended_at
        ]
        times = {name: changed_at(self.checkout / name) or 0 for name in names} if spans else {}
        return tuple(name for name, at in times.items() if any(start <= at <= end for start, end in spans))

    def _require_target(self) -> None:
        checkout, record, target = self.checkout, self.record, self.record.target
        current, command = checkout.current_branch(), checkout.unfinished_operation()
        if current == target and not command:
            return
        users_switch = current != target and not switched_by(checkout, self.mark, record.began)
        if users_switch or self._in_users_operation():
            # The user's checkout is theirs to move, and the agents had no choice but to follow.
            try:
                current = checkout.require_at_rest()
            except Refused as error:
                raise NeedsHuman(str(error)) from None
            off_target = ("HEAD", f"^refs/heads/{target}", f"^{record.base}")
            elsewhere = marked_commits(checkout, self.mark, *off_target)
            if elsewhere and current != target:
                raise NeedsHuman(
                    f"The work is meant for {target}, but you switched {checkout} to {current} meanwhile, "
                    f"and {checkout.describe_commits(elsewhere)} went there. Switch back, and the Story goes "
                    "on."
                )
            return
        if command:
            raise Refused(
                f"A `git {command}` is half done in {checkout}. Finish it or abort it, on {target}."
            )
        switch = "git switch" if checkout.tip(target) else "git switch -c"
        raise Refused(
            f"The work belongs on {target}, but {checkout} is on {current or 'a detached HEAD'}. Run "
            f"`{switch} {target}` there, and bring your commits over with `git merge` or `git cherry-pick`."
        )

    def _refuse_leftovers(self, users_files: Collection[str]) -> None:
        """A file that was uncommitted when the Story was claimed is the user's, whoever added to it."""
        top = self.checkout.path
        if users_files:
            starts = (top, top / self.subfolder)
            spellings = (os.path.relpath(start / name, top) for name in users_files for start in starts)
            self.change(disowned=tuple(dict.fromkeys([*self.record.disowned, *spellings])))
        spared = {*self.record.users_files, *self.record.readied}
        if names := [name for name in self._leftovers() if name not in spared]:
            refuse_hidden(self.checkout, [name for name in unwatched(self.checkout) if name in names])
            raise LooseFiles(
                f"{top} has uncommitted changes: {name_some(names)}. Only commits count: commit those "
                "that are yours, or remove or ignore them. If one is the user's own work, leave it and say "
                "so: the Validator can accept with `--users-file FILE`.",
                names,
            )

    def _put_away(self) -> None:
        """Set the leftovers aside, and undo the agents' switch or half-done operation."""
        checkout, target = self.checkout, self.record.target
        if names := set_aside(self, self._leftovers()):
            message = N_(
                "What was left uncommitted is set aside as {ref}, and comes back when the Story resumes: "
                "{files}"
            )
            self.tell(message, files=name_some(names), ref=aside_ref(self))
        if not switched_by(checkout, self.mark, self.record.began):
            return
        tip, left = checkout.head(), checkout.current_branch()
        if tip and not left and not checkout.is_ancestor(tip, f"refs/heads/{target}"):
            left = f"{KEPT}/{self.label}-{tip[:8]}"
            checkout.git("update-ref", left, tip)
        if command := checkout.unfinished_operation():
            checkout.attempt(command, "reset" if command == "bisect" else "--abort")
        away = checkout.current_branch() != target
        if away and checkout.attempt("switch", "--quiet", "--no-guess", target) and left:
            message = N_("Your checkout was put back on {target}. What the agents had there is on {left}.")
            self.tell(message, left=left, target=target)
