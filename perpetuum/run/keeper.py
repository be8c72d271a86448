"""The keeper: the one process that lives as long as a run. It takes an event, asks the rules, and obeys."""

import errno
import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from queue import Empty, SimpleQueue

from perpetuum.agents.crew import Crew
from perpetuum.agents.delegation import forget_sessions
from perpetuum.agents.tmux import socket_name
from perpetuum.errors import PerpetuumError
from perpetuum.harness.records import Outcome, RunRecord
from perpetuum.harness.stories import load_board
from perpetuum.harness.story import Kind, Status
from perpetuum.harness.team import Delegate
from perpetuum.run import alarms
from perpetuum.run.account import say
from perpetuum.run.closing import conclude
from perpetuum.run.events import Asked, Began, Event, Halted
from perpetuum.run.meter import Meter
from perpetuum.run.notices import first_line
from perpetuum.run.performer import Performer
from perpetuum.run.recorder import Recorder
from perpetuum.run.requests import Mailbox, Request, Start
from perpetuum.run.rules import decide
from perpetuum.run.scene import Scene
from perpetuum.run.state import TOP, Run
from perpetuum.run.story_guard import guard_story
from perpetuum.run.watch import Watch
from perpetuum.timers.awake import keep_awake
from perpetuum.timers.status import notify_status

_POLL_SECONDS = 0.2
_PATROL_SECONDS = 1


class Keeper:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._project = scene, scene.project
        self._run = Run(scene.team.max_rounds)
        self._posted: SimpleQueue[Event] = SimpleQueue()  # by threads and signal handlers
        self._next_patrol = 0.0
        socket = socket_name(scene.project.home, scene.project.id)
        self._crew = Crew(socket, scene.folder, stall_after=scene.team.stall_after)
        self._mailbox, self._watch = Mailbox(scene.folder), Watch(scene)
        self._meter = Meter(scene, self._crew)
        self._performer = Performer(scene, self._crew, self._meter, self._posted.put)
        self._recorder = Recorder(scene, self._crew, self._meter, self._performer)

    def keep(self) -> RunRecord:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self._posted.put(Halted(Outcome.STOPPED, "it was told to stop")))
        with keep_awake(f"a run of {self._project.id}"):
            self._recorder.begin()
            try:
                self._loop()
            except (
                Exception
            ) as error:  # Whatever went wrong, the agents must end and the Story be handed over.
                self._handle(self._explain(error))
            finally:
                self._performer.close()
            return self._finish()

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
        step = decide(self._run, event)
        for effect in step.effects:
            self._performer.perform(effect)
        self._run = step.run

    def _events(self) -> Iterator[Event]:
        yield Began()
        while True:
            with suppress(Empty):
                yield self._posted.get(timeout=_POLL_SECONDS)
            yield from self._crew.poll()
            requests = self._mailbox.take()
            if requests or time.monotonic() > self._next_patrol:
                yield from filter(None, self._patrol())
            yield from map(self._asked, requests)

    def _patrol(self) -> Iterator[Event | None]:
        """Also before each command, so that none is obeyed for a cancelled Story or past the budget."""
        self._next_patrol = time.monotonic() + _PATROL_SECONDS
        if trouble := alarms.place_trouble(self._project, self._scene.config.path):
            yield self._blocked(trouble)
        if (work := self._performer.work) and self._watch.touched(work.story.path):
            yield self._guard()
        if spent := self._meter.count(self._run.living()):
            yield Halted(Outcome.OVER_BUDGET, spent)
        yield self._watch.human_input()
        self._recorder.show(self._run)

    def _asked(self, request: Request) -> Asked:
        if request.agent != TOP or not isinstance(request.command, Start):
            return Asked(request)
        runnable = load_board(self._project).runnable
        deliveries = tuple(story.id for story in runnable if story.kind == Kind.DELIVERY)
        rejections = {story.id: story.rounds or 0 for story in runnable if story.status is Status.IN_PROGRESS}
        return Asked(request, tuple(story.id for story in runnable), deliveries, rejections)

    def _guard(self) -> Halted | None:
        work, language = self._performer.work, self._scene.team.language
        return guard_story(self._project, work.story.id, self._run.settled, language) if work else None

    def _blocked(self, trouble: alarms.Trouble) -> Halted:
        alarms.raise_alarm(self._project, trouble)
        return Halted(Outcome.BLOCKED, trouble.problem)

    def _explain(self, error: Exception) -> Halted:
        if isinstance(error, alarms.Blocked):
            return self._blocked(error.trouble)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return self._blocked(alarms.disk_full(self._project.folder))
        if isinstance(error, OSError | PerpetuumError):
            return self._guard() or Halted(Outcome.FAILED, str(error))
        for line in "".join(traceback.format_exception(error)).splitlines():
            say(self._project, line)
        return Halted(Outcome.FAILED, f"a fault in perpetuum itself: {error!r}")

    def _finish(self) -> RunRecord:
        run, work = self._run, self._performer.work
        self._meter.count(run.agents)
        self._guard()
        if self._scene.team.delegate is Delegate.CC_USE:
            for folder in {self._scene.config.path, *([work.folder] if work else [])}:
                forget_sessions(folder, (agent.name for agent in run.agents))
        with suppress(PerpetuumError):
            if work and run.settled is Outcome.DONE and not work.tidy():
                say(self._project, f"kept {work.folder}, which holds files that are not committed")
        record = replace(
            self._recorder.record(run),
            outcome=run.outcome,
            summary=run.summary,
            ended_at=datetime.now(UTC),
            changed=self._watch.changed_files(),
        )
        idle = self._watch.idle_fingerprint() if run.outcome is Outcome.IDLE else None
        notify_status(f"last run: {run.outcome}: {first_line(run.summary)}")
        record = conclude(self._project, record, idle)
        if run.outcome is not Outcome.STOPPED:  # A stop has seconds; what is unsent goes out next time.
            self._watch.notify()
        return record
