"""One move of the rules: the run as it will be, and the effects that take it there."""

from dataclasses import dataclass, replace
from typing import Unpack

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules.effects import Effect, End, Enqueue
from perpetuum.run.rules.state import Agent, AgentChanges, Run, RunChanges


@dataclass(frozen=True)
class Step:
    """A run, and the effects that lead to it.

    An effect that can be refused comes first, so that a refusal leaves everything as it was.
    """

    run: Run
    effects: tuple[Effect, ...] = ()

    def do(self, *effects: Effect) -> "Step":
        return Step(self.run, (*self.effects, *effects))

    def set(self, **changes: Unpack[RunChanges]) -> "Step":
        return Step(replace(self.run, **changes), self.effects)

    def change(self, name: str, **changes: Unpack[AgentChanges]) -> "Step":
        agents = (replace(agent, **changes) if agent.name == name else agent for agent in self.run.agents)
        return self.set(agents=tuple(agents))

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
