"""Jobs, under either supervision: who hears of one's end, and when the run leaves them to themselves."""

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.roles import BUILDERS, Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import notices
from perpetuum.run.rules.events import JobEnded
from perpetuum.run.rules.full import FullPolicy
from perpetuum.run.rules.step import Step


def job_ended(step: Step, event: JobEnded, policy: FullPolicy) -> Step:
    """It wakes the agent that started it, or the one that has taken that agent's place."""
    run = step.run
    if (owner := run.jobs.get(event.job)) is None:
        return step
    step = step.set(jobs={job: name for job, name in run.jobs.items() if job != event.job})
    heir = next(iter(run.living(run[owner].role)), None)
    if run.settled or (heir and heir.name == event.cancelled_by):
        return step
    notice = notices.job_ended(event.account, list(step.run.jobs))
    if not heir:
        return policy.orphaned(step, notice)
    step = step.change(heir.name, recalled=True, silences=0, exchanges=heir.exchanges + 1)
    return step.set(roused=(heir.name, heir.exchanges + 1)).tell(heir.name, notice)


def outlasted(step: Step) -> Step:
    """No Explorer follows: the Story has taught nothing yet."""
    run = step.run
    if not run.only_jobs_work:
        return step
    agents = run.living(*BUILDERS, Role.VALIDATOR)
    said = ((each.name, each.report if each.reported else each.last_words) for each in agents)
    step = step.do(fx.AwaitJobs(tuple((name, words) for name, words in said if words)))
    summary = f"{run.story} waits for its jobs: {', '.join(run.jobs)}"
    return step.set(settled=Outcome.WAITING).close(Outcome.WAITING, summary)
