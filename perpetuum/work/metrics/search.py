"""An improving Story's search: one try after another, of which only a true gain stays on its branch."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from perpetuum.errors import Failed, Refused
from perpetuum.forge.branches import fetched_ref
from perpetuum.forge.ledger import read_ledger
from perpetuum.formats.text import abridged
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import ref_name
from perpetuum.git.stale_locks import remove_stale_locks
from perpetuum.git.status import name_some
from perpetuum.harness.runtime.log import say
from perpetuum.harness.stories.measurements import Measurement, describe_figures
from perpetuum.harness.stories.proved import describe_losses
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import note_story
from perpetuum.harness.stories.story import Section, Story
from perpetuum.harness.stories.tries import Search, Try, TryVerdict, describe_try, read_search, write_search
from perpetuum.harness.team.metrics import Metric, find_metric
from perpetuum.harness.team.settings import Team
from perpetuum.i18n import translate
from perpetuum.secrecy.known import mask_secrets
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman, Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.gates import Candidate
from perpetuum.work.merging import prove
from perpetuum.work.metrics.bench import BaseFailed, Bench, blaming_base
from perpetuum.work.metrics.guards import pass_guards
from perpetuum.work.metrics.rule import Finding, Rule, judge_final, judge_try
from perpetuum.work.readiness import refuse_untracked, require_committed
from perpetuum.work.workspaces.base import Workspace
from perpetuum.work.workspaces.worktree import WorktreeWorkspace

_NOTED_TRIES = 40
_VERDICTS = {
    Finding.GAIN: TryVerdict.KEPT,
    Finding.NONE: TryVerdict.DROPPED,
    Finding.UNCLEAR: TryVerdict.UNCLEAR,
}


class GivenUp(Failed):
    """The run has ended, or has lost its Story, in the middle of a try."""


@dataclass
class Searcher:
    """The search of one claimed Story. All that it knows is in the Story's file of tries."""

    workspace: WorktreeWorkspace
    checker: Checker
    team: Team
    name: str  # of the metric
    target: float | None

    @classmethod
    def of(cls, workspace: Workspace, team: Team, story: Story, runner: CheckRunner) -> "Searcher":
        """Raises NeedsHuman if the settings allow no search."""
        try:
            find_metric(team.metrics, story.improve or "")
        except Refused as error:
            raise NeedsHuman(f"{story.id} is to improve a metric, but {error}") from None
        if not isinstance(workspace, WorktreeWorkspace):
            raise NeedsHuman(
                f"{story.id} is to improve a metric, but works in your own folder, where no try can be "
                "undone safely. Set `workspace: merge` in team.md, and create the Story anew."
            )
        label = f"{workspace.project.id}-{story.id}"
        prover = Prover.of(team, runner, workspace.checkout, workspace.subfolder, label, workspace.top)
        prover = replace(prover, private=workspace.private)
        checks = tuple(dict.fromkeys((*workspace.record.team_checks, *story.checks)))
        checker = Checker(prover, checks, may_fall_back=team.prepare is None)
        checker.protect, checker.holds = team.protect, lambda _: True  # Nobody is asked about a mere try.
        checker.since = workspace.record.prepared or workspace.record.began
        return cls(workspace, checker, team, story.improve or "", story.target)

    @property
    def metric(self) -> Metric:
        return self.team.metrics[self.name]

    @property
    def fixed_metrics(self) -> dict[str, Metric]:
        """Those whose yardstick no try may edit. A gain must not be paid for in a guard's."""
        return {name: each for name, each in self.team.metrics.items() if name == self.name or each.guard}

    @property
    def bench(self) -> Bench:
        return Bench(self.workspace.project, self.checker.prover)

    def read(self) -> Search:
        """Return the search as it stands, or else as it begins."""
        record, known = self.workspace.record, read_search(self.workspace.project, self.workspace.story)
        if (known.began, known.metric) == (record.began, self.name):
            return known
        best = known.best if known.began == record.began else self._start()
        search = Search(self.name, record.began, self._fork_of(best), best, known.tries, len(known.tries))
        goes_on = known.metric == self.name and best != search.base
        return replace(search, inherited=known.final) if goes_on else search

    def is_sent_back(self, search: Search) -> bool:
        """Say whether the work was rejected after the search had ended, and so may be mended."""
        verdicts = read_record(self.workspace.project, self.workspace.story).verdicts
        ended = search.ended_at
        return bool(ended and any(not each.accepted and each.time and each.time > ended for each in verdicts))

    def is_spent(self, search: Search) -> bool:
        return search.without_gain >= self.metric.patience

    def require_best(self, search: Search) -> None:
        """Refuse a branch with commits that no try has kept. Merges of the target are the keeper's own."""
        workspace, tip = self.workspace, self.workspace.worktree.collect()
        records, target = workspace.records, f"refs/heads/{workspace.record.target}"
        if records.changed_files(search.best, tip) and (
            not records.is_ancestor(search.best, tip)
            or records.commits([tip, f"^{search.best}", f"^{target}"], "--no-merges")
        ):
            may_try = not search.final or self.is_sent_back(search)
            raise Refused(
                "The branch is not as the tries have left it, and only what was measured may land. "
                + "Have it measured with `perpetuum story try --idea TEXT`, or else run " * may_try
                + "Run " * (not may_try)
                + f"`git reset --hard {search.best[:12]}`."
            )

    def begin(self, idea: str, run: str) -> Search:
        """Note the branch's commit as the pending try, or refuse it and change nothing."""
        workspace, search = self.workspace, self.read()
        if search.final and not self.is_sent_back(search):
            raise Refused(
                "The search has ended, so there are no more tries. Run `perpetuum agent report TEXT`."
            )
        remove_stale_locks(workspace.private.agents, workspace.project)
        refuse_untracked(workspace.worktree, require_committed(workspace.worktree), workspace.record.readied)
        records, tip = workspace.records, workspace.worktree.collect()
        if not records.changed_files(search.best, tip):
            if not search.final and self.is_spent(search):  # Only the last measurement is missing.
                return search
            raise Refused("Nothing differs from the best commit so far. Commit one idea, then try it.")
        if not search.final and (
            not records.is_ancestor(search.best, tip) or self._fork_of(tip) != search.base
        ):
            raise Refused(
                f"A try is your own commits on top of the best so far, with nothing merged or amended. Run "
                f"`git reset --hard {search.best[:12]}`, and commit the idea again. It is now in {tip[:12]}."
            )
        against = self._fork_of(tip) if search.final else search.best
        pending = Try(
            len(search.tries) + 1, abridged(idea.strip(), 2000), tip, against, datetime.now(UTC), run
        )
        records.git("update-ref", self._ref(pending), tip)  # A dropped commit is on no branch.
        return self._save(replace(search, pending=pending))

    def settle(self) -> Search:
        """Judge the pending try, and end the search if that is due. What is not the try's fault raises."""
        search = self.read()
        try:
            if search.pending:
                search = self._record(search, self._judged(search, search.pending))
            return self._conclude(search) if self._is_due(search) else search
        except BaseFailed as error:
            self.withdraw()
            raise NeedsHuman(f"The metric {self.name} fails without the new try too: {error}") from None
        except (NeedsHuman, GitFailed):
            self.withdraw()
            raise

    def withdraw(self) -> None:
        """Forget the pending try, and leave its commit on the branch."""
        self._save(replace(self.read(), pending=None))

    def abandon(self) -> Try | None:
        """Record and return a pending try whose run or job has ended without a verdict."""
        search = self.read()
        if not (pending := search.pending):
            return None
        reason = (
            f"It was cut short. `git cherry-pick {pending.against[:10]}..{pending.commit[:10]}` has it back."
        )
        return self._record(search, replace(pending, reason=reason)).tries[-1]

    def refuse_edited_yardstick(self, base: str, commit: str) -> None:
        for name, metric in self.fixed_metrics.items():
            if edited := self.bench.edited(metric, base, commit):
                raise Refused(
                    f"It edits the yardstick of {name}: {name_some(edited)}. Improve what is measured. Only "
                    "the human can free a file, with `editable` in team.md."
                )

    def compare(self, old: str, new: str, rule: Rule) -> tuple[Finding, Measurement]:
        return self.bench.compare(self.name, self.metric, old, new, rule)

    def with_counts(self, search: Search, figures: Measurement) -> Measurement:
        reached = figures.after is not None and self.metric.reaches(figures.after, self.target)
        tries, kept = search.counts
        return replace(figures, tries=tries, kept=kept, target=self.target, reached=reached)

    def _judged(self, search: Search, pending: Try) -> Try:
        """The cheap refusals come first, and the guards only for a change that would be kept."""
        workspace, started, old, new = self.workspace, time.monotonic(), pending.against, pending.commit
        tried = replace(pending, verdict=TryVerdict.DROPPED)
        try:
            self.refuse_edited_yardstick(old, new)
            if workspace.records.changed_files(old, new):
                self._pass_checks(old, new)
                finding, figures = self.compare(old, new, judge_try)
                if search.final and finding is Finding.GAIN:  # Mended work gives the figure to report.
                    finding, figures = self.compare(old, new, judge_final)
                tried = replace(tried, verdict=_VERDICTS[finding], figures=figures)
            if tried.verdict is TryVerdict.KEPT:  # Against the base, so that small losses cannot add up.
                others = {name: each for name, each in self.team.metrics.items() if name != self.name}
                pass_guards(self.bench, others, self._fork_of(new), new)
        except (BaseFailed, NeedsHuman, GitFailed, GivenUp):
            raise
        except (Refused, Failed) as error:
            reason = abridged(mask_secrets(workspace.project, str(error)), 3000)
            tried = replace(tried, verdict=TryVerdict.FAILED, reason=reason)
        self.checker.prover.runner.before_each()  # A command that ended with its run has not failed.
        return replace(tried, seconds=round(time.monotonic() - started, 1))

    def _pass_checks(self, old: str, new: str) -> None:
        proof = prove(Candidate.of(self.workspace.worktree, old, new), self.checker)
        if red := proof.red:
            said = "\n".join(["; ".join(check.summary for check in red), *(check.tail(25) for check in red)])
            if {check.command for check in red} <= {*proof.red_on_base}:
                raise NeedsHuman(f"The checks are red without the try too, so none could be kept: {said}")
            raise Refused(said)
        if proof.held:
            names = name_some([loss.name for loss in proof.held])
            details = describe_losses(proof.held, "en", 1500)
            raise Refused(f"It loses old tests or changes protected files: {names}\n{details}")

    def _record(self, search: Search, tried: Try) -> Search:
        search = replace(search, tries=(*search.tries, tried), pending=None)
        if (final := search.final) and tried.verdict is not TryVerdict.FAILED:
            # The mended work was measured against the base, and has no better commit to fall back on.
            search = replace(search, base=tried.against)
            if tried.verdict is TryVerdict.KEPT and tried.figures:
                search = replace(search, best=tried.commit, final=self.with_counts(search, tried.figures))
            else:
                search = self._without_gain(search, tried.figures or final)
            search = replace(search, ended_at=datetime.now(UTC))
        elif tried.verdict is TryVerdict.KEPT:
            search = replace(search, best=tried.commit)
        if tried.verdict is not TryVerdict.KEPT:
            left = self._put_back(search.best, tried.commit, f"{self._ref(tried)}-meanwhile")
            search = replace(search, tries=(*search.tries[:-1], replace(tried, meanwhile=left)))
        say(self.workspace.project, f"{self.workspace.story}: try {describe_try(tried)}")
        return self._save(search)

    def _is_due(self, search: Search) -> bool:
        if search.final or self.is_spent(search):
            return not search.final
        last = search.own[-1] if search.own else None
        if not last or not last.figures:
            return False
        is_kept = last.verdict is TryVerdict.KEPT
        best = last.figures.after if is_kept else last.figures.before
        return best is not None and self.metric.reaches(best, self.target)

    def _conclude(self, search: Search) -> Search:
        """Measure the best against the base afresh: the figure that won a selection is too good."""
        base, best = search.base, search.best
        if best == base:
            with blaming_base():
                figures = search.so_far or self.bench.measure(self.name, self.metric, base, base)
            last = search.own[-1].figures if not self.is_spent(search) else None  # It has met the target.
            search = self._without_gain(search, last or figures)
        else:
            with blaming_base():
                finding, figures = self.compare(base, best, judge_final)
            final = self.with_counts(search, figures)
            if not self.is_spent(search) and not (finding is Finding.GAIN and final.reached):
                return search  # Only luck had met the target.
            if finding is Finding.GAIN:
                search = replace(search, final=final)
            else:
                self._put_back(base, best, f"{self._ref(search.tries[-1])}-at-the-end")
                search = self._without_gain(search, figures)
        project, story, language = self.workspace.project, self.workspace.story, self.team.language
        say(project, f"{story}: its search has ended, at {describe_figures(search.final or figures)}")
        lines = [f"- {describe_try(each, language)}" for each in search.own[-_NOTED_TRIES:]]
        note = "\n".join([translate(language, "The search has ended. It tried:"), *lines])
        with project.changing():
            note_story(project, story, Section.PROGRESS, note)
            return self._save(replace(search, ended_at=datetime.now(UTC)))

    def _without_gain(self, search: Search, figures: Measurement) -> Search:
        value = figures.after if figures.before is None else figures.before
        final = self.with_counts(search, replace(figures, before=value, after=value))
        return replace(search, best=search.base, final=replace(final, kept=0))

    def _put_back(self, commit: str, measured: str, ref: str) -> str:
        """Return a commit with what the agent has done meanwhile, if anything. It stays under that ref."""
        workspace, top = self.workspace, self.workspace.top
        remove_stale_locks(workspace.private.agents, workspace.project)
        head, loose, left = top.head() or measured, workspace.uncommitted(), ""
        if loose or head not in (measured, commit):
            left = top.new_commit(loose[0][1], [head], "Work during a try") if loose else head
            top.git("update-ref", ref, left)
        top.git("checkout", "--quiet", "--force", "-B", workspace.branch, commit)
        workspace.worktree.collect()
        return left

    def _start(self) -> str:
        """Return where a search begins. No dropped try may undo what others have pushed to a pull request."""
        workspace, record = self.workspace, self.workspace.record
        if record.published and (pull := read_ledger(workspace.project).pulls.get(workspace.story)):
            theirs = not pull.is_settled and workspace.records.commit_of(fetched_ref(pull.branch))
            is_new = theirs and not workspace.records.is_ancestor(theirs, record.published)
            if theirs and is_new and workspace.records.is_ancestor(theirs, workspace.worktree.collect()):
                return theirs
        return record.published or record.base

    def _fork_of(self, commit: str) -> str:
        records, record = self.workspace.records, self.workspace.record
        target = records.tip(record.target)
        return (target and records.merge_base(target, commit)) or record.base

    def _ref(self, tried: Try) -> str:
        return f"refs/tries/{ref_name(self.workspace.story)}/{tried.number}"

    def _save(self, search: Search) -> Search:
        return write_search(self.workspace.project, self.workspace.story, search)
