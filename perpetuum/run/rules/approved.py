"""A run that only lands a Story which the Validator has accepted and the human approved. No agent starts."""

from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import events as ev
from perpetuum.run.rules import notices
from perpetuum.run.rules.step import Step


def react(step: Step, event: ev.Event) -> Step:
    story, held = step.run.story, step.run.approved
    match event:
        case ev.Approved():
            step = step.set(story=event.story, approved=event.held, phase=Phase.CHECKING)
            return step.do(fx.ClaimStory(event.story, approved=True), fx.RunChecks())
        case ev.Checked() if held and event.faults:
            step = step.do(fx.RecordRejection(held.round, notices.red(event), event.checks))
            return step.close(Outcome.WAITING, f"{story} goes back to its agents: {event.faults[0]}")
        case ev.Checked() if held and event.needs_approval:
            step = step.do(fx.AskApproval(held.round, held.evidence, held.account))
            return _settled(step, Outcome.WAITING, f"{story} waits: {notices.NEEDS_APPROVAL}")
        case ev.Checked() if held:
            step = step.do(fx.Complete(held.round, held.evidence, event.checks, held.account))
            return _settled(step, Outcome.DONE, f"{story} is done, as the human approved: {held.evidence}")
        case ev.Obstructed(problem):
            return _settled(step.do(fx.Escalate(problem)), Outcome.WAITING, f"{story} waits: {problem}")
        case ev.Halted(outcome, reason):
            return step.close(outcome, reason)
    return step


def _settled(step: Step, outcome: Outcome, summary: str) -> Step:
    return step.set(settled=outcome).close(outcome, summary)
