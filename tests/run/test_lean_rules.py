"""The keeper's own moves under lean supervision, through the pure rules."""

import pytest

from perpetuum.agents.signals import Cause, Fault
from perpetuum.errors import Refused
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Accept, Report, Send, Start, Stop
from perpetuum.run.rules.events import Checked, HumanWrote, Obstructed, Surveyed
from perpetuum.run.rules.state import TOP
from perpetuum.work.checks.result import Check
from tests.run.table import EXECUTOR, STORY, SUPERVISOR, VALIDATOR, Table


def begun(**facts):
    table = Table(lean=True, **facts)
    table.happen(Surveyed(table.backlog_summary))
    return table


def checking(**facts):
    table = begun(**facts)
    table.ask(EXECUTOR, Report("built"))
    table.rest(EXECUTOR)
    return table


def judging(**facts):
    table = checking(**facts)
    table.pass_checks()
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
    table.pass_checks()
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
    table.pass_checks()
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


def test_a_red_commit_goes_straight_back_and_a_green_one_lands_only_once_accepted():
    table = checking()
    table.happen(Checked((Check("make test", 1, "2 failed", 0),)))
    assert "2 failed" in table.wake(EXECUTOR) and started(table) == [EXECUTOR]
    table.ask(EXECUTOR, Report("mended"))
    table.rest(EXECUTOR)
    table.pass_checks()
    assert "mended" in table.run[VALIDATOR].brief and not table.seen(fx.Complete)
    table.ask(VALIDATOR, Accept(STORY, "ok"))
    table.pass_checks()
    assert [effect.lands for effect in table.seen(fx.RunChecks)] == [False, False, True]
    assert [(done.round, done.evidence) for done in table.seen(fx.Complete)] == [(2, "ok")]


def test_the_humans_word_during_the_checks_reaches_the_executor_before_any_validator():
    table = checking()
    table.happen(HumanWrote("Make it blue."))
    table.ask(TOP, Send("story-supervisor", "It must be blue."))
    assert not table.told(EXECUTOR)
    table.pass_checks()
    assert "It must be blue." in table.wake(EXECUTOR) and VALIDATOR not in started(table)


def test_work_that_is_reported_anew_during_the_checks_is_checked_anew():
    table = checking()
    table.ask(EXECUTOR, Report("and one more commit"))
    table.pass_checks()
    assert len(table.seen(fx.RunChecks)) == 2 and VALIDATOR not in started(table)


def test_a_supervisor_cannot_start_the_validator_on_unchecked_work():
    table = begun()
    table.ask(EXECUTOR, Report("stuck", blocked=True))
    with pytest.raises(Refused, match="once the checks pass"):
        table.start(SUPERVISOR, "validator")


@pytest.mark.parametrize(("runnable", "explores"), [(("S-2",), False), ((), True)])
def test_the_explorer_starts_only_when_no_story_can_run(runnable, explores):
    table = judging(changed=True)
    table.ask(VALIDATOR, Accept(STORY, "ok"))
    table.pass_checks()
    table.runnable = runnable
    table.happen(Surveyed(table.backlog_summary))
    assert ("explorer-1" in started(table)) is explores
