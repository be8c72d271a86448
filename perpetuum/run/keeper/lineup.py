"""Which client and model each agent of a run is on, and who stands in when that one cannot work."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from perpetuum.agents.signals import Cause, Fault
from perpetuum.harness.config import Config
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import Stint
from perpetuum.harness.runtime.usage import hold_client, read_limits
from perpetuum.harness.team.models import Choice
from perpetuum.harness.team.settings import Team, choices_for
from perpetuum.problem import Problem
from perpetuum.roles import EVERY_RUN, Role
from perpetuum.run.rules.state import Agent

# For these the next entry is tried. A fault of set-up is not hidden that way, unless it is a stand-in's.
OUTAGES = (Cause.LIMIT, Cause.LOGIN, Cause.ACCOUNT, Cause.SERVER)
_SET_UP = (Cause.MISSING, Cause.DIALOG, Cause.MODEL)
# A server names no time for its return. Other faults need a person, and so last for the run.
_SERVER_REST, _WHOLE_RUN = timedelta(minutes=15), timedelta(days=365)


def calls_for_stand_in(fault: Fault, choice: Choice) -> bool:
    return fault.cause in OUTAGES or (choice.stands_in and fault.cause in _SET_UP)


def problem_of(choice: Choice, fault: Fault) -> Problem:
    """Return what is escalated of a fault that needs a person."""
    fix = fault.fix or "Run `perpetuum doctor`."
    return Problem(fault.detail, fix, key=f"{choice.client}-{fault.cause}", evidence=fault.screen)


def limit_of(home: Home, choice: Choice) -> datetime | None:
    """Return until when a usage limit holds it, if one does."""
    limits = read_limits(home, datetime.now(UTC))
    return max((limits[key] for key in choice.limit_keys if key in limits), default=None)


def hold_choice(home: Home, choice: Choice, fault: Fault) -> datetime:
    """Keep every project from it until its limit resets, and return when that is."""
    now = datetime.now(UTC)
    if fault.resets_at and fault.resets_at == limit_of(home, choice):
        return fault.resets_at  # A launch that a hold has refused says nothing of other models.
    return max(hold_client(home, key, fault.resets_at, now) for key in choice.limit_keys)


class Lineup:
    def __init__(self, home: Home, config: Config, team: Team) -> None:
        self._home = home
        self._choices = {role: choices_for(role, config, team) for role in Role}
        self._current: dict[str, Choice] = {}
        self._failed: dict[Choice, datetime] = {}  # until when
        self.stints: dict[str, list[Stint]] = {}  # by agent, oldest first
        self.low: Mapping[str, str] = {}  # the clients that `leave_quota` holds, each with why

    @property
    def first_clients(self) -> dict[str, str]:
        """The client that team.md asks for, by role."""
        return {role: choices[0].client for role, choices in self._choices.items()}

    def has_stand_ins(self, role: Role) -> bool:
        return len(self._choices[role]) > 1

    def choice_of(self, agent: Agent) -> Choice:
        return self._current.get(agent.name) or self._choices[agent.role][0]

    def available(self, role: Role) -> Choice | None:
        """Return the first choice that nothing is known against."""
        now = datetime.now(UTC)
        return next((each for each in self._unheld(role) if self._failed.get(each, now) <= now), None)

    def assign(self, agent: Agent) -> None:
        """Choose for a launch. If all have failed, one gets another try. A held one the launch refuses."""
        stints = self.stints.setdefault(agent.name, [])
        if stints and not stints[-1].ended_by:
            return
        choice = self.available(agent.role) or (self._unheld(agent.role) or self._choices[agent.role])[0]
        self._current[agent.name] = choice
        stints.append(Stint(agent.role, choice.client, choice.model.name, stands_in=choice.stands_in))

    def rule_out(self, agent: Agent, fault: Fault) -> None:
        failed = self.choice_of(agent)
        if fault.cause is Cause.LIMIT:
            hold_choice(self._home, failed, fault)
            return
        until = datetime.now(UTC) + (_SERVER_REST if fault.cause is Cause.SERVER else _WHOLE_RUN)
        self._failed[failed] = until

    def all_tried_in_vain(self, agent: Agent) -> bool:
        """Whether a whole round of its choices has got no reply. A slow failure outlasts another's rest."""
        count = len(self._choices[agent.role])
        latest = self.stints[agent.name][-count:]
        return len(latest) == count and not any(each.tokens for each in latest)

    def note_spent(self, name: str, model: str, tokens: int) -> None:
        """`model` is as the transcript names it, which counts where team.md names none."""
        if stints := self.stints.get(name):
            last = stints[-1]
            stints[-1] = replace(last, model=last.model or model, tokens=last.tokens + tokens)

    def end_stint(self, name: str, reason: str) -> None:
        self.stints[name][-1] = replace(self.stints[name][-1], ended_by=reason)

    def stranded_by_quota(self, agents: Iterable[Agent]) -> str:
        """Return why the run must close, if `leave_quota` leaves nobody for a role that it needs."""
        for role in dict.fromkeys([*(agent.role for agent in agents), *EVERY_RUN]) if self.low else ():
            reasons = [self.low[each.client] for each in self._choices[role] if each.client in self.low]
            if reasons and not self.available(role):
                return reasons[0]
        return ""

    def _unheld(self, role: Role) -> list[Choice]:
        choices = self._choices[role]
        return [each for each in choices if each.client not in self.low and not limit_of(self._home, each)]
