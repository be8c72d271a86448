"""Faults at random moments. The seed fixes their order and timing; what they meet depends on the machine."""

import random
import sys
import time
from collections import Counter
from dataclasses import dataclass, field

from perpetuum.harness.runtime.state import read_events
from perpetuum.run.liveness import live_run
from tests.chaos import invariants
from tests.chaos.faults import WEIGHTS
from tests.chaos.world import chaos_world


@dataclass
class Tally:
    faults: Counter = field(default_factory=Counter)
    phases: Counter = field(default_factory=Counter)
    outcomes: Counter = field(default_factory=Counter)
    stories: int = 0
    instructions: int = 0


def storm(count, seed, longest_calm=8):
    """Every kind of fault comes once, and the rest by their weights."""
    dice, tally = random.Random(seed), Tally()
    plan = [*WEIGHTS, *dice.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count - len(WEIGHTS))]
    dice.shuffle(plan)
    with chaos_world(seed) as world:
        for number, fault in enumerate(plan, 1):
            shop, calm_until = dice.choice(world.shops), time.monotonic() + dice.uniform(0, longest_calm)
            if dice.random() < 0.2:
                world.tell(shop)
            run = _run_until(world, lambda s=shop, c=calm_until: time.monotonic() > c and _with_agents(s))
            print(f"fault {number}: {fault.__name__}, {shop.project.id} {run.phase}", file=sys.stderr)
            _run_until(world, fault(world, shop, run, random.Random(dice.random())))
            invariants.check(world)
            tally.faults[fault.__name__.replace("_", " ")] += 1
            tally.phases[run.phase] += 1
        world.api_errors.clear()
        _run_until(world, lambda: not world.keep_busy(add_stories=False), add_stories=False, seconds=900)
        invariants.check(world)
        assert {shop.story(id).status for shop, id in world.stories} == {"done"}, _explain(world)
        assert not [process for shop in world.shops for process in shop.processes()]
        events = [event for shop in world.shops for event in read_events(shop.project)]
        tally.outcomes.update(event["outcome"] for event in events if event["event"] == "run_ended")
        tally.stories, tally.instructions = len(world.stories), len(world.instructions)
    return tally


def _with_agents(shop):
    run = live_run(shop.project)
    return run if run and any(agent.process for agent in run.agents) else None


def _run_until(world, condition, *, add_stories=True, seconds=150):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"no recovery in {seconds} s\n{_explain(world)}"
        world.keep_busy(add_stories=add_stories)
        time.sleep(0.25)
    return value


def _explain(world):
    logs = (shop.project.runtime / "run.log" for shop in world.shops)
    return "\n".join(f"--- {log}\n{log.read_text()[-4000:]}" for log in logs if log.exists())
