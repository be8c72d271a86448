"""A run as the rules see it: a tree of agents around at most one Story."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.harness.stories.evidence import HeldChange
from perpetuum.roles import Role
from perpetuum.run.rules.commands import Request

TOP = f"{Role.PROJECT_SUPERVISOR}-1"


@dataclass(frozen=True)
class Agent:
    name: str
    role: Role
    parent: str | None = None
    story: str | None = None
    task: str | None = None
    brief: str = ""  # what its parent last asked of it
    report: str = ""
    last_words: str = ""
    alive: bool = True
    busy: bool = True
    background: bool = False
    recalled: bool = False  # a message from its parent is among those queued
    reported: bool = False  # since it was last given its parent's words
    stopped: bool = False  # likewise, and its parent has been told
    silences: int = 0  # times in a row that it has stopped
    exchanges: int = 0  # messages from its parent, and reports to it
    queued: tuple[int, ...] = ()
    sent: tuple[int, ...] = ()  # pasted, and not yet confirmed
    stuck: bool = False  # it has met a screen that nobody could answer
    vacant: bool = False  # a supervisor that has not been launched: the keeper acts in its place

    @property
    def owes_report(self) -> bool:
        return self.alive and not self.vacant and (self.recalled or not (self.reported or self.stopped))

    @property
    def awaited(self) -> bool:
        """Whether its report is still missing, even if it has stopped."""
        return self.recalled or not self.reported


@dataclass(frozen=True)
class NextTurn:
    """The keeper's next move in a lean run: whose turn it is, and the words for them."""

    role: Role  # the Executor or the Validator
    text: str = ""
    checked: bool = False  # the checks have been started for it, and a red result would replace it


@dataclass(frozen=True)
class Trying:
    """The try that the keeper is measuring."""

    id: str
    request: Request | None  # None once it is answered, so that the verdict must wake the Executor


class AgentChanges(TypedDict, total=False):
    """The fields of an Agent that a rule may change."""

    brief: str
    report: str
    last_words: str
    alive: bool
    busy: bool
    background: bool
    recalled: bool
    reported: bool
    stopped: bool
    silences: int
    exchanges: int
    queued: tuple[int, ...]
    sent: tuple[int, ...]
    stuck: bool
    vacant: bool


class RunChanges(TypedDict, total=False):
    """The fields of a Run that a rule may change."""

    agents: tuple[Agent, ...]
    story: str
    delivery: bool
    phase: Phase
    preparing: bool
    rejections: int
    checking: str | None
    before_verdict: bool
    settled: Outcome
    messages: int
    outcome: Outcome
    summary: str
    next_turn: NextTurn | None
    surveying: bool
    approved: HeldChange | None
    trying: Trying | None
    jobs: Mapping[str, str]
    roused: tuple[str, int] | None


@dataclass(frozen=True)
class Run:
    max_rounds: int
    agents: tuple[Agent, ...] = ()
    story: str | None = None
    delivery: bool = False
    phase: Phase = Phase.CHOOSING
    rejections: int = 0
    checking: str | None = None  # the Validator's evidence, while the checks run
    before_verdict: bool = False  # they run on the Executor's report, so with no evidence, and nothing lands
    settled: Outcome | None = None  # DONE or WAITING
    messages: int = 0
    outcome: Outcome | None = None
    summary: str = ""
    preparing: bool = False  # until then, the Story's first agent is not launched
    lean: bool = False
    next_turn: NextTurn | None = None
    surveying: bool = False
    approved: HeldChange | None = None  # of the Story, if this run only lands it
    trying: Trying | None = None
    jobs: Mapping[str, str] = field(default_factory=dict, hash=False)  # those open, each with who started it
    roused: tuple[str, int] | None = None  # whom a job's end woke last, and its `exchanges` then

    @property
    def awaits_jobs(self) -> bool:
        return bool(self.jobs) and not self.settled

    @property
    def at_job_result(self) -> Agent | None:
        """The agent that the last open job's end has woken, while it is at work and has not answered."""
        if self.jobs or not self.roused:
            return None
        agent = self[self.roused[0]]
        return agent if agent.exchanges == self.roused[1] and self.expects_event(agent) else None

    @property
    def only_jobs_work(self) -> bool:
        return self.awaits_jobs and not self.expects_event(self.top)

    @property
    def top(self) -> Agent:
        return next(agent for agent in reversed(self.agents) if agent.parent is None)

    def find(self, name: str | None) -> Agent | None:
        return next((agent for agent in self.agents if agent.name == name), None)

    def __getitem__(self, name: str) -> Agent:
        return next(agent for agent in self.agents if agent.name == name)

    def children(self, parent: Agent, *roles: Role) -> list[Agent]:
        return [a for a in self.agents if a.parent == parent.name and (not roles or a.role in roles)]

    def living(self, *roles: Role) -> list[Agent]:
        return [agent for agent in self.agents if agent.alive and (not roles or agent.role in roles)]

    def subtree(self, agent: Agent) -> Iterator[Agent]:
        """The living among it and all below it, children first."""
        for child in self.children(agent):
            yield from self.subtree(child)
        if agent.alive:
            yield agent

    def expects_event(self, agent: Agent) -> bool:
        """Whether something is under way, in it or below it, that will end in an event."""
        return any(
            each.busy
            or each.queued
            or each.sent
            or (each.background and not each.reported)
            or (each.role is Role.STORY_SUPERVISOR and self.checking is not None)
            or (each.role in (Role.STORY_SUPERVISOR, Role.EXECUTOR) and self.trying is not None)
            for each in self.subtree(agent)
        )
