"""The keeper's own moves under lean supervision, through the pure rules."""

import pytest

from perpetuum.agents.signals import Cause, Fault
from perpetuum.errors import Refused
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Accept, Report, Send, Start, Stop
from perpetuum.run.rules.events import HumanWrote, Obstructed, Surveyed
from perpetuum.run.rules.state import TOP
from tests.run.table import EXECUTOR, STORY, SUPERVISOR, VALIDATOR, Table


def begun(**facts):
    table = Table(lean=True, **facts)
    table.happen(Surveyed(table.backlog_summary))
    return table


def judging():
    table = begun()
    table.ask(EXECUTOR, Report("built"))
    table.rest(EXECUTOR)
    return table


def started(table):
    return [effect.agent.name for effect in table.seen(fx.StartAgent)]


def test_an_orchestrator_hears_its_own_workers_and_its_report_brings_the_validator():
    table = begun(deliveries=(STORY,))
    worker = table.start("orchestrator-1", "implementer", task="1")
    table.rest("orchestrator-1")
    table.ask(worker, Report("stuck", blocked=True))
    assert "reports that it is blocked" in table.wake("orchestrator-1")
    table.ask("orchestrator-1", Report("delivered"))
    table.rest(worker, "orchestrator-1")
    assert started(table) == ["orchestrator-1", worker, VALIDATOR]


def test_an_obstruction_ends_the_run_with_no_supervisor_even_if_the_validator_also_reports():
    table = judging()
    table.ask(VALIDATOR, Accept(STORY, "ok"))
    table.ask(VALIDATOR, Report("I accepted."))
    table.happen(Obstructed("Your edits are in the way."))
    table.happen(Surveyed(table.backlog_summary))
    assert table.run.outcome is Outcome.WAITING and table.seen(fx.Escalate)
    assert started(table) == [EXECUTOR, VALIDATOR]


def test_a_validator_that_cannot_judge_calls_the_supervisor_who_may_also_act_itself():
    table = judging()
    table.ask(VALIDATOR, Report("No browser here."))
    table.rest(VALIDATOR)
    assert "No browser here." in table.run[SUPERVISOR].brief
    table.ask(SUPERVISOR, Send("executor", "Add a text mode."))
    table.rest(SUPERVISOR)
    table.wake(EXECUTOR)
    table.ask(EXECUTOR, Report("added"))
    table.rest(EXECUTOR)
    assert "added" in table.wake(VALIDATOR) and not table.told(SUPERVISOR)


def test_a_silent_executor_is_reminded_before_it_counts_as_lost():
    table = begun()
    for _ in range(3):
        table.rest(EXECUTOR)
        assert "without a report" in table.wake(EXECUTOR) and started(table) == [EXECUTOR]
    table.rest(EXECUTOR)
    assert started(table) == [EXECUTOR, SUPERVISOR]


def test_a_lost_project_supervisor_costs_the_story_nothing_until_its_heir_is_lost_too():
    table = begun()
    table.happen(HumanWrote("Hello."))
    table.happen(Fault(TOP, Cause.DIED, "broke"))
    assert table.run[EXECUTOR].alive and not table.run.outcome
    with pytest.raises(Refused, match="The keeper sees S-1 through"):
        table.ask("project-supervisor-2", Stop("story-supervisor"))
    table.happen(Fault("project-supervisor-2", Cause.DIED, "broke"))
    assert table.run.outcome is Outcome.FAILED


def test_a_story_that_the_project_supervisor_chooses_still_needs_no_story_supervisor():
    table = begun(unabsorbed=True)
    table.ask(TOP, Start("story-supervisor", "The human wants it blue.", STORY))
    assert started(table) == [TOP, EXECUTOR] and "wants it blue" in table.run[EXECUTOR].brief
