"""Who hears of a job, and what waits for it, under either supervision."""

import pytest

from perpetuum.agents.signals import Cause, Fault
from perpetuum.errors import Refused
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Accept, CancelJob, Reject, Report, StartJob, Wait
from perpetuum.run.rules.events import JobEnded, JobStarted, Outlasted, Surveyed
from perpetuum.run.rules.state import TOP
from tests.run.table import EXECUTOR, STORY, SUPERVISOR, VALIDATOR, Table

TRAIN = StartJob(("train",))


def at_work(lean):
    """The Executor is, and nobody else."""
    table = Table(lean=lean)
    if lean:
        table.happen(Surveyed(table.backlog_summary))
    else:
        table.start(TOP, "story-supervisor", story=STORY)
        table.start(SUPERVISOR, "executor")
        table.rest(TOP, SUPERVISOR)
    return table


def start_job(table, agent, id="J-1"):
    table.ask(agent, TRAIN)
    table.happen(JobStarted(id, agent))


@pytest.fixture(params=[False, True], ids=["full", "lean"])
def table(request):
    return at_work(request.param)


def test_an_agent_that_waits_for_its_job_has_not_stopped_and_is_woken_by_its_end(table):
    start_job(table, EXECUTOR)
    assert not table.happen(Outlasted())  # It is still at work.
    table.rest(EXECUTOR)
    assert table.run.only_jobs_work and not table.seen(fx.Enqueue)
    table.happen(JobEnded("J-1", "failed after 3 h"))
    assert "failed after 3 h" in table.wake(EXECUTOR)
    table.rest(EXECUTOR)
    assert table.run[EXECUTOR].silences == 1


def test_a_job_that_outlasts_its_agents_ends_the_run_with_their_words_and_no_explorer(table):
    start_job(table, EXECUTOR)
    table.ask(EXECUTOR, Report("Training runs; compare the loss."))
    table.rest(EXECUTOR)
    if not table.run.lean:
        table.wake(SUPERVISOR)
        table.rest(SUPERVISOR)
    assert table.happen(Outlasted()) == (fx.AwaitJobs(((EXECUTOR, "Training runs; compare the loss."),)),)
    assert table.run.outcome is Outcome.WAITING and not table.run.find(VALIDATOR)


def test_no_story_is_accepted_while_a_job_runs_and_only_its_workers_start_one():
    table = Table().with_team()
    start_job(table, VALIDATOR)
    table.ask(EXECUTOR, Report("built"))
    with pytest.raises(Refused, match="while its jobs run: J-1"):
        table.ask(VALIDATOR, Accept(STORY, "ok"))
    for agent in (TOP, SUPERVISOR):
        with pytest.raises(Refused, match="Only an Executor or a Validator"):
            table.ask(agent, TRAIN)
    with pytest.raises(Refused, match="no open job of your Story"):
        table.ask(VALIDATOR, CancelJob("J-7"))
    table.happen(JobEnded("J-1", "cancelled", cancelled_by=VALIDATOR))
    assert not table.told(VALIDATOR)
    table.ask(VALIDATOR, Accept(STORY, "ok"))
    with pytest.raises(Refused, match="checks of S-1 are running"):
        table.ask(EXECUTOR, TRAIN)


def test_the_end_of_a_job_whose_agent_is_gone_reaches_the_next(table):
    start_job(table, EXECUTOR)
    table.happen(Fault(EXECUTOR, Cause.DIED, "it exited"))
    table.happen(JobEnded("J-1", "loss 0.3"))
    if table.run.lean:
        table.ask(SUPERVISOR, Report("Go on."))
        table.rest(SUPERVISOR)
        assert "loss 0.3" in table.run["executor-2"].brief
    else:
        assert "loss 0.3" in table.told(SUPERVISOR)[-1]


def test_a_lean_executor_hears_of_a_rejection_while_the_validators_job_runs():
    table = at_work(lean=True)
    table.ask(EXECUTOR, Report("built"))
    table.rest(EXECUTOR)
    table.pass_checks()
    start_job(table, VALIDATOR)
    table.ask(VALIDATOR, Reject(STORY, "No header row."))
    table.rest(VALIDATOR)
    assert "No header row." in table.wake(EXECUTOR)


def test_a_story_that_its_supervisor_made_wait_goes_the_usual_way():
    table = at_work(lean=False)
    start_job(table, EXECUTOR)
    table.ask(SUPERVISOR, Wait(STORY, "external", "why", "how"))
    assert not table.run.only_jobs_work
    assert not table.happen(JobEnded("J-1", "succeeded"))


def test_a_story_cannot_be_made_to_wait_for_a_job_that_has_just_ended():
    table, wait = at_work(lean=False), Wait(STORY, "external", "training runs", "see its result")
    start_job(table, EXECUTOR)
    table.ask(EXECUTOR, Report("Training runs."))
    table.rest(EXECUTOR)
    table.wake(SUPERVISOR)
    table.happen(JobEnded("J-1", "failed after 2 s"))
    with pytest.raises(Refused, match="have ended, and executor-1 is at work"):
        table.ask(SUPERVISOR, wait)
    table.wake(EXECUTOR)
    table.ask(EXECUTOR, Report("The data's server is down.", blocked=True))
    table.ask(SUPERVISOR, wait)
    assert table.run.settled is Outcome.WAITING
