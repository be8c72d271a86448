"""What would keep a project from using its night, or would waste it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from perpetuum.errors import PerpetuumError
from perpetuum.harness.allowance import read_allowance
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.charges import charged_days, read_charges
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.problem import Problem
from perpetuum.run.forecast import forecast
from perpetuum.run.gate import ProjectState
from perpetuum.run.spending.budgets import RUNS_WITHOUT_BUDGET, Budgets
from perpetuum.run.spending.overruns import price_problem
from perpetuum.run.spending.story_bound import asked_about, story_bound

_SOON = timedelta(minutes=5)
_LASTING_HOLDS = {
    ProjectState.PAUSED: ("It is paused.", "Run `perpetuum project resume {id}`."),
    ProjectState.DISABLED: ("It is not enabled.", "Set `enabled: true` in {file}."),
    ProjectState.OVER_BUDGET: (
        "It has a budget of 0: {remark}.",
        "Raise it in {file} or {settings}, or remove it for no limit.",
    ),
    ProjectState.DEFERRED: ("It is deferred: {remark}.", "It starts by itself when another run ends."),
}


def held_ticks(project: Project, schedule: Schedule) -> Iterator[Problem]:
    now = datetime.now(UTC)
    ahead, [tick] = forecast(project, schedule, now), schedule.next_runs(now, 1)
    for hold in ahead.holds:
        if hold.until and hold.until > tick:
            then = (ahead.next_run or hold.until).astimezone(schedule.timezone)
            fix = f"It goes on by itself on {then:%a %d %b at %H:%M %Z}."
            yield Problem(f"Its next tick will be skipped: {hold.remark}.", fix, project.id)
        elif not hold.until and (words := _LASTING_HOLDS.get(hold.state)):  # The others are problems.
            problem, fix = words
            fix = fix.format(id=project.id, file=project.schedule_path, settings=project.home.settings_path)
            yield Problem(problem.format(remark=hold.remark), fix, project.id)


def window_problems(project: Project, schedule: Schedule) -> Iterator[Problem]:
    if schedule.is_frequent and not schedule.idle_recheck:
        problem = "With nothing to do, it would still ask a model at every tick."
        yield Problem(problem, f"Set `idle_recheck: 6h` in {project.schedule_path}.", project.id)
    if stop := schedule.stop_after(datetime.now(UTC)):
        [tick] = schedule.next_runs(stop - timedelta(seconds=1), 1)
        if tick < stop + _SOON:
            problem = (
                f"stop_by closes a run at {schedule.stop_by:%H:%M}, but the next starts at {tick:%H:%M}."
            )
            yield Problem(problem, f"End the window before stop_by, in {project.schedule_path}.", project.id)


def missing_budget(project: Project, schedule: Schedule) -> Iterator[Problem]:
    if schedule.is_frequent and Budgets.of(project, schedule).is_unset:
        problem = f"It has no daily budget, so it stops after {RUNS_WITHOUT_BUDGET} runs, whatever they cost."
        yield Problem(problem, f"Set `max_tokens_per_day` in {project.schedule_path}.", project.id)


def unused_slots(project: Project) -> Iterator[Problem]:
    most, parallel = read_allowance(project.home.settings_path).max_concurrent_runs, project.team().parallel
    if most and most < parallel:
        problem = f"Its `parallel` is {parallel}, but max_concurrent_runs allows {most} over all projects."
        fix = f"Raise that in {project.home.settings_path}, or lower `parallel`."
        yield Problem(problem, fix, project.id)


def spent_stories(project: Project) -> Iterator[Problem]:
    for story in asked_about(project):
        if question := story_bound(project, project.team(), story).question:
            problem = f"{story} has spent its max_tokens_per_story, and no run goes on with it."
            fix = f"Grant as much again with `perpetuum answer {project.id} {question} TEXT`, or cancel it."
            yield Problem(problem, fix, project.id)


def price_problems(project: Project) -> Iterator[Problem]:
    """A cost budget needs the price of each model that the project last used."""
    with suppress(PerpetuumError, OSError):
        budgets = Budgets.of(project, read_schedule(project))
        limited = budgets.schedule.max_cost_per_day or budgets.allowance.max_cost_per_day
        for day in charged_days(project)[-1:] if limited else ():
            if models := budgets.prices.cost(read_charges(project, day)).unpriced:
                yield price_problem(project, models)
