"""What the timer calls: clear away a dead run, decide whether one is due, and become its keeper.

Most calls end at "no tick is due", so whatever only a run needs is imported after that point.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

from perpetuum.errors import Failed, Unreadable
from perpetuum.files import locked
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import Skip, log_event, read_state, update_state
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.harness.ticks import Due, due
from perpetuum.run.gate import Hold, passing_holds, standing_holds
from perpetuum.run.log import say

_PATIENCE_SECONDS = 3


def activate(project: Project, *, force: bool = False) -> None:
    """Returns when the run has ended, or at once with one line that says why none starts."""
    with run_lock(project) as held:
        if not held:
            return say(project, "skipped: a run is alive")
        try:
            return _activate(project, force)
        except (Unreadable, OSError) as error:
            from perpetuum.run.opening import give_up

            give_up(project, error)


@contextmanager
def run_lock(project: Project) -> Iterator[bool]:
    """False while a run holds the lock. An activation that is only deciding is worth a short wait."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ExitStack() as stack:
        while True:
            with suppress(BlockingIOError):
                stack.enter_context(locked(project.runtime / "run.lock", wait=False))
                held = True
                break
            if read_state(project).run or time.monotonic() > deadline:
                held = False
                break
            time.sleep(0.02)
        yield held


def _activate(project: Project, force: bool) -> None:
    if read_state(project).run:
        from perpetuum.run.recovery import clear_dead_run

        if obstacle := clear_dead_run(project):
            return say(project, f"skipped: {obstacle}")
    now, schedule = datetime.now(UTC), read_schedule(project)
    ticks = due(schedule, read_state(project).handled_until, now)
    force = force or schedule.force_run
    if ticks.tick or ticks.missed or force:
        update_state(project, handled_until=now)
    if ticks.missed and schedule.active:
        _record_missed(project, ticks)
    reason = _first_reason(standing_holds(project, schedule, now))
    if not ticks.tick and not force:
        # launchd and crontab fire far more often than ticks fall, so this line stays out of run.log.
        return say(project, f"skipped: {reason or 'no tick is due'}", keep=False)
    if not reason:
        from perpetuum.run import opening

        if schedule.force_run:
            edit_schedule(project, force_run=False)
        opening.catch_up(project, now)
        reason = None if force else _first_reason(passing_holds(project, schedule, now))
        if not reason:
            trigger = "run requested" if force else f"tick {ticks.tick:%H:%M} {schedule.timezone.key}"
            record = opening.open_run(project, schedule, trigger)
            if record.outcome and record.outcome.is_failure:
                raise Failed(f"Run {record.id} of {project.id} has failed. See `perpetuum status`.")
            return None
    say(project, f"skipped: {reason}")
    update_state(project, last_skip=Skip(now, reason))
    return log_event(project, "skipped", reason=reason)


def _first_reason(holds: Iterator[Hold]) -> str | None:
    return next((hold.reason for hold in holds), None)


def _record_missed(project: Project, ticks: Due) -> None:
    which = "the tick of" if ticks.missed == 1 else f"{ticks.missed} ticks, the last at"
    reason = (
        f"missed {which} {ticks.last_missed:%Y-%m-%d %H:%M}: the machine was off, asleep or without timers"
    )
    say(project, reason)
    log_event(project, "tick_missed", tick=ticks.last_missed, count=ticks.missed)
    update_state(project, last_skip=Skip(datetime.now(UTC), reason))
