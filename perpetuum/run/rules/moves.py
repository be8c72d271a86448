"""Starting a child and sending it word, whether its parent asks for that or the keeper does."""

from perpetuum.harness.runtime.stages import Phase
from perpetuum.roles import BUILDERS, Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import notices, permits
from perpetuum.run.rules.commands import Request
from perpetuum.run.rules.events import BacklogSummary
from perpetuum.run.rules.state import Agent
from perpetuum.run.rules.step import Step

_PHASES = {
    Role.STORY_SUPERVISOR: Phase.PLANNING,
    Role.EXECUTOR: Phase.EXECUTING,
    Role.ORCHESTRATOR: Phase.EXECUTING,
    Role.VALIDATOR: Phase.VALIDATING,
    Role.EXPLORER: Phase.EXPLORING,
}


def start(step: Step, child: Agent, backlog: BacklogSummary, request: Request | None = None) -> Step:
    """The first child that serves a Story claims it."""
    if child.story and not step.run.story:
        step = step.do(fx.ClaimStory(child.story)).set(rejections=backlog.rejections.get(child.story, 0))
        step = step.set(story=child.story, delivery=child.story in backlog.deliveries)
        step = step.set(preparing=True).do(fx.Prepare()) if backlog.prepares else step
    step = step.set(agents=(*step.run.agents, child), phase=_PHASES.get(child.role, step.run.phase))
    if step.run.preparing or child.vacant:
        return step.do(fx.Answer(request, child.name)) if request else step
    return step.do(fx.StartAgent(child, request))


def send(step: Step, child: Agent, text: str, parent: Agent | None = None) -> Step:
    """The child owes a report again. Without a parent, the words are the keeper's."""
    permits.send(step.run, child)
    step = step.change(child.name, brief=text, recalled=True, exchanges=child.exchanges + 1)
    if child.role in (*BUILDERS, Role.VALIDATOR) and step.run.checking is None:
        step = step.set(phase=_PHASES[child.role])
    return step.tell(child.name, notices.from_parent(parent, text) if parent else text)
