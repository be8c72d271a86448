"""Counting a run's tokens into the day's account, as the transcripts grow."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

from perpetuum.agents.crew import Crew
from perpetuum.errors import Unreadable
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.usage import Day, Tokens, read_usage, spend
from perpetuum.harness.schedule import read_schedule
from perpetuum.run import gate
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.log import say
from perpetuum.run.rules.events import Halted
from perpetuum.run.rules.state import Agent


class Meter:
    def __init__(self, context: RunContext, crew: Crew) -> None:
        self._context, self._crew = context, crew
        self._counted: dict[str, Tokens] = {}
        self._schedule = read_schedule(context.project)
        spent = gate.tokens_spent(self._schedule, spend(context.project, self._today(), runs=1))
        # The human asked for this run although the budget was spent, so it does not end the run that day.
        self._excused = (self._today(), self._schedule.max_tokens_per_day) if spent else None

    def of(self, agent: str) -> int | None:
        return self._counted.get(agent, Tokens()).total

    @property
    def total(self) -> int | None:
        return sum(self._counted.values(), Tokens()).total

    def of_story(self, story: str) -> int | None:
        """In this run and all earlier ones."""
        return read_usage(self._context.project).stories.get(story, Tokens()).total

    def count(self, agents: Iterable[Agent]) -> str | None:
        """Add what is new. If that spends the day's budget, say so."""
        days = [day for agent in agents if (day := self._count(agent))]
        if not days:
            return None
        with suppress(Unreadable):  # The last good budget holds.
            self._schedule = read_schedule(self._context.project)
        if self._excused == (self._today(), self._schedule.max_tokens_per_day):
            return None
        return gate.tokens_spent(self._schedule, days[-1])

    def closing(self, agents: Iterable[Agent]) -> Halted | None:
        """Count, and say why the run must close, if it must."""
        return Halted(Outcome.OVER_BUDGET, spent) if (spent := self.count(agents)) else None

    def _count(self, agent: Agent) -> Day | None:
        before, now = self._counted.get(agent.name, Tokens()), self._crew.tokens(agent.name)
        new = Tokens(unknown=not before.unknown) if now is None else Tokens(max(now - before.count, 0))
        if new == Tokens():
            return None
        if new.unknown:
            problem = f"the transcript of {agent.name} is in a format that we do not know"
            say(
                self._context.project,
                f"warning: {problem}; its tokens are unknown, and no budget counts them",
            )
        day = spend(self._context.project, self._today(), tokens=new, story=agent.story)
        self._counted[agent.name] = before + new
        return day

    def _today(self) -> date:
        return datetime.now(self._context.zone).date()
