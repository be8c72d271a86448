"""The tries of the run's Story: starting one aside or as a job, and what its agents are told of them."""

import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from perpetuum.errors import Failed, PerpetuumError
from perpetuum.formats.text import first_line
from perpetuum.harness.runtime.jobs import open_jobs
from perpetuum.harness.stories.claim import claim_of_run
from perpetuum.harness.stories.tries import Search
from perpetuum.run.keeper.job_watch import start_job
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import events as ev
from perpetuum.run.rules.commands import StartJob
from perpetuum.run.rules.tries import GOES_ON
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.metrics.search import GivenUp, Searcher
from perpetuum.work.metrics.wording import describe_next, describe_outcome

QUICK_SECONDS = 45  # well within what the clients allow a command
InThread = Callable[[Callable[[], ev.Event], Callable[[str], ev.Event]], None]


class Tries:
    """The keeper's side of a search. `post` hands an event to the rules, from any thread."""

    def __init__(
        self, work: StoryWork, environment: Mapping[str, str], post: Callable[[ev.Event], None]
    ) -> None:
        self._work, self._environment, self._post = work, environment, post
        self._context, self._project = work.context, work.project
        self._is_measuring = False

    def start(self, effect: fx.RunTry, in_thread: InThread) -> tuple[ev.Event, str]:
        """Return what the rules must hear, and the answer to the command if that need not wait."""
        self._work.require_claim()
        try:
            searcher = self._searcher
        except NeedsHuman as error:
            return ev.Obstructed(str(error)), f"{error} The human is asked. End your turn."
        if news := self.clear_unfinished():
            raise Failed(news)
        search = searcher.begin(effect.idea, self._context.id)
        if searcher.metric.job:
            job = self._launch(effect, search)
            return ev.JobStarted(job, effect.agent.name), f"It runs as the job {job}. {GOES_ON}"
        measured = [each.seconds for each in search.own if each.figures]
        patience = 0 if measured and measured[-1] > QUICK_SECONDS else QUICK_SECONDS
        timer = threading.Timer(patience, self._post, [ev.TryTakesLong(effect.request.id)])
        timer.daemon, self._is_measuring = True, True

        def settle() -> ev.Event:
            try:
                return ev.Tried(describe_outcome(searcher, search, searcher.settle()))
            except GivenUp as error:
                return ev.Tried(str(error))
            finally:
                self._is_measuring = False
                timer.cancel()

        timer.start()
        in_thread(settle, ev.Obstructed)
        return ev.TryBegan(effect.request), ""

    def state(self) -> ev.SearchState:
        """Return how the search stands, for an Executor that reports."""
        try:
            searcher = self._searcher
            self.clear_unfinished()
            search = searcher.read()
            if search.pending:
                return ev.SearchState(GOES_ON)
            searcher.require_best(search)
        except NeedsHuman:  # The checks will meet it too, and ask the human.
            return ev.SearchState(has_ended=True)
        except PerpetuumError as error:
            return ev.SearchState(str(error))
        has_tried = any(each.run == self._context.id for each in search.own)
        if search.final or (has_tried and not searcher.is_spent(search)):
            return ev.SearchState(has_ended=bool(search.final))
        # Or runs could follow each other for ever, with no try to use up the patience.
        advice = "If you cannot try anything, report with --blocked."
        return ev.SearchState(f"The search has not ended. {describe_next(searcher, search)} {advice}")

    def clear_unfinished(self) -> str:
        """Record a try whose run or job has ended before its verdict, and return what that has done."""
        if not self._is_measuring and not open_jobs(self._project, self._work.story.id):
            with suppress(NeedsHuman):
                if tried := self._searcher.abandon():
                    return (
                        f"Try {tried.number} has failed, and the worktree is back at the best commit. "
                        f"{tried.reason} `git reflog` has any later commit. Commit an idea, and try again."
                    )
        return ""

    def _launch(self, effect: fx.RunTry, search: Search) -> str:
        work, searcher, pending = self._work, self._searcher, search.pending
        name = f"try {pending.number}: {first_line(effect.idea)}" if pending else "last measurement"
        # It runs outside the sandbox, so Python must load nothing from where agents write.
        program = (sys.executable, "-E", "-P", "-u", "-m", "perpetuum.run.jobs.trying")
        asked = StartJob((*program, self._project.id, work.story.id), name, on=searcher.metric.job or "")
        try:
            return start_job(work, effect.agent, asked, is_ours=True)
        except Exception:
            searcher.withdraw()
            raise

    @cached_property
    def _searcher(self) -> Searcher:
        work, team = self._work, self._context.team
        runner = CheckRunner.of(self._project, self._environment, team)
        return Searcher.of(work.workspace, team, work.story, replace(runner, before_each=self._require_run))

    def _require_run(self) -> None:
        if self._work.abandoned or not claim_of_run(self._project, self._context.id):
            raise GivenUp("The try was given up, since this run no longer has its Story.")
