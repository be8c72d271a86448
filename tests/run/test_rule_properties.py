"""No order of commands and events reaches a state with no way out, or one that wakes agents without end."""

import random
from contextlib import suppress

import pytest

from perpetuum.agents.signals import Busy, Cause, Delivered, Fault, Idle
from perpetuum.errors import Refused
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.roles import BUILDERS, CHILDREN, WORKERS, Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Accept, Reject, Report, Send, Start, StartJob, Stop, Wait
from perpetuum.run.rules.decision import MAX_SILENCES
from perpetuum.run.rules.events import (
    Checked,
    HumanWrote,
    JobEnded,
    JobStarted,
    LaunchFailed,
    Obstructed,
    Outlasted,
    Prepared,
    Surveyed,
)
from perpetuum.work.checks.result import Check
from tests.run.table import STORY, SUPERVISOR, Table

pytestmark = pytest.mark.slow

SEEDS = range(4)
WALKS = 200


def checked(status):
    return Checked((Check("check", status, "", 0),))


def any_command(dice, run, agent):
    roles = CHILDREN.get(agent.role) if dice.random() < 0.9 else None
    role = dice.choice(roles or list(Role))
    start = Start(role, "go", STORY if role is Role.STORY_SUPERVISOR else None)
    if role in WORKERS:
        start = Start(role, "go", task=dice.choice("1234567"))
    name = dice.choice(run.children(agent) or run.agents).name
    choices = [start, Send(name, "go"), Stop(name), Accept(STORY, "ok"), Reject(STORY, "no")]
    choices += [Wait(STORY, "external", "why", "how"), Report("result", blocked=dice.random() < 0.2)]
    weights = [12, 4, 0.5, 4, 2, 0.3, 2 if agent.parent or run.lean else 0.1]
    return dice.choices([*choices, StartJob(("train",))], [*weights, 4])[0]


def any_move(dice, table):
    run, roll = table.run, dice.random()
    launched = [each for each in run.living() if not each.vacant and not (run.preparing and each.story)]
    if (run.surveying or run.preparing) and (roll > 0.5 or not launched):
        table.happen(Surveyed(table.backlog_summary) if run.surveying else Prepared())
        return
    if run.jobs and (roll > 0.97 or not launched):
        ended = JobEnded(
            dice.choice(list(run.jobs)),
            "failed",
            dice.choice([None, None, *(a.name for a in launched if a.busy)]),
        )
        table.happen(dice.choice([ended, ended, Outlasted()]))
        return
    if not launched:
        table.happen(checked(dice.randrange(2)))
        return
    agent = dice.choice(launched)
    if roll < 0.002 and agent.busy:
        table.happen(LaunchFailed(agent.name, "broke"))
    elif roll < 0.03:
        victim = dice.choice(run.agents if run.lean else run.agents[1:] or run.agents)
        causes = [Cause.DIED, Cause.SERVER, Cause.STALLED, Cause.SCREEN]
        table.happen(Fault(victim.name, dice.choice(causes), "broke"))
    elif roll < 0.05:
        table.happen(dice.choice([HumanWrote("hello"), Busy(agent.name)]))
    elif roll < 0.15 and run.checking is not None:
        table.happen(dice.choice([checked(0), checked(0), checked(1), checked(1), Obstructed("in the way")]))
    elif agent.sent:
        table.wake(agent.name)
    elif roll < 0.3:
        table.happen(Idle(agent.name, background=roll < 0.17))
    elif agent.busy:
        with suppress(Refused):
            table.ask(agent.name, command := any_command(dice, run, agent))
            if isinstance(command, StartJob):
                table.happen(JobStarted(f"J-{len(table.effects)}", agent.name))


def owed_event(table):
    """An event that the world owes this run, even if no agent ever gives another command."""
    run = table.run
    if run.surveying or run.preparing:
        return Surveyed(table.backlog_summary) if run.surveying else Prepared()
    if run.checking is not None:
        return checked(1)
    for agent in run.living():
        if agent.sent:
            return Delivered(agent.name, "m")
        if agent.busy or (agent.background and not agent.reported):
            return Idle(agent.name)
    return Outlasted() if run.only_jobs_work else None


def assert_invariants(table):
    run = table.run
    for roles in ([Role.STORY_SUPERVISOR], BUILDERS, [Role.VALIDATOR]):
        assert len(run.living(*roles)) <= 1
    assert len(run.living(*WORKERS)) <= 5
    assert all(run[agent.parent].alive for agent in run.living() if agent.parent)
    assert not any(agent.busy or agent.queued or agent.sent for agent in run.agents if agent.vacant)
    assert not (run.jobs and (run.checking is not None or run.settled is Outcome.DONE))
    assert run.outcome or owed_event(table), "the run hangs: nothing is under way, and it has not ended"


def walks(seed, lean):
    dice = random.Random(seed)
    for _ in range(WALKS):
        runnable, deliveries = (dice.choice([(), (STORY,)]) for _ in range(2))
        facts = {fact: dice.random() < 0.5 for fact in ("prepares", "unabsorbed", "changed")}
        table = Table(3, runnable, deliveries, lean, **facts)
        for _ in range(dice.randrange(250)):
            if not table.run.outcome:
                before = table.run
                any_move(dice, table)
                if lean and len(table.run.living(Role.VALIDATOR)) > len(before.living(Role.VALIDATOR)):
                    assert before.next_turn.checked, "a Validator starts only after the checks"
                assert_invariants(table)
        yield table


def assert_few_wakes_end_it_if_its_agents_fall_silent(table):
    before, agents = len(table.seen(fx.Deliver)), len(table.run.living())
    # The keeper reminds each agent, and may yet start a builder, a Validator and two of each supervisor.
    most = (MAX_SILENCES + 1) * (agents + 4) if table.run.lean else 2 * agents + 1
    while not table.run.outcome:
        table.happen(owed_event(table))
        assert_invariants(table)
        assert len(table.seen(fx.Deliver)) - before <= most
    numbers = [number for effect in table.seen(fx.Deliver) for number in effect.numbers]
    assert len(numbers) == len(set(numbers))
    assert len(table.seen(fx.ClaimStory)) <= 1
    assert len(table.seen(fx.Complete | fx.Park | fx.AskHuman | fx.Escalate | fx.AwaitJobs)) <= 1
    assert all(check.passed for done in table.seen(fx.Complete) for check in done.checks)


def assert_every_agent_can_finish(table):
    if table.run.preparing and not table.run.outcome:
        table.happen(Prepared())
    if table.run.checking is not None and not table.run.outcome:
        table.happen(checked(1))
    for name in [agent.name for agent in table.run.subtree(table.run.top)]:
        agent = table.run[name]
        if table.run.outcome or not agent.alive:
            continue
        if agent.role is Role.EXPLORER and agent.recalled:  # It hears its parent out first.
            if agent.sent:
                table.wake(name)
            table.rest(name)
        if agent.role is Role.STORY_SUPERVISOR:
            if not table.run.settled:
                table.ask(name, Wait(STORY, "external", "why", "how"))
            if not table.run.children(agent, Role.EXPLORER):
                table.ask(table.start(name, "explorer"), Report("nothing"))
        table.ask(name, Report("result"))
    assert table.run.outcome


def assert_dutiful_agents_end_it(table):
    for _ in range(100):
        if (run := table.run).outcome:
            break
        event = checked(0) if run.checking is not None else owed_event(table)
        if isinstance(event, Idle) and (agent := run[event.agent]).owes_report:
            with suppress(Refused):
                judges = agent.role is Role.VALIDATOR
                table.ask(agent.name, Accept(STORY, "ok") if judges else Report("result"))
        table.happen(event)
    assert table.run.outcome


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("lean", "assert_way_out"),
    [(False, assert_every_agent_can_finish), (True, assert_dutiful_agents_end_it)],
    ids=["full", "lean"],
)
def test_from_any_state_a_run_ends_whether_its_agents_finish_or_fall_silent(seed, lean, assert_way_out):
    settled = set()
    for table in walks(seed, lean):
        assert_way_out(table.fork())
        assert_few_wakes_end_it_if_its_agents_fall_silent(table)
        settled.add(fx.AwaitJobs if table.seen(fx.AwaitJobs) else table.run.settled)
    assert settled == {None, Outcome.DONE, Outcome.WAITING, fx.AwaitJobs}, "the walks must reach every ending"


def test_two_agents_cannot_wake_each_other_for_ever():
    table = Table().with_team()

    def play():
        for _ in range(1000):
            table.ask("executor-1", Report("your turn"))
            table.ask(SUPERVISOR, Send("executor", "no, yours"))
            table.rest("executor-1")
            table.wake("executor-1")

    with pytest.raises(Refused, match="Stop it, and decide"):
        play()
