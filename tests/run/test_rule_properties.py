"""No order of commands and events reaches a state with no way out, or one that wakes agents without end."""

import random
from contextlib import suppress

import pytest

from perpetuum.agents.signals import Busy, Cause, Delivered, Fault, Idle
from perpetuum.checks.result import Check
from perpetuum.errors import Refused
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.roles import BUILDERS, CHILDREN, WORKERS, Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Accept, Reject, Report, Send, Start, Stop, Wait
from perpetuum.run.rules.events import Checked, HumanWrote, Obstructed
from perpetuum.run.rules.state import TOP
from tests.run.table import STORY, SUPERVISOR, Table

SEEDS = range(4)
WALKS = 400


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
    choices += [Wait(STORY, "external", "why", "how"), Report("result")]
    return dice.choices(choices, [12, 4, 0.5, 4, 2, 0.3, 2 if agent.parent else 0.1])[0]


def any_move(dice, table):
    run, roll = table.run, dice.random()
    agent = dice.choice(run.living())
    if roll < 0.03:
        victim = dice.choice(run.agents[1:] or run.agents)
        table.happen(Fault(victim.name, dice.choice([Cause.DIED, Cause.SERVER, Cause.STALLED]), "broke"))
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
            table.ask(agent.name, any_command(dice, run, agent))


def owed_event(run):
    """An event that the world owes this run, even if no agent ever gives another command."""
    if run.checking is not None:
        return checked(1)
    for agent in run.living():
        if agent.sent:
            return Delivered(agent.name, "m")
        if agent.busy or (agent.background and not agent.reported):
            return Idle(agent.name)
    return None


def assert_invariants(table):
    run = table.run
    for roles in ([Role.STORY_SUPERVISOR], BUILDERS, [Role.VALIDATOR]):
        assert len(run.living(*roles)) <= 1
    assert len(run.living(*WORKERS)) <= 5
    assert all(run[agent.parent].alive for agent in run.living() if agent.parent)
    assert run.outcome or owed_event(run), "the run hangs: nothing is under way, and it has not ended"


def walks(seed):
    dice = random.Random(seed)
    for _ in range(WALKS):
        table = Table(3, dice.choice([(), (STORY,)]), dice.choice([(), (STORY,)]))
        for _ in range(dice.randrange(250)):
            if not table.run.outcome:
                any_move(dice, table)
                assert_invariants(table)
        yield table


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_whose_agents_fall_silent_ends_after_few_wakes(seed):
    settled = set()
    for table in walks(seed):
        before, agents = len(table.seen(fx.Deliver)), len(table.run.living())
        while not table.run.outcome:
            table.happen(owed_event(table.run))
            assert_invariants(table)
            assert len(table.seen(fx.Deliver)) - before <= 2 * agents + 1
        numbers = [number for effect in table.seen(fx.Deliver) for number in effect.numbers]
        assert len(numbers) == len(set(numbers))
        assert len(table.seen(fx.ClaimStory)) <= 1
        assert len(table.seen(fx.Complete | fx.Park | fx.AskHuman | fx.Escalate)) <= 1
        assert all(check.passed for done in table.seen(fx.Complete) for check in done.checks)
        settled.add(table.run.settled)
    assert settled == {None, Outcome.DONE, Outcome.WAITING}, "the walks must reach every ending"


@pytest.mark.parametrize("seed", SEEDS)
def test_every_agent_can_always_finish(seed):
    for table in walks(seed):
        if table.run.checking is not None and not table.run.outcome:
            table.happen(checked(1))
        for name in [agent.name for agent in table.run.subtree(table.run[TOP])]:
            agent = table.run[name]
            if table.run.outcome or not agent.alive:
                continue
            if agent.role is Role.STORY_SUPERVISOR:
                if not table.run.settled:
                    table.ask(name, Wait(STORY, "external", "why", "how"))
                if not table.run.children(agent, Role.EXPLORER):
                    table.ask(table.start(name, "explorer"), Report("nothing"))
            table.ask(name, Report("result"))
        assert table.run.outcome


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
