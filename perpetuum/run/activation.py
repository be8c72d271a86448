"""What the timer calls: clear away a dead run, decide whether one is due, and become its keeper.

Under `parallel` it becomes the dispatcher of several keepers instead.

Most calls end at "no tick is due", and most ticks of a window at a hold, so whatever only they or a run
need is imported after those points.
"""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

from perpetuum.errors import Failed, PerpetuumError, Unreadable
from perpetuum.files import locked
from perpetuum.forge import may_have_forge
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import Skip, log_event, read_state, update_state
from perpetuum.harness.schedule import Schedule, edit_schedule, read_schedule
from perpetuum.harness.ticks import Due, due
from perpetuum.run import gate, slots
from perpetuum.run.red_base import lift
from perpetuum.run.tick_log import TickLog, remark
from perpetuum.sandbox import NoSandbox

_PATIENCE_SECONDS = 3
_MOST_WAKES = 20


def activate(project: Project, *, force: bool = False) -> None:
    """Returns when the run has ended, or at once with one line that says why none starts.

    With `force` a person is watching, so this also waits for a slot.
    """
    try:
        _take_turns(project, force)
        # A job may have ended during that run, and no manager starts a service that is running.
        for _ in range(_MOST_WAKES):
            if force or not (before := _owed_wakes(project)):
                break
            _take_turns(project, force)
            if _owed_wakes(project) == before:
                break
    finally:
        if force:
            slots.withdraw(project, attended=True)
        if not slots.waiter_of(project):
            slots.call_next(project.home)


def _take_turns(project: Project, force: bool) -> None:
    """Inside a window, a run that has settled its Story is followed by the next at once."""
    tick = None
    while True:
        before = read_state(project).last_result
        _take_turn(project, force, tick)
        if force or (last := read_state(project).last_result) == before or not _goes_on(project, last):
            return
        gc.collect()  # Or a night's keepers would pile up in this process.
        tick = datetime.now(UTC)


def _goes_on(project: Project, last_result: object) -> bool:
    """A dispatcher has seen to that itself, so only a lone run counts."""
    from perpetuum.harness.runtime.records import read_run
    from perpetuum.interrupts import was_told_to_end
    from perpetuum.timers.installation import ticks_count
    from perpetuum.work.unmerged import workable_backlog

    run = read_run(project, str(last_result.get("run"))) if isinstance(last_result, dict) else None
    if not run or run.slot or not (run.outcome and run.outcome.is_settled) or was_told_to_end():
        return False
    with suppress(PerpetuumError, OSError):  # The next tick names the fault.
        return (
            read_schedule(project).is_in_window(datetime.now(UTC))
            and ticks_count(project.home, began_by_request=run.trigger == gate.REQUESTED)
            and bool(workable_backlog(project).runnable)
        )
    return False


def _take_turn(project: Project, force: bool, tick: datetime | None) -> None:
    while _try(project, force, tick):
        slots.call_next(project.home, project)
        if not (_await_turn(project) if force else slots.is_called(project)):
            return


def _owed_wakes(project: Project) -> dict[str, datetime]:
    """None after a run that was told to stop, nor beside one that is alive."""
    state = read_state(project)
    if state.run or state.was_stopped or not state.wakes:
        return {}
    from perpetuum.interrupts import was_told_to_end

    return {} if was_told_to_end() else state.wakes


@contextmanager
def run_lock(project: Project) -> Iterator[int | None]:
    """Give its descriptor, or None while runs hold it. An activation that is only deciding is waited for."""
    deadline, held = time.monotonic() + _PATIENCE_SECONDS, None
    with ExitStack() as stack:
        while held is None:
            try:
                held = stack.enter_context(locked(project.runtime / "run.lock", wait=False))
            except BlockingIOError:
                if read_state(project).run or time.monotonic() > deadline:
                    break
                time.sleep(0.02)
        yield held


def _await_turn(project: Project) -> bool:
    while slots.waiter_of(project):
        if slots.has_turn(project):
            return True
        time.sleep(0.5)
    say(project, "the run that waited here has been withdrawn, or started by a tick", keep=False)
    return False


def _try(project: Project, force: bool, tick: datetime | None) -> bool:
    """True if the run is deferred."""
    with run_lock(project) as held:
        if held is None:
            say(project, "skipped: a run is alive", keep=False)
            return False
        log, deferred = TickLog(project), False
        try:
            deferred = _activate(project, force, log, held, tick)
        except (Unreadable, OSError, NoSandbox) as error:
            from perpetuum.run.opening import give_up

            give_up(project, error, log)
        finally:
            if not deferred:
                with suppress(OSError):
                    slots.withdraw(project, attended=False)
        return deferred


def _activate(project: Project, force: bool, log: TickLog, lock: int, in_window: datetime | None) -> bool:
    if read_state(project).run:
        from perpetuum.run.recovery import clear_dead_runs

        if obstacle := clear_dead_runs(project):
            log.skip(obstacle)
            return False
    if project.jobs_path.exists():
        from perpetuum.run.jobs.checking import look_at_jobs

        look_at_jobs(project, slurm=True)
    now, schedule, waiter = datetime.now(UTC), read_schedule(project), slots.waiter_of(project)
    ticks = due(schedule, read_state(project).handled_until, now)
    requested, tick = force or schedule.force_run, ticks.tick or (waiter.tick if waiter else in_window)
    woken = None
    if not tick and not requested and read_state(project).wakes:
        from perpetuum.run.jobs.wakes import take_wake

        tick = woken = take_wake(project, schedule)  # The end of a Story's last job counts as a tick, once.
    if ticks.tick or ticks.missed or requested:
        update_state(project, handled_until=now)
    if ticks.missed and schedule.active:
        _record_missed(project, ticks)
    reason = gate.why_not(project, schedule, now)
    if not tick and not requested:
        # launchd and crontab fire far more often than ticks fall, so this line stays out of the logs.
        remark(project, f"skipped: {reason or 'no tick is due'}")
        return False
    if project.home.sandbox_folder.exists():
        from perpetuum.sandbox.dirs import shield_path

        shield_path(project.home)
    if not reason or (schedule.active and may_have_forge(project)):
        catch_up(project, log)
        # The forge may have brought the answer, or the mended base, that a hold waits for.
        reason = reason and gate.why_not(project, schedule, now)
    if not reason and tick and not requested:
        from perpetuum.run.temporary_holds import why_not_for_tick

        reason = why_not_for_tick(project, schedule, tick, now)
    if reason:
        log.skip(reason)
        return False
    tick = None if requested else tick
    trigger = gate.WOKEN if woken else gate.tick_trigger(schedule, tick) if tick else gate.REQUESTED
    if project.team().parallel > 1:
        from perpetuum.run.parallel.dispatcher import Dispatcher, Order

        dispatcher = Dispatcher(project, lock, lambda: catch_up(project, TickLog(project)), attended=force)
        return dispatcher.serve(Order(trigger, tick))
    waiter = slots.Waiter.of(project, tick, force)
    with slots.slot(project, waiter) as taken:
        if taken is None:
            slots.tell_of_deferral(project, waiter, log)
        else:
            _run(project, schedule, tick, log, trigger)
    return taken is None


def catch_up(project: Project, log: TickLog) -> None:
    """Act on what has come due since anyone looked, and send what a failed notifier still owes."""
    from perpetuum.harness.waiting import refresh
    from perpetuum.run.announce import announce

    lines = []
    if may_have_forge(project):
        from perpetuum.forge.sync import sync_forge

        synced = sync_forge(project)
        lines = [*synced.done, *(f"warning: {fault}" for fault in synced.faults)]
    lines += [*lift(project), *refresh(project, datetime.now(UTC))]
    for line in [*lines, *(f"warning: {warning}" for warning in announce(project))]:
        log.tell(line)


def _run(project: Project, schedule: Schedule, tick: datetime | None, log: TickLog, trigger: str) -> None:
    from perpetuum.run.opening import open_run

    # The gate and the notifiers take time, and a run that began just past stop_by would have a whole day.
    now = datetime.now(UTC)
    if tick and (reason := gate.too_late(schedule, tick, now)):
        log.skip(reason)
        return
    if schedule.force_run:
        edit_schedule(project, force_run=False)
    record = open_run(project, schedule, trigger, log, now)
    if record and record.story and record.outcome is not Outcome.STOPPED and may_have_forge(project):
        catch_up(project, log)  # Its pull request or question does not wait a tick.
    if record and record.outcome and record.outcome.is_failure:
        raise Failed(f"Run {record.id} of {project.id} has failed. See `perpetuum status`.")


def _record_missed(project: Project, ticks: Due) -> None:
    which = "the tick of" if ticks.missed == 1 else f"{ticks.missed} ticks, the last at"
    when = f"{ticks.last_missed:%Y-%m-%d %H:%M}"
    reason = f"missed {which} {when}: the machine was off, asleep or without timers"
    say(project, reason)
    log_event(project, "tick_missed", tick=ticks.last_missed, count=ticks.missed)
    update_state(project, last_skip=Skip(datetime.now(UTC), reason))
