"""The runs that will really start, and why earlier ticks will not. Whatever shows a next run asks this."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from perpetuum.errors import Unreadable
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.i18n import N_, translate
from perpetuum.run import gate
from perpetuum.run.gate import Hold, ProjectState, worded
from perpetuum.run.inputs import unreadable_inputs
from perpetuum.run.slots import read_line
from perpetuum.run.spending.budgets import RUNS, Budgets
from perpetuum.run.temporary_holds import temporary_holds
from perpetuum.timers.installation import crontab_installation, read_installation
from perpetuum.work.known_repository import repository_problem

_A_MOMENT = timedelta(seconds=1)  # A tick at the very end of a hold, such as one at midnight, runs.
_LONGEST_GAP = timedelta(hours=1)  # between the ticks of one night


@dataclass(frozen=True)
class Forecast:
    holds: tuple[Hold, ...]  # the one that lasts longest comes first
    next_run: datetime | None  # the first tick that nothing known today would skip


@dataclass(frozen=True)
class ComingTick:
    time: datetime
    hold: Hold | None  # None: it starts a run


def forecast(project: Project, schedule: Schedule, now: datetime, language: str = "en") -> Forecast:
    holds: list[Hold] = []
    try:
        holds += gate.lasting_holds(project, schedule, now, language)
        holds += temporary_holds(project, schedule, now, language)
        holds += _outside_the_gate(project, language)
    except Unreadable as error:
        holds.append(Hold(ProjectState.BROKEN, str(error).removesuffix("."), str(error).removesuffix(".")))
    holds.sort(key=lambda hold: (hold.until is None, hold.until or now), reverse=True)
    until = holds[0].until if holds else now
    ticks = schedule.next_runs(max(until - _A_MOMENT, now), 1) if until else []
    return Forecast(tuple(holds), next(iter(ticks), None))


def coming_ticks(
    project: Project,
    schedule: Schedule,
    now: datetime,
    language: str = "en",
    *,
    ahead: Forecast | None = None,
    after: datetime | None = None,
) -> Iterator[ComingTick]:
    """Without end. Of ticks that one hold skips until a known time, only the first is given."""
    holds = (ahead or forecast(project, schedule, now, language)).holds
    budgets = replace(Budgets.leniently(project), schedule=schedule)
    days, most = budgets.days, budgets.max_runs
    holds = tuple(hold for hold in holds if hold.state is not ProjectState.DEFERRED)  # It skips no tick.
    runs = {budgets.today(now): read_usage(project).on(budgets.today(now)).runs}
    ticks = schedule.ticks_after(after or now)
    while True:
        tick = next(ticks)
        hold = next((each for each in holds if not each.until or now < tick < each.until), None)
        if not hold and most and runs.get(day := days.of(tick), 0) >= most:
            remark = translate(language, "max_runs_per_day is {most}", most=most)
            hold = Hold(ProjectState.OVER_BUDGET, f"{RUNS} is {most}", remark, days.end(tick))
        elif not hold and most:
            runs[day] = runs.get(day, 0) + 1
        yield ComingTick(tick, hold)
        if hold and hold.until:
            ticks = schedule.ticks_after(max(hold.until - _A_MOMENT, tick))


def end_of_night(project: Project, now: datetime) -> datetime | None:
    """Return the minute after the last of the ticks that follow closely, or None if none comes soon.

    Ticks that never let up end their night with the budget day.
    """
    last = now
    for tick in read_schedule(project).ticks_after(now):
        if tick.timestamp() - last.timestamp() > _LONGEST_GAP.total_seconds():
            break
        if tick - now > timedelta(days=1):
            return Budgets.leniently(project).days.end(now)
        last = tick.astimezone(UTC)
    return last + timedelta(minutes=1) if last > now else None


def unfit(project: Project, language: str = "en") -> Iterator[Hold]:
    """What lets a tick pass the gate, and then escalates. An unreadable file raises."""
    folder, _ = project.config().path, project.team()
    if not folder.is_dir():
        yield worded(ProjectState.BROKEN, language, N_("the folder {folder} is gone"), folder=folder)
    elif repository_problem(project):
        yield worded(ProjectState.BROKEN, language, N_("the repository in {folder} is gone"), folder=folder)
    for error in unreadable_inputs(project, Backlog(())):
        raise error


def _outside_the_gate(project: Project, language: str) -> Iterator[Hold]:
    yield from unfit(project, language)
    installation = read_installation(project.home) or crontab_installation(project.home)
    if installation and (fault := installation.python_fault()):
        message = N_("{cause}; `perpetuum install-units` mends that")
        reason, remark = (
            translate(each, message, cause=translate(each, fault, python=installation.python))
            for each in ("en", language)
        )
        yield Hold(ProjectState.BROKEN, reason, remark)
    if installation and installation.stopped:
        yield worded(ProjectState.IDLE, language, N_("the timers are stopped; `perpetuum start` starts them"))
    if project.id in (line := [waiter.project for waiter in read_line(project.home)]):
        message = N_("a run waits for a slot, as number {place} in line")
        yield worded(ProjectState.DEFERRED, language, message, place=line.index(project.id) + 1)
