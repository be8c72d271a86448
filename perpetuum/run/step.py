"""One move of the rules: the run as it will be, and the effects that take it there."""

from dataclasses import dataclass, replace
from typing import Any

from perpetuum.harness.records import Outcome
from perpetuum.run.effects import Effect, End, Enqueue
from perpetuum.run.state import Agent, Run


@dataclass(frozen=True)
class Step:
    """An effect that can be refused comes first, so that a refusal leaves everything as it was."""

    run: Run
    effects: tuple[Effect, ...] = ()

    def do(self, *effects: Effect) -> "Step":
        return Step(self.run, (*self.effects, *effects))

    def set(self, **changes: Any) -> "Step":
        return Step(replace(self.run, **changes), self.effects)

    def change(self, name: str, **changes: Any) -> "Step":
        return Step(self.run.changed(name, **changes), self.effects)

    def tell(self, name: str | None, text: str) -> "Step":
        agent = self.run.find(name)
        if agent is None or not agent.alive:
            return self
        number = self.run.messages + 1
        step = self.set(messages=number).change(agent.name, queued=(*agent.queued, number))
        return step.do(Enqueue(agent.name, number, text))

    def end(self, *agents: Agent) -> "Step":
        """End these agents, and all below them."""
        step = self
        for agent in agents:
            for each in list(step.run.subtree(step.run[agent.name])):
                step = step.change(each.name, alive=False, busy=False, queued=(), sent=()).do(End(each.name))
        return step

    def close(self, outcome: Outcome, summary: str) -> "Step":
        return self.set(outcome=outcome, summary=summary)
