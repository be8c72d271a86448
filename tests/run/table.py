"""A run played through the pure rules, with no process and no file."""

from copy import copy

from perpetuum.agents.signals import Delivered, Idle
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Report, Request, Start
from perpetuum.run.rules.decision import decide
from perpetuum.run.rules.events import Asked, BacklogSummary, Began, Checked
from perpetuum.run.rules.state import TOP, Run

STORY = "S-1"
SUPERVISOR, EXECUTOR, VALIDATOR = "story-supervisor-1", "executor-1", "validator-1"


class Table:
    def __init__(self, max_rounds=5, runnable=(STORY,), deliveries=(), lean=False, **backlog_summary):
        self.run, self.effects = Run(max_rounds, lean=lean), []
        self.runnable, self.deliveries, self.facts = runnable, deliveries, backlog_summary
        self.happen(Began())

    @property
    def backlog_summary(self):
        return BacklogSummary(self.runnable, self.deliveries, **self.facts)

    def fork(self):
        """Return a table that goes on from here by itself."""
        other = copy(self)
        other.effects = list(self.effects)
        return other

    def happen(self, event):
        step = decide(self.run, event)
        self.run = step.run
        self.effects += step.effects
        return step.effects

    def ask(self, agent, command):
        effects = self.happen(Asked(Request("r", agent, command), self.backlog_summary))
        return next((effect.agent.name for effect in effects if isinstance(effect, fx.StartAgent)), None)

    def start(self, parent, role, **options):
        return self.ask(parent, Start(role, "go", **options))

    def rest(self, *agents):
        for agent in agents:
            self.happen(Idle(agent))

    def pass_checks(self):
        assert self.run.checking is not None, "no checks are running"
        self.happen(Checked(()))

    def wake(self, agent):
        """Confirm what was pasted to the agent, and return its text."""
        numbers = self.run[agent].sent
        assert numbers, f"nothing was sent to {agent}"
        self.happen(Delivered(agent, "m"))
        return "\n".join(effect.text for effect in self.seen(fx.Enqueue) if effect.number in numbers)

    def seen(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]

    def told(self, agent):
        return [effect.text for effect in self.seen(fx.Enqueue) if effect.agent == agent]

    def with_built_work(self):
        """The Executor has reported, and the Validator is at work."""
        self.with_team().ask(EXECUTOR, Report("built"))
        self.wake(SUPERVISOR)
        self.rest(EXECUTOR, SUPERVISOR)
        return self

    def with_team(self):
        """Both supervisors wait, while the Executor and the Validator are at work."""
        self.start(TOP, "story-supervisor", story=STORY)
        self.start(SUPERVISOR, "executor")
        self.start(SUPERVISOR, "validator")
        self.rest(TOP, SUPERVISOR)
        return self
