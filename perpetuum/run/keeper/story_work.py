"""The run's Story on disk: its claim, its workspace and its verdicts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.agents.environment import agent_environment
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.formats.durations import parse_duration
from perpetuum.formats.text import abridged
from perpetuum.git.changes import Span
from perpetuum.git.merged import commit_marks
from perpetuum.git.program import readable
from perpetuum.git.repository import Repository
from perpetuum.harness.desk.actions import ask, escalate
from perpetuum.harness.desk.items import Ask, Item
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import Stint, Verdict, read_runs
from perpetuum.harness.runtime.state import log_event
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.credits import credited, own_judge
from perpetuum.harness.stories.lifecycle import claim_story, complete_story
from perpetuum.harness.stories.pins import pinned_checks, restore_pinned
from perpetuum.harness.stories.record import StoryResult, change_record, read_record
from perpetuum.harness.stories.results import describe_result
from perpetuum.harness.stories.store import change_story, find_story, load_story, note_story
from perpetuum.harness.stories.story import Section, Status, Story, WaitingOn, section_text
from perpetuum.harness.waiting import wait_story
from perpetuum.i18n import N_, translate
from perpetuum.problem import Problem
from perpetuum.run import red_base
from perpetuum.run.alarms import WORKSPACE, Blocked
from perpetuum.run.in_place import note_where_checked
from perpetuum.run.jobs.wakes import drop_wake
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.rules.commands import Wait
from perpetuum.work.checks.proving import refuse_users_copy
from perpetuum.work.checks.result import Check
from perpetuum.work.judging import Judgement, check_records
from perpetuum.work.known_repository import repository_problem
from perpetuum.work.leaving import leave_earlier, team_digest
from perpetuum.work.unmerged import workable_backlog
from perpetuum.work.workspaces import KINDS, kind_for, take_workspace
from perpetuum.work.workspaces.base import Workspace

_NOTE_SIZE = 20_000
_SAVED = N_("The user's uncommitted files were saved as {ref}. Agents must leave them:\n{files}")
_SAVED_AGAIN = N_("Uncommitted files were saved as {ref}.")
# The parts of what a Story asks the human when it cannot go on, and its first step afterwards.
_RED_BASE = {
    "background": N_(
        "A team check fails on {target} itself, without the work of {story} “{title}”, and two rounds have "
        "not mended it."
    ),
    "impact": N_("No further Story starts until that branch or the checks change, or you answer."),
    "recommendation": N_(
        "Mend {target}, or narrow `checks` in team.md. If the check only lacks packages or ignored files, "
        "add `prepare` or `copy` there."
    ),
    "decision": N_(
        "The checks are red on {target} too. Will you mend that, or should the agents go on trying?"
    ),
    "resume": N_("Read the human's answer, if any, and run the checks. If they pass, start a Validator."),
}
_OUT_OF_ROUNDS = {
    "background": N_("{story} “{title}” was rejected {rounds} times, which is the team's max_rounds."),
    "impact": N_("The Story waits, and its work is kept. Other Stories go on."),
    "recommendation": N_(
        "If the last rejection is fair, suggest another approach. If not, narrow the acceptance criteria."
    ),
    "decision": N_("Should {story} go on, and with what change? Or cancel it."),
    "resume": N_("Read the human's answer and the last rejection, then brief a new Executor."),
}
_OBSTACLE = {
    "background": N_("{story} “{title}” is built, but could not be checked or merged."),
    "impact": N_("The Story waits, and its work is kept. Other Stories go on."),
    "recommendation": N_("Do as the evidence says. Agents leave your own checkout alone."),
    "decision": N_("Clear the way for {story}, then resolve this escalation."),
    "resume": N_("The work is finished. Start a Validator; an Executor is needed only if it rejects."),
}


@dataclass
class StoryWork:
    """The claimed Story of a run."""

    context: RunContext
    story: Story  # as it stood before the claim
    checks: tuple[str, ...]
    workspace: Workspace
    unprepared: str = ""  # how `prepare` failed in its worktree
    judgement: Judgement = field(default_factory=Judgement)  # the latest
    verdicts: list[Verdict] = field(default_factory=list)
    abandoned: bool = False  # once set, no further check starts and nothing is merged

    @classmethod
    def claim(cls, context: RunContext, id: str) -> "StoryWork":
        """If the user's work cannot be made safe, nothing is claimed."""
        project, team, folder = context.project, context.team, context.config.path
        if gone := repository_problem(project):
            raise Blocked(gone)
        leave_earlier(project, id)
        kind_for(team).fetch(project)
        with project.changing():
            restore_pinned(project, load_story(project, id), pinned_checks(project))
            story = load_story(project, id)
            before = change_record(project, story.id, undone=None).workplace
            has_begun = bool(before) or story.status is Status.IN_PROGRESS
            resumed = has_begun or story.id in read_usage(project).stories
            # An edit of team.md during its last run may have been an agent's. A later one is the human's.
            kept = before.team_checks if before and before.team_digest == team_digest(project) else ()
            checks = claim_story(project, id, context.id, backlog=workable_backlog(project), kept=kept).checks
            try:
                if kind_for(team).has_worktree:
                    refuse_users_copy(project, checks, agent_environment(project.home.environment()))
                workspace = take_workspace(project, team, folder, story, resumed=resumed)
            except PerpetuumError as error:
                problem = f"No Story can start in {folder}: {error}"
                raise Blocked(Problem(problem, "Mend the repository as that says.", key=WORKSPACE)) from None
            drop_wake(project, story.id)
            workspace.change(team_checks=(*kept, *(check for check in team.checks if check not in kept)))
            work = cls(context, story, checks, workspace)
            record = workspace.record
            saved = _listed(n for n in record.users_files if n not in (*record.job_files, *record.unsaved))
            if saved and record.saved not in story.body:
                note = work._gettext(_SAVED_AGAIN if resumed else _SAVED, ref=record.saved, files=saved)
                note_story(project, story.id, Section.PROGRESS, note)
        return work

    @property
    def project(self) -> Project:
        return self.context.project

    @property
    def folder(self) -> Path:
        return self.workspace.folder

    @property
    def users_files(self) -> str:
        record = self.workspace.record
        return _listed(name for name in record.users_files if name not in record.job_files)

    @property
    def job_files(self) -> str:
        return _listed(self.workspace.record.job_files)

    @property
    def checked_spans(self) -> tuple[Span, ...]:
        """The Story's change, if its latest checks have passed."""
        return self.judgement.result.spans if self.judgement.result else ()

    def criteria(self) -> str:
        """As they now stand. Empty if the file cannot be read."""
        story = find_story(self.project, self.story.id)
        return section_text(story, Section.ACCEPTANCE) if story else ""

    def complete(self, round: int, evidence: str, account: str) -> StoryResult:
        assert self.judgement.result
        project, now = self.project, datetime.now(UTC).replace(microsecond=0)
        evidence, account = (abridged(text.strip(), _NOTE_SIZE) for text in (evidence, account))
        commits = self.judgement.result.commits
        checkout = Repository.of(project) if commits else None
        agents = self._agents()
        result = replace(
            self.judgement.result,
            agents=agents,
            own_judge=own_judge(agents, self.context.lineup.first_clients),
            marks=commit_marks(checkout, commits) if checkout else (),
            evidence=evidence,
            account=account,
            rounds=round,
            run=self.context.id,
            time=now,
        )
        whereabouts = KINDS[self.workspace.record.workspace].whereabouts
        described = describe_result(result, self.context.team.language, whereabouts)
        with project.changing():
            self.require_claim()
            story = complete_story(project, self.story.id, result, f"{evidence}\n\n{described}")
            self.workspace.change(accepted=True)
            self._add_verdict(Verdict(round, True, result.evidence, now, (*result.flaky, *result.checks)))
            note_where_checked(project, story.id, result)
            red_base.forget(project)
        facts = {"title": story.title, "evidence": abridged(evidence, 4000), "rounds": round}
        summaries = [check.summary for check in result.checks]
        log_event(project, "story_done", story=story.id, checks=summaries, **facts)
        return result

    def _agents(self) -> tuple[Stint, ...]:
        """Return those of this run, after those of the Story's earlier runs that are still on record."""
        context = self.context
        runs = [run for run in read_runs(self.project) if run.story == self.story.id and run.id != context.id]
        earlier = [stint for run in reversed(runs) for agent in run.agents for stint in agent.stints]
        return credited([*earlier, *(stint for own in context.lineup.stints.values() for stint in own)])

    def record_rejection(self, round: int, reason: str, checks: tuple[Check, ...]) -> None:
        """The count is in the Story, or a run that closes early would hand out fresh rounds."""
        note = self._gettext("Rejected, round {round}: {reason}", round=round, reason=abridged(reason, 4000))
        with self.project.changing():
            self._record_return(note, round, reason, checks)
            change_story(self.project, self.story.id, lambda story: replace(story, rounds=round))

    def record_collision(
        self, round: int, reason: str, checks: tuple[Check, ...], others: tuple[str, ...]
    ) -> None:
        message = N_("It collided with {stories}, which costs no round: {reason}")
        note = self._gettext(message, stories=", ".join(others), reason=abridged(reason, 4000))
        self._record_return(note, round, reason, checks, others)

    def record_losses(self, round: int, reason: str, checks: tuple[Check, ...]) -> None:
        """The note only names them, since a Validator reads it beside the losses themselves."""
        self._record_return(abridged(reason.partition("\n\n")[0], 4000), round, reason, checks)

    def _record_return(
        self, note: str, round: int, reason: str, checks: tuple[Check, ...], others: tuple[str, ...] = ()
    ) -> None:
        text, now = abridged(reason, _NOTE_SIZE), datetime.now(UTC)
        with self.project.changing():
            note_story(self.project, self.story.id, Section.PROGRESS, note)
            self._add_verdict(Verdict(round, False, text, now, check_records(checks), others))

    def ask_about_base(self, reason: str) -> str:
        target = self.workspace.record.target
        with self.project.changing():
            question = self._wait_for(ask, WaitingOn.HUMAN, _RED_BASE, reason, target=target)
            red_base.hold_project(self.project, question, target)
        return question

    def ask_human(self, rounds: int, reason: str) -> str:
        return self._wait_for(ask, WaitingOn.HUMAN, _OUT_OF_ROUNDS, reason, rounds=rounds)

    def escalate(self, problem: str) -> str:
        return self._wait_for(escalate, WaitingOn.CONTROL, _OBSTACLE, problem)

    def park(self, wait: Wait) -> None:
        with self.project.changing():
            self.require_claim()
            wait_story(
                self.project,
                self.story.id,
                waiting_on=WaitingOn(wait.waiting_on),
                reason=wait.reason,
                resume=wait.resume,
                recheck=parse_duration(wait.recheck) if wait.recheck else None,
                now=datetime.now(UTC),
            )

    def _wait_for(
        self, file: Callable[..., Item], on: WaitingOn, texts: dict[str, str], evidence: str, **values: object
    ) -> str:
        """File a question or an escalation, make the Story wait on it, and return its id."""
        values |= {"story": self.story.id, "title": self.story.title}
        parts = {part: self._gettext(text, **values) for part, text in texts.items()}
        resume = parts.pop("resume")
        asked = Ask(evidence=abridged(evidence, 4000), **parts)
        with self.project.changing():
            item = file(self.project, asked, story=self.story.id)
            self.park(Wait(self.story.id, on, asked.background, resume))
        return item.id

    def require_claim(self) -> None:
        if read_claim(self.project, self.story.id) is None:
            raise Refused(f"The human has taken {self.story.id} out of this run. End your turn.")

    def _add_verdict(self, verdict: Verdict) -> None:
        project, id = self.project, self.story.id
        change_record(project, id, verdicts=(*read_record(project, id).verdicts, verdict))
        self.verdicts.append(verdict)

    def _gettext(self, message: str, /, **values: object) -> str:
        return translate(self.context.team.language, message, **values)


def _listed(names: Iterable[str]) -> str:
    return abridged(readable("\n".join(names)), 1500)
