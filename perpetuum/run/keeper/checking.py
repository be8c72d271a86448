"""An accepted Story's checks. They are slow, so they run in a thread and come back as an event."""

import threading
from collections.abc import Callable
from pathlib import Path

from perpetuum.checks.landing import land, uncommitted_problem
from perpetuum.checks.result import Check
from perpetuum.checks.runner import CheckRunner
from perpetuum.errors import Failed
from perpetuum.harness.team import Workspace
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.events import Checked, Event, Obstructed


class Checking(threading.Thread):
    def __init__(self, work: StoryWork, runner: CheckRunner, post: Callable[[Event], None]) -> None:
        super().__init__(daemon=True)
        self._work, self._runner, self._post = work, runner, post
        self.abandoned = False  # once set, no further check starts and nothing is merged

    def run(self) -> None:
        try:
            self._post(self._check())
        except Exception as error:  # Whatever it is, the keeper waits for an event.
            self._post(Obstructed(f"The checks could not run: {error}"))

    def _check(self) -> Checked | Obstructed:
        """With `workspace: merge`, green means merged."""
        work, worktree = self._work, self._work.worktree
        if worktree and (problem := uncommitted_problem(worktree)):
            return Checked((), problem)
        if not worktree or work.context.team.workspace is not Workspace.MERGE:
            return Checked(tuple(self._run_in(work.folder)))
        landing = land(worktree, self._run_in, f"{work.story.id}: {work.story.title}")
        return Obstructed(landing.problem) if landing.refused else Checked(landing.checks, landing.problem)

    def _run_in(self, folder: Path) -> list[Check]:
        checks = []
        for command in self._work.checks:
            self._require_run()
            checks += self._runner.run([command], folder)
        self._require_run()
        return checks

    def _require_run(self) -> None:
        self._work.require_claim()
        if self.abandoned:
            raise Failed("The run has ended.")
