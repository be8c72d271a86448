"""The escalations that budgets raise: a Story that no day's budget finishes, and a model with no price."""

from collections.abc import Sequence
from contextlib import suppress

from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import RunRecord, read_runs
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.phrases import phrase
from perpetuum.problem import Problem
from perpetuum.run import alarms

OVERRUNS_BEFORE_ALARM = 3
_OVERRUN, _PRICE = "budget", "price"


def watch_overruns(project: Project, record: RunRecord) -> None:
    """Called once a run's receipt is written."""
    if record.outcome in (Outcome.DONE, Outcome.WAITING, Outcome.IDLE):
        with suppress(Refused):
            alarms.clear_alarms(project, (_OVERRUN, _PRICE))
    if record.outcome is not Outcome.OVER_BUDGET:
        return
    runs = [run for run in read_runs(project, OVERRUNS_BEFORE_ALARM) if run.outcome is Outcome.OVER_BUDGET]
    # A run that was closed before it could claim the Story has not advanced it either.
    stories = {run.story for run in runs if run.story}
    if len(runs) == OVERRUNS_BEFORE_ALARM and len(stories) <= 1:
        language = project.language()
        words = "night.overruns" if stories else "night.overruns_unclaimed"
        problem = phrase(language, words, count=len(runs), story="".join(stories))
        fix = phrase(language, "night.overruns_fix", project=project.id)
        evidence = "\n".join(f"{run.id}: {run.summary}" for run in runs)
        alarms.raise_alarm(project, Problem(problem, fix, key=_OVERRUN, evidence=evidence))


def price_problem(project: Project, models: Sequence[str], language: str = "en") -> Problem:
    values = {"models": ", ".join(models), "model": models[0]}
    fix = phrase(language, "night.price_fix", file=project.home.settings_path, **values)
    return Problem(phrase(language, "night.price", **values), fix, project.id, key=_PRICE)
