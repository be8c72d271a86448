"""The activation under `parallel`: it starts the keepers, refills their slots and ends with the last.

One run at a time chooses. The next starts once that one has claimed its Story, so no two reach for the same.
Each keeper is a child process that inherits the run lock and its own slot's, and stops when we end.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import IO

from perpetuum.errors import Failed, PerpetuumError
from perpetuum.files import Stamp, file_stamp
from perpetuum.forge import may_have_forge
from perpetuum.formats.text import first_line
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import RunRecord, read_run, run_folder, run_id
from perpetuum.harness.runtime.state import read_state, uncleared_runs, update_state
from perpetuum.harness.schedule import read_schedule, withdraw_run_request
from perpetuum.harness.ticks import due
from perpetuum.interrupts import ENDINGS, handling
from perpetuum.run import gate, slots
from perpetuum.run.jobs.checking import look_at_jobs
from perpetuum.run.jobs.wakes import take_wake
from perpetuum.run.keeper.reinstall import is_reinstalled
from perpetuum.run.recovery import clear_dead_run
from perpetuum.run.temporary_holds import why_not_for_tick
from perpetuum.run.tick_log import TickLog
from perpetuum.timers.installation import ticks_count
from perpetuum.timers.status import helper_environment, notify_status
from perpetuum.work.unmerged import workable_backlog

_POLL_SECONDS = 0.25
_KEEPER = (sys.executable, "-P", "-X", "utf8", "-m", "perpetuum.run.parallel.keeping")


@dataclass
class Order:
    """A call for runs: a tick, a request, a job's end, or a slot that has come free inside a window."""

    trigger: str
    tick: datetime | None  # None: it was requested
    started: int = 0


@dataclass
class _Child:
    """One keeper."""

    slot: int
    run: str
    process: subprocess.Popen[bytes]
    leash: IO[bytes]  # a pipe whose closing stops it
    record: RunRecord | None = None
    stamp: Stamp | None = None


class Dispatcher:
    """`run_lock` is the descriptor of the lock that the caller holds, and `catch_up` precedes each tick."""

    def __init__(
        self, project: Project, run_lock: int, catch_up: Callable[[], None], *, attended: bool
    ) -> None:
        self._project, self._run_lock, self._catch_up, self._attended = project, run_lock, catch_up, attended
        self._children: list[_Child] = []
        self._order: Order | None = None
        self._failed: list[str] = []
        self._has_started = self._deferred = self._stopping = False
        self._halted = False  # a run has closed early, so no other starts before the next tick
        self._heard: object = None
        self._shown = self._warned = ""
        self._began_by_request = False

    def serve(self, order: Order) -> bool:
        """Return when no keeper is left: True if a run still waits for `max_concurrent_runs`."""
        self._order, self._began_by_request = order, not order.tick
        with handling(ENDINGS, lambda _: self._stop()):
            try:
                self._fill()
                while self._children:
                    time.sleep(_POLL_SECONDS)
                    self._round()
            finally:  # Also after a fault of our own, no keeper outlives us.
                self._let_go()
                for child in self._children:
                    child.process.wait()
        if self._stopping:  # Or the timer would make up at once for a tick that fell meanwhile.
            update_state(self._project, handled_until=datetime.now(UTC))
        if self._failed:
            raise Failed(
                f"Run {', '.join(self._failed)} of {self._project.id} has failed. See `perpetuum status`."
            )
        return self._deferred and not self._stopping

    def _stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
        self._let_go()

    def _let_go(self) -> None:
        for child in self._children:
            child.leash.close()

    def _round(self) -> None:
        """What goes wrong here, such as a full disk, ends no run. It only keeps the next from starting."""
        for step in (self._reap, self._listen, self._fill, self._show):
            try:
                step()
            except (PerpetuumError, OSError) as error:
                if str(error) != self._warned:
                    say(self._project, f"warning: no further run starts before the next tick: {error}")
                self._halted, self._warned = True, str(error)
                self._drop_order()

    def _reap(self) -> None:
        project = self._project
        for child in self._children:
            if (stamp := file_stamp(run_folder(project, child.run) / "run.json")) != child.stamp:
                child.stamp, child.record = stamp, read_run(project, child.run)
        if not (ended := next((each for each in self._children if each.process.poll() is not None), None)):
            return
        self._children.remove(ended)
        ended.leash.close()
        self._heard = None  # A job's end may have been waiting for its slot.
        self._clear_dead()
        record = read_run(project, ended.run)
        outcome = record and record.outcome
        if (outcome.is_failure if outcome else ended.process.returncode) and not self._stopping:
            self._failed.append(ended.run)
        if record and outcome:
            self._shown = f"last run: {outcome}: {first_line(record.summary)}"
            notify_status(self._shown)
        if not (outcome and outcome.is_settled):
            self._halted = True
            self._drop_order()
        elif not self._stopping:
            self._go_on()
        if self._children and not self._stopping:  # Otherwise the activation does so, as it ends.
            slots.call_next(project.home, project)

    def _go_on(self) -> None:
        """Follow up a run that has settled its Story."""
        if may_have_forge(self._project):
            self._catch_up()  # Its pull request or question does not wait a tick.
        schedule, now = read_schedule(self._project), datetime.now(UTC)
        requested = self._order and not self._order.tick
        if schedule.is_in_window(now) and not (self._halted or requested) and self._heeds_schedule():
            self._order = Order(gate.tick_trigger(schedule, now), now)

    def _heeds_schedule(self) -> bool:
        return not self._attended and ticks_count(self._project.home, began_by_request=self._began_by_request)

    def _clear_dead(self) -> None:
        living = {child.run for child in self._children}
        for run in read_state(self._project).runs:
            if run not in living and (obstacle := clear_dead_run(self._project, run)):
                say(self._project, f"warning: {run} was not cleared away: {obstacle}")

    def _listen(self) -> None:
        """Hear ticks, requests and the ends of jobs. No manager starts a service that is running."""
        project, now = self._project, datetime.now(UTC)
        files = (project.schedule_path, project.runtime / "state.json")
        news = (int(now.timestamp() // 60), *map(file_stamp, files))
        if self._stopping or news == self._heard:
            return
        self._heard = news
        schedule, state = read_schedule(project), read_state(project)
        ticks, order = due(schedule, state.handled_until, now), None
        if ticks.tick or ticks.missed:
            update_state(project, handled_until=now)
        if schedule.force_run:
            order = None if self._order and not self._order.tick else Order(gate.REQUESTED, None)
        elif not self._heeds_schedule():
            return
        elif ticks.tick:
            order = Order(gate.tick_trigger(schedule, ticks.tick), ticks.tick)
        elif state.wakes and not (state.was_stopped or self._order) and self._has_room():
            order = Order(gate.WOKEN, at) if (at := take_wake(project, schedule)) else None
        if order:
            self._clear_dead()
            look_at_jobs(project, slurm=True)
            if schedule.active:
                self._catch_up()
            self._order, self._halted = order, False

    def _fill(self) -> None:
        """Start the next run, if one is called for and may start."""
        project, order = self._project, self._order
        is_choosing = any(not (child.record and child.record.story) for child in self._children)
        if not order or is_choosing or self._stopping:
            return
        if self._deferred and self._children and not slots.has_turn(project):
            return
        # The first has passed the gate, and needs no Story: it may have the inbox to read, or explore.
        if self._has_started and not self._may_start(order):
            self._drop_order()
            return
        slot = next(number for number in count(1) if number not in self._used_slots())
        waiter = slots.Waiter.of(project, order.tick, self._attended)
        with slots.slot(project, waiter, slot) as held:
            if held is not None:
                self._start(order, slot, held)
            elif not self._deferred:
                slots.tell_of_deferral(project, waiter, TickLog(project))
            self._deferred = held is None

    def _may_start(self, order: Order) -> bool:
        project, schedule, now = self._project, read_schedule(self._project), datetime.now(UTC)
        if is_reinstalled() or order.started >= project.team().parallel or not self._has_room():
            return False
        unlisted = {child.run for child in self._children} - {*read_state(project).runs}
        if any(not (run_folder(project, run) / "receipt.json").exists() for run in unlisted):
            return False  # state.json was lost, and with it which Stories are in hand.
        if not workable_backlog(project).runnable:
            return False
        reason = gate.why_not(project, schedule, now)
        if not reason and order.tick:
            reason = why_not_for_tick(project, schedule, order.tick, now)
        if reason:
            TickLog(project).skip(reason)
        return not reason

    def _used_slots(self) -> set[int | None]:
        """A dead run keeps its slot until its processes are known to be gone."""
        return {child.slot for child in self._children} | {run.slot for run in uncleared_runs(self._project)}

    def _has_room(self) -> bool:
        return len(self._used_slots()) < self._project.team().parallel

    def _drop_order(self) -> None:
        order, self._order, self._deferred = self._order, None, False
        if order and not order.tick:
            withdraw_run_request(self._project)
        with suppress(OSError):
            slots.withdraw(self._project)

    def _start(self, order: Order, slot: int, slot_lock: int) -> None:
        project, now = self._project, datetime.now(UTC)
        if not order.tick:
            withdraw_run_request(project)
        theirs, ours = os.pipe()
        leash = os.fdopen(ours, "wb", buffering=0)
        words = (project.home.path, project.id, slot, now.isoformat(), order.trigger, theirs)
        try:
            process = subprocess.Popen(
                [*_KEEPER, *map(str, words)],
                stdin=subprocess.DEVNULL,
                env=helper_environment(),
                pass_fds=(theirs, self._run_lock, slot_lock),
                start_new_session=True,  # Ctrl-C reaches it through us, once.
            )
        finally:
            os.close(theirs)
        self._children.append(_Child(slot, run_id(now), process, leash))
        order.started, self._has_started = order.started + 1, True
        if self._stopping:  # The signal came before the child was on the list.
            self._let_go()

    def _show(self) -> None:
        """Only the service's main process may set its status."""
        children = sorted(self._children, key=lambda child: child.slot)
        line = "; ".join(f"[{child.slot}] {child.record.headline}" for child in children if child.record)
        if line and line != self._shown:
            self._shown = line
            notify_status(line)
