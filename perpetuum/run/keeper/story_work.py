"""The run's Story on disk: its claim, its workspace and its verdicts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.checks.result import Check
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.formats.durations import parse_duration
from perpetuum.formats.text import abridged
from perpetuum.git.snapshot import Saved, save_uncommitted
from perpetuum.git.worktrees import Worktree, open_worktree, retire
from perpetuum.harness.desk.actions import ask, escalate
from perpetuum.harness.desk.items import Ask, Item
from perpetuum.harness.history import add_history
from perpetuum.harness.runtime.records import CheckRecord, Verdict
from perpetuum.harness.runtime.state import log_event
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.stories.claim import claim_story, read_claim, release_claim
from perpetuum.harness.stories.store import change_story, load_story
from perpetuum.harness.stories.story import Section, Status, Story, StoryKind, WaitingOn, noted
from perpetuum.harness.team import Workspace
from perpetuum.harness.waiting import wait_story
from perpetuum.phrases import phrase
from perpetuum.problem import Problem
from perpetuum.run.alarms import WORKSPACE, Blocked
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.rules.commands import Wait

_NOTE_SIZE = 20_000


@dataclass
class StoryWork:
    context: RunContext
    story: Story  # as it stood before the claim
    checks: tuple[str, ...]
    resumed: bool
    worktree: Worktree | None = None
    saved: Saved | None = None
    verdicts: list[Verdict] = field(default_factory=list)

    @classmethod
    def claim(cls, context: RunContext, id: str) -> "StoryWork":
        """If the user's work cannot be made safe, nothing is claimed."""
        project = context.project
        with project.changing():
            story = load_story(project, id)
            resumed = story.status is Status.IN_PROGRESS or story.id in read_usage(project).stories
            work = cls(context, story, claim_story(project, id, context.id).checks, resumed)
            try:
                # A delivery makes worktrees of its own.
                if context.team.workspace is Workspace.FOLDER or story.kind == StoryKind.DELIVERY:
                    work._save_users_files()
                else:
                    work.worktree = open_worktree(context.config.path, story.id)
            except PerpetuumError as error:
                problem = f"No Story can start in {context.config.path}: {error}"
                raise Blocked(Problem(problem, "Mend the repository as that says.", key=WORKSPACE)) from None
        return work

    @property
    def folder(self) -> Path:
        return self.worktree.folder if self.worktree else self.context.config.path

    def complete(self, round: int, evidence: str, checks: tuple[Check, ...]) -> None:
        project, now = self.context.project, datetime.now(UTC).replace(microsecond=0)
        passed = "; ".join(check.summary for check in checks)
        conclusion = "\n\n".join([abridged(evidence.strip(), _NOTE_SIZE), self._how_it_ended(passed)])
        verdict = "checked" if checks else "judged, no checks"
        with project.changing():
            self.require_claim()
            self._note(Section.EVIDENCE, conclusion)
            story = change_story(
                project,
                self.story.id,
                lambda story: replace(story, status=Status.DONE, done_at=now, verdict=verdict, rounds=round),
            )
            add_history(project, f"{story.id} {story.title}", conclusion, now)
            release_claim(project)
        self.verdicts.append(_verdict(round, True, evidence, checks))
        facts = {"title": story.title, "evidence": abridged(evidence, 4000), "rounds": round}
        log_event(project, "story_done", story=story.id, checks=[check.summary for check in checks], **facts)

    def record_rejection(self, round: int, reason: str, checks: tuple[Check, ...]) -> None:
        """The count is in the Story, or a run that closes early would hand out fresh rounds."""
        with self.context.project.changing():
            self._note(Section.PROGRESS, self._phrase("rejected", round=round, reason=abridged(reason, 4000)))
            change_story(self.context.project, self.story.id, lambda story: replace(story, rounds=round))
        self.verdicts.append(_verdict(round, False, reason, checks))

    def ask_human(self, rounds: int, reason: str) -> str:
        return self._wait_for(ask, WaitingOn.HUMAN, "rounds", reason, rounds=rounds)

    def escalate(self, problem: str) -> str:
        return self._wait_for(escalate, WaitingOn.CONTROL, "obstacle", problem)

    def park(self, wait: Wait) -> None:
        with self.context.project.changing():
            self.require_claim()
            wait_story(
                self.context.project,
                self.story.id,
                waiting_on=WaitingOn(wait.waiting_on),
                reason=wait.reason,
                resume=wait.resume,
                recheck=parse_duration(wait.recheck) if wait.recheck else None,
                now=datetime.now(UTC),
            )

    def tidy(self) -> bool:
        """Remove a done Story's worktree. False if it still holds something."""
        keep_branch = self.context.team.workspace is Workspace.BRANCH
        return self.worktree is None or retire(self.worktree, keep_branch=keep_branch)

    def _wait_for(
        self, file: Callable[..., Item], on: WaitingOn, words: str, evidence: str, **values: object
    ) -> str:
        """File a question or an escalation, make the Story wait on it, and return its id."""
        values |= {"story": self.story.id, "title": self.story.title}
        parts = ("background", "recommendation", "decision")
        texts = {part: self._phrase(f"{words}.{part}", **values) for part in parts}
        asked = Ask(evidence=abridged(evidence, 4000), impact=self._phrase("waits.impact"), **texts)
        with self.context.project.changing():
            item = file(self.context.project, asked, story=self.story.id)
            self.park(Wait(self.story.id, on, asked.background, self._phrase(f"{words}.resume")))
        return item.id

    def _save_users_files(self) -> None:
        self.saved = save_uncommitted(self.folder, self.story.id)
        if self.saved and self.saved.ref not in self.story.body:
            key = "saved.again" if self.resumed else "saved"
            self._note(Section.PROGRESS, self._phrase(key, ref=self.saved.ref, files=self.users_files))

    @property
    def users_files(self) -> str:
        return abridged("\n".join(self.saved.files + self.saved.skipped), 1500) if self.saved else ""

    def _how_it_ended(self, passed: str) -> str:
        ending = self._phrase("checked", checks=passed) if passed else self._phrase("unchecked")
        if not self.worktree:
            return ending
        key = "merged" if self.context.team.workspace is Workspace.MERGE else "branch"
        return f"{ending}\n{self._phrase(key, target=self.worktree.target, branch=self.worktree.branch)}"

    def require_claim(self) -> None:
        if read_claim(self.context.project) is None:
            raise Refused(f"The human has taken {self.story.id} out of this run. End your turn.")

    def _note(self, section: Section, text: str) -> None:
        language, now = self.context.team.language, datetime.now(UTC)
        change_story(
            self.context.project,
            self.story.id,
            lambda story: noted(story, section, text, language=language, now=now),
        )

    def _phrase(self, key: str, **values: object) -> str:
        return phrase(self.context.team.language, f"run.{key}", **values)


def _verdict(round: int, accepted: bool, text: str, checks: tuple[Check, ...]) -> Verdict:
    records = tuple(CheckRecord(check.command, check.passed, check.summary, check.tail()) for check in checks)
    return Verdict(round, accepted, abridged(text, _NOTE_SIZE), datetime.now(UTC), records)
