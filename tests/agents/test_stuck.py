"""What the rules make of a screen that nobody can answer, and of faults that only a person can end."""

import pytest

from perpetuum.agents.signals import Cause, Fault
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.state import TOP
from tests.run.table import EXECUTOR, SUPERVISOR, VALIDATOR, Table


def stuck(agent):
    return Fault(agent, Cause.SCREEN, "it shows a menu")


def test_a_screen_costs_one_agent_and_the_run_only_if_its_replacement_meets_one():
    table = Table().with_team()
    table.happen(stuck(EXECUTOR))
    table.happen(stuck(VALIDATOR))
    assert "it shows a menu" in table.wake(SUPERVISOR)
    assert not (table.run[EXECUTOR].alive or table.run.outcome or table.seen(fx.Alarm))

    fault = stuck(table.start(SUPERVISOR, "executor"))
    table.happen(fault)
    assert (table.run.outcome, table.seen(fx.Alarm)) == (Outcome.BLOCKED, [fx.Alarm(fault)])


def test_a_project_supervisor_that_has_begun_nothing_starts_again_once():
    table = Table()
    effects = table.happen(stuck(TOP))
    assert [type(each) for each in effects] == [fx.End, fx.Log, fx.StartAgent] and not table.run.outcome
    table.happen(stuck(TOP))
    assert table.run.outcome is Outcome.BLOCKED and table.seen(fx.Alarm)


@pytest.mark.parametrize(
    "fault",
    [stuck(TOP), Fault(EXECUTOR, Cause.ACCOUNT, "no credit"), Fault(EXECUTOR, Cause.MODEL, "unknown")],
)
def test_what_no_replacement_can_mend_escalates_at_once(fault):
    table = Table().with_team()
    table.happen(fault)
    assert (table.run.outcome, table.seen(fx.Alarm)) == (Outcome.BLOCKED, [fx.Alarm(fault)])
