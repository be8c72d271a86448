"""Counting what a run spends as its transcripts grow, and saying when it must close for that or the time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from perpetuum.agents.crew import Crew
from perpetuum.client_names import ClientName
from perpetuum.errors import Unreadable
from perpetuum.files import Stamp, file_stamp
from perpetuum.harness.runtime.counts import ByModel, beyond, summed
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.quota import Quota, note_quota
from perpetuum.harness.runtime.records import AgentRecord, describe_tokens, read_run
from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.harness.runtime.usage import Tokens, read_usage, spend
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.claim import claim_of_run
from perpetuum.run import alarms, gate
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.rules.events import Halted
from perpetuum.run.rules.state import Agent
from perpetuum.run.spending.budgets import RUNS, Budgets, SpentBudget
from perpetuum.run.spending.overruns import price_problem
from perpetuum.run.spending.story_bound import story_bound


class Meter:
    def __init__(self, context: RunContext, crew: Crew) -> None:
        self._context, self._project, self._crew = context, context.project, crew
        self._tokens: dict[str, Tokens] = {}
        self._charged: dict[str, ByModel] = {}
        self._quotas: dict[str, tuple[Quota, ...]] = {}
        self._stamps, self._unjudged = self._settings_stamps(), False
        self._budgets = Budgets.of(self._project, read_schedule(self._project))
        now = self._now()
        self._budgets.count_run(now)
        # The human asked for this run although these were spent, so they do not end it that day.
        spent = self._budgets.spent(now) if context.trigger == gate.REQUESTED else ()
        self._excused = {_identity(budget) for budget in spent}
        with suppress(Unreadable):  # `closing` names it.
            self._note_low_quotas(now)

    def of(self, agent: str) -> int | None:
        return self._tokens.get(agent, Tokens()).total

    @property
    def total(self) -> int | None:
        return sum(self._tokens.values(), Tokens()).total

    def of_story(self, story: str) -> int | None:
        """In this run and all earlier ones."""
        return read_usage(self._project).stories.get(story, Tokens()).total

    def count(self, agents: Iterable[Agent]) -> None:
        """Add what is new to the account."""
        for agent in agents:
            self._count(agent)
            if (quota := self._crew.quota(agent.name)) != self._quotas.get(agent.name, ()):
                note_quota(self._project.home, self._client(agent), quota, self._now())
                self._quotas[agent.name] = quota

    def start_anew(self, agent: Agent) -> None:
        """Count the last of a stopped agent, whose next session may be another client's."""
        self.count([agent])
        self._crew.forget(agent.name)
        self._charged.pop(agent.name, None)
        self._quotas.pop(agent.name, None)

    def closing(self, agents: Sequence[Agent]) -> Halted | None:
        """Count, and say why the run must close, if it must."""
        if (stamps := self._settings_stamps()) != self._stamps:
            self._stamps, self._unjudged = stamps, True
            with suppress(Unreadable):  # The last good budgets hold.
                self._budgets = Budgets.of(self._project, read_schedule(self._project))
        self.count(agents)
        context, now, schedule = self._context, self._now(), self._budgets.schedule
        if (stop := schedule.stop_after(context.started_at)) and stop <= now:
            return Halted(Outcome.STOPPED, f"it was still going at stop_by, {schedule.stop_by:%H:%M}")
        self._note_low_quotas(now)
        if reason := context.lineup.stranded_by_quota(agents):
            return Halted(Outcome.LIMITED, reason)
        for budget in self._budgets.spent(now) if self._unjudged else ():
            if budget.key != RUNS and _identity(budget) not in self._excused:
                if budget.unpriced:
                    problem = price_problem(self._project, budget.unpriced, context.team.language)
                    alarms.raise_alarm(self._project, problem)
                return Halted(Outcome.OVER_BUDGET, budget.reason)
        halted = self._story_spent() if self._unjudged else None
        self._unjudged = False
        return halted

    def _note_low_quotas(self, now: datetime) -> None:
        home, allowance = self._project.home, self._budgets.allowance
        self._context.lineup.low = {
            name: hold.reason for name in ClientName for hold in gate.low_quotas(home, allowance, [name], now)
        }

    def _client(self, agent: Agent) -> str:
        return self._context.lineup.choice_of(agent).client

    def _story_spent(self) -> Halted | None:
        """Checks that are running cost no tokens, and may make the Story done, so they go on."""
        if not (claim := claim_of_run(self._project, self._context.id)):
            return None
        bound = story_bound(self._project, self._context.team, claim.story)
        if not bound.is_reached:
            return None
        if (record := read_run(self._project, self._context.id)) and record.phase is Phase.CHECKING:
            return None
        reason = f"{claim.story} has spent its max_tokens_per_story: {describe_tokens(bound.spent)} tokens"
        return Halted(Outcome.OVER_BUDGET, reason)

    def _count(self, agent: Agent) -> None:
        name, counts = agent.name, self._crew.counts(agent.name)
        before, charged = self._tokens.get(name, Tokens()), self._charged.get(name, {})
        if counts is None and not before.unknown:
            problem = f"the transcript of {name} is in a format that we do not know"
            say(self._project, f"warning: {problem}; its tokens are unknown, and no budget counts them")
            today = self._budgets.today(self._now())
            spend(self._project, today, tokens=Tokens(unknown=True), story=agent.story)
            self._tokens[name] = before + Tokens(unknown=True)
        elif counts and (new := beyond(counts, charged)):
            record = AgentRecord(name, agent.role, self._client(agent), story=agent.story, task=agent.task)
            tokens = self._budgets.charge(self._context.id, record, new, self._now())
            self._tokens[name] = before + Tokens(tokens)
            for model, used in new.items():
                self._context.lineup.note_spent(name, model, used.tokens)
            self._charged[name], self._unjudged = summed([*charged.items(), *new.items()]), True

    def _settings_stamps(self) -> list[Stamp | None]:
        return [file_stamp(self._project.schedule_path), file_stamp(self._project.home.settings_path)]

    def _now(self) -> datetime:
        return datetime.now(UTC)


def _identity(budget: SpentBudget) -> tuple[object, ...]:
    return budget.key, budget.shared, budget.most, budget.until
