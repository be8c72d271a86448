"""The escalations that budgets raise: a Story that no day's budget finishes, and a model with no price."""

from collections.abc import Sequence
from contextlib import suppress

from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import RunRecord, read_runs
from perpetuum.harness.runtime.stages import SUCCESSES, Outcome
from perpetuum.i18n import N_, translate
from perpetuum.problem import Problem
from perpetuum.run import alarms

OVERRUNS_BEFORE_ALARM = 3
_OVERRUN, _PRICE = "budget", "price"
_RAISE = N_("Raise the budget, or split or cancel the Story. See `perpetuum usage {project} --by story`.")
_NO_PRICE = N_("No price is known for {models}, so max_cost_per_day cannot be kept, and runs close.")
_GIVE_PRICE = N_(
    "In {file}, give US dollars for a million tokens, as in `prices: {{{model}: {{input: N, cache_read: N, "
    "cache_write: N, output: N}}}}`."
)


def watch_overruns(project: Project, record: RunRecord) -> None:
    """Called once a run's receipt is written."""
    if record.outcome in SUCCESSES:
        with suppress(Refused):
            alarms.clear_alarms(project, (_OVERRUN, _PRICE))
    if record.outcome is not Outcome.OVER_BUDGET:
        return
    runs = [run for run in read_runs(project, OVERRUNS_BEFORE_ALARM) if run.outcome is Outcome.OVER_BUDGET]
    # A run that was closed before it could claim the Story has not advanced it either.
    stories = {run.story for run in runs if run.story}
    if len(runs) == OVERRUNS_BEFORE_ALARM and len(stories) <= 1:
        language = project.language()
        words = (
            N_("{count} runs in a row have ended over budget on {story}.")
            if stories
            else N_("{count} runs in a row have ended over budget before they took a Story.")
        )
        problem = translate(language, words, count=len(runs), story="".join(stories))
        fix = translate(language, _RAISE, project=project.id)
        evidence = "\n".join(f"{run.id}: {run.summary}" for run in runs)
        alarms.raise_alarm(project, Problem(problem, fix, key=_OVERRUN, evidence=evidence))


def price_problem(project: Project, models: Sequence[str], language: str = "en") -> Problem:
    problem = translate(language, _NO_PRICE, models=", ".join(models))
    fix = translate(language, _GIVE_PRICE, file=project.home.settings_path, model=models[0])
    return Problem(problem, fix, project.id, key=_PRICE)
