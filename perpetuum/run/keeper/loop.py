"""The keeper: the one process that lives as long as a run. It takes an event, asks the rules, and obeys."""

import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from queue import Empty, SimpleQueue

from perpetuum.agents.crew import Crew
from perpetuum.agents.delegation import forget_sessions
from perpetuum.agents.strays import left_behind
from perpetuum.errors import PerpetuumError
from perpetuum.formats.text import first_line
from perpetuum.harness.allowance import note_limits
from perpetuum.harness.runtime.jobs import id_of
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import RunRecord, write_run
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.pins import pin_checks
from perpetuum.harness.team.settings import Delegate
from perpetuum.problem import Problem
from perpetuum.roles import BUILDERS, WORKERS, Role
from perpetuum.run import alarms
from perpetuum.run.closing import conclude
from perpetuum.run.jobs.strays import tell_of_strays
from perpetuum.run.keeper import reinstall
from perpetuum.run.keeper.backlog_summary import survey
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.effect_runner import EffectRunner
from perpetuum.run.keeper.harness_edits import HarnessEdits
from perpetuum.run.keeper.losses import approved_story
from perpetuum.run.keeper.meter import Meter
from perpetuum.run.keeper.recorder import Recorder
from perpetuum.run.relay import Relays
from perpetuum.run.requests import Mailbox
from perpetuum.run.rules.commands import CancelJob, Report, Request, Start
from perpetuum.run.rules.decision import decide
from perpetuum.run.rules.effects import End
from perpetuum.run.rules.events import Asked, Began, Event, Halted
from perpetuum.run.rules.state import Agent, Run
from perpetuum.run.story_guard import guard_story
from perpetuum.secrecy.known import known_secrets, mask_secrets
from perpetuum.timers.status import notify_status
from perpetuum.work.known_repository import note_repository
from perpetuum.work.unmerged import workable_backlog

_POLL_SECONDS = 0.2
_CHECK_SECONDS = 1


class Keeper:
    """The loop of one run, over the terminals of the Crew that it is handed."""

    def __init__(self, context: RunContext, crew: Crew) -> None:
        self._context, self._project, self._crew = context, context.project, crew
        self._run = Run(context.team.max_rounds, lean=context.lean)
        self._posted: SimpleQueue[Event] = SimpleQueue()  # by threads and signal handlers
        self._next_check = 0.0
        self._mailbox, self._edits = Mailbox(context.folder), HarnessEdits(context)
        self._relays = Relays(context.project, context.folder) if context.team.confined else None
        self._meter = Meter(context, crew)
        self._runner = EffectRunner(context, crew, self._meter, self._posted.put)
        self._recorder = Recorder(context, crew, self._meter, self._runner)

    def keep(self) -> RunRecord:
        self._recorder.begin()
        try:
            return self._keep()
        except Exception:
            if not reinstall.has_changed():
                raise
        # With a receipt, the next activation does the paperwork in the new code, and counts no failure.
        record = self._ended(Outcome.STOPPED, reinstall.REINSTALLED)
        write_run(self._project, record)
        say(self._project, f"run ended: {reinstall.REINSTALLED}")
        return record

    def _keep(self) -> RunRecord:
        try:
            self._project.note_team()
            note_limits(self._project.home.settings_path)
            note_repository(self._project)
            known_secrets(self._project)  # Before an agent can commit or delete the files that hold them.
            pin_checks(self._project, self._edits.backlog)
            self._loop()
        except Exception as error:  # Whatever it is, the agents must end and the Story be handed over.
            self._handle(self._explain(error))
        finally:
            try:
                self._note_strays(self._run.living())
            finally:
                self._runner.close()
        return self._finish()

    def stop(self) -> None:
        """End the run as stopped. Safe in a signal handler."""
        self._posted.put(Halted(Outcome.STOPPED, "it was told to stop"))

    def _loop(self) -> None:
        for event in self._events():
            try:
                self._handle(event)
            except PerpetuumError as error:
                if not isinstance(event, Asked):
                    raise
                self._mailbox.answer(event.request, str(error), error.exit_code)
            if self._run.outcome:
                return
            self._recorder.show(self._run)

    def _handle(self, event: Event) -> None:
        if not self._run.outcome and reinstall.is_reinstalled():
            event = Halted(Outcome.STOPPED, reinstall.REINSTALLED)
        step = decide(self._run, self._runner.stand_ins.take(event, self._run))
        if work := self._runner.work:
            builders = step.run.living(*BUILDERS, *WORKERS)
            work.workspace.note_turn(any(agent.busy or agent.background or agent.sent for agent in builders))
        ending = (self._run.find(each.agent) for each in step.effects if isinstance(each, End))
        self._note_strays(filter(None, ending))
        results = [result for effect in step.effects if (result := self._runner.perform(effect))]
        self._run = step.run
        for result in results:
            self._handle(result)

    def _note_strays(self, agents: Iterable[Agent]) -> None:
        """Before these agents are ended, with all that they have started."""
        clients = {
            agent.name: (process.pid, agent.background)
            for agent in agents
            if (process := self._crew.process(agent.name))
        }
        if clients:
            tell_of_strays(self._project, self._run.story, left_behind(self._context.folder, clients))

    def _events(self) -> Iterator[Event]:
        yield self._approved() or Began()
        quiet = False
        while True:
            with suppress(Empty):
                yield self._posted.get(timeout=_POLL_SECONDS if quiet else 0)
            signals = self._crew.poll()
            yield from signals
            requests = self._mailbox.take(partial(mask_secrets, self._project))
            if self._relays:
                self._relays.serve(self._identity)
            quiet = not signals and not requests
            if looks := bool(requests) or time.monotonic() > self._next_check:
                yield from filter(None, self._check_surroundings())
            yield from map(self._asked, requests)
            if looks:  # After the commands, or a stand-in would start on work that has just been reported.
                yield from self._runner.stand_ins.for_low_quota(lambda: self._run)

    def _approved(self) -> Event | None:
        if not any(story.question_ids for story in self._edits.backlog.runnable):
            return None
        return approved_story(self._project, workable_backlog(self._project).runnable)

    def _check_surroundings(self) -> Iterator[Event | None]:
        """Also before each command, so that none is obeyed for a cancelled Story or past the budget."""
        self._next_check = time.monotonic() + _CHECK_SECONDS
        if problem := alarms.place_problem(self._project, self._context.config.path):
            yield self._blocked(problem)
        work = self._runner.work
        self._edits.mask_secrets(*([work.story.path] if work else []))
        if work and self._edits.touched(work.story.path):
            yield self._guard()
        yield self._meter.closing(self._run.living())
        if work:
            work.workspace.watch()
        yield self._edits.human_input()
        with suppress(PerpetuumError):  # A desk that cannot be read has been warned of.
            explores = any(agent.owes_report for agent in self._run.living(Role.EXPLORER))
            self._context.lead.release_if_idle(explores=explores)
        if self._project.jobs_path.exists():
            yield from self._runner.jobs.events(self._run)
        self._recorder.show(self._run)

    def _asked(self, request: Request) -> Asked:
        """Return the command as an event, with what the rules must know to decide on it."""
        command, agent, tries = request.command, self._run.find(request.agent), self._runner.tries
        if isinstance(command, CancelJob):
            with suppress(PerpetuumError):
                return Asked(Request(request.id, request.agent, CancelJob(id_of(self._project, command.job))))
        if isinstance(command, Report) and tries and agent and agent.role is Role.EXECUTOR:
            return Asked(request, search=tries.state())
        if isinstance(command, Start) and agent and agent.parent is None:
            return Asked(request, survey(self._context))
        return Asked(request)

    def _identity(self, name: str) -> tuple[str, str | None] | None:
        return next(((agent.role, agent.story) for agent in self._run.living() if agent.name == name), None)

    def _guard(self) -> Halted | None:
        work, language = self._runner.work, self._context.team.language
        return guard_story(self._project, work.story.id, self._run.settled, language) if work else None

    def _blocked(self, problem: Problem) -> Halted:
        alarms.raise_alarm(self._project, problem)
        return Halted(Outcome.BLOCKED, problem.problem)

    def _explain(self, error: Exception) -> Halted:
        if reinstall.has_changed():
            return Halted(Outcome.STOPPED, reinstall.REINSTALLED)
        if isinstance(error, alarms.Blocked):
            return self._blocked(error.problem)
        if alarms.is_disk_full(error):
            return self._blocked(alarms.disk_full(self._project.folder))
        if isinstance(error, OSError | PerpetuumError):
            return self._guard() or Halted(Outcome.FAILED, str(error))
        for line in "".join(traceback.format_exception(error)).splitlines():
            say(self._project, line)
        return Halted(Outcome.FAILED, f"a fault in perpetuum itself: {error!r}")

    def _ended(self, outcome: Outcome | None, summary: str) -> RunRecord:
        record = self._recorder.record(self._run)
        return replace(record, outcome=outcome, summary=summary, ended_at=datetime.now(UTC))

    def _finish(self) -> RunRecord:
        run, work = self._run, self._runner.work
        self._meter.count(run.agents)
        self._edits.mask_secrets(*self._project.stories_folder.glob("*.md"))
        self._guard()
        if self._context.team.delegate is Delegate.CC_USE:
            for folder in {self._context.config.path, *([work.folder] if work else [])}:
                forget_sessions(folder, (agent.name for agent in run.agents))
        record = replace(self._ended(run.outcome, run.summary), changed=self._edits.changed_files())
        if run.outcome and run.outcome.is_failure and reinstall.has_changed():
            record = replace(record, outcome=Outcome.STOPPED, summary=reinstall.REINSTALLED)
        idle = self._edits.idle_fingerprint() if run.outcome is Outcome.IDLE else None
        self._context.lead.release()
        notify_status(f"last run: {run.outcome}: {first_line(run.summary)}")
        record = conclude(self._project, record, idle)
        if run.outcome is not Outcome.STOPPED:  # A stop has seconds; what is unsent goes out next time.
            self._edits.notify()
        return record
