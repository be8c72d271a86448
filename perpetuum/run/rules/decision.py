"""The rules of a run, as one pure function: `decide(run, event)`."""

from typing import assert_never

from perpetuum.agents.signals import Busy, Cause, Delivered, Fault, Idle, Signal
from perpetuum.checks.result import Check
from perpetuum.errors import Failed, Refused
from perpetuum.formats.text import first_line
from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.roles import BUILDERS, Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import notices, permits
from perpetuum.run.rules.commands import Accept, Reject, Report, Request, Screen, Send, Start, Stop, Wait
from perpetuum.run.rules.events import (
    Asked,
    Began,
    Checked,
    Event,
    Halted,
    HumanWrote,
    LaunchFailed,
    Obstructed,
    Prepared,
)
from perpetuum.run.rules.state import TOP, Agent, Run
from perpetuum.run.rules.step import Step

MAX_SILENCES = 3
_PHASES = {
    Role.STORY_SUPERVISOR: Phase.PLANNING,
    Role.EXECUTOR: Phase.EXECUTING,
    Role.ORCHESTRATOR: Phase.EXECUTING,
    Role.VALIDATOR: Phase.VALIDATING,
    Role.EXPLORER: Phase.EXPLORING,
}
_CLOSING_CAUSES = {
    Cause.MISSING: Outcome.BLOCKED,
    Cause.DIALOG: Outcome.BLOCKED,
    Cause.LOGIN: Outcome.BLOCKED,
    Cause.ACCOUNT: Outcome.BLOCKED,
    Cause.MODEL: Outcome.BLOCKED,
    Cause.LIMIT: Outcome.LIMITED,
}


def decide(run: Run, event: Event) -> Step:
    """What follows from the event. A command that the rules forbid raises Refused."""
    step = _react(Step(run), event)
    if not step.run.outcome:
        step = _notice_stops(step)
    return step if step.run.outcome else _deliver(step)


def _react(step: Step, event: Event) -> Step:
    match event:
        case Began():
            top = Agent(TOP, Role.PROJECT_SUPERVISOR)
            return step.set(agents=(top,)).do(fx.StartAgent(top))
        case Asked():
            return _obey(step, permits.caller(step.run, event.request.agent), event)
        case LaunchFailed():
            return _not_started(step, step.run[event.agent], event)
        case Prepared():
            waiting = (
                agent for agent in step.run.living() if agent.story and agent.role is not Role.EXPLORER
            )
            return step.set(preparing=False).do(*map(fx.StartAgent, waiting))
        case Checked():
            return _judge(step, event)
        case Obstructed(problem):
            step = _settle(step.do(fx.Escalate(problem)).set(checking=None), Outcome.WAITING)
            return _tell_supervisor(step, notices.obstructed(str(step.run.story), problem))
        case HumanWrote(text):
            return step.tell(TOP, text)
        case Halted(outcome, reason):
            return step.close(outcome, reason)
        case _:
            agent = step.run.find(event.agent)
            return _hear(step, agent, event) if agent and agent.alive else step


def _hear(step: Step, agent: Agent, signal: Signal) -> Step:
    match signal:
        case Busy():
            return step.change(agent.name, busy=True)
        case Idle(_, background, last_words):
            return step.change(agent.name, busy=False, background=background, last_words=last_words)
        case Delivered():
            return step.change(agent.name, busy=True, sent=()).do(fx.Confirm(agent.name, agent.sent))
        case Fault(_, cause, detail) if cause in _CLOSING_CAUSES:
            return step.do(fx.Alarm(signal)).close(_CLOSING_CAUSES[cause], detail)
        case Fault(_, Cause.SCREEN):
            return _stuck(step, agent, signal)
        case Fault(_, _, detail):
            return _lose(step, agent, detail)
    assert_never(signal)


def _obey(step: Step, agent: Agent, asked: Asked) -> Step:
    run, request = step.run, asked.request
    match command := request.command:
        case Start():
            return _start(
                step.change(agent.name, silences=0), permits.start(run, agent, command, asked), asked
            )
        case Send(name, text):
            return _send(step, agent, permits.child(run, agent, name), text, request)
        case Screen(name):
            return step.do(fx.ShowScreen(request, permits.child(run, agent, name).name))
        case Stop(name):
            child = permits.child(run, agent, name)
            return step.end(child).do(fx.Answer(request, f"{child.name} has ended."))
        case Report(text):
            permits.report(run, agent)
            return _report(step, agent, text).do(fx.Answer(request, "Reported. End your turn now."))
        case Accept(story, evidence, users_files):
            permits.acceptance(run, agent, story)
            step = _answered(step, agent, evidence).set(checking=evidence, phase=Phase.CHECKING)
            said = "The checks are running; the Story Supervisor will hear the result. End your turn now."
            return step.do(fx.RunChecks(users_files), fx.Answer(request, said))
        case Reject(story, reason):
            permits.verdict(run, agent, story)
            step = _reject(_answered(step, agent, reason), reason, ())
            return step.do(fx.Answer(request, "Rejected; the Story Supervisor will hear. End your turn now."))
        case Wait(story):
            permits.wait(run, agent, story)
            step = _settle(step.do(fx.Park(command)), Outcome.WAITING)
            return step.do(fx.Answer(request, notices.parked(story)))
    assert_never(command)


def _start(step: Step, child: Agent, asked: Asked) -> Step:
    if child.story and not step.run.story:
        step = step.do(fx.ClaimStory(child.story)).set(
            story=child.story, delivery=child.story in asked.deliveries
        )
        step = step.set(rejections=asked.rejections.get(child.story, 0))
        step = step.set(preparing=True).do(fx.Prepare()) if asked.prepares else step
    step = step.set(agents=(*step.run.agents, child), phase=_PHASES.get(child.role, step.run.phase))
    return step.do(
        fx.Answer(asked.request, child.name) if step.run.preparing else fx.StartAgent(child, asked.request)
    )


def _not_started(step: Step, agent: Agent, failure: LaunchFailed) -> Step:
    """A Story that was claimed for it stays claimed, so that the run cannot end as if it had had no work."""
    if failure.request is None:
        return step.close(Outcome.FAILED, failure.problem)
    if failure.refused:  # A slip in a command uses up no replacement.
        step = step.set(agents=tuple(each for each in step.run.agents if each is not agent))
    else:
        step = step.end(agent).do(fx.Log(f"{agent.name} did not start: {first_line(failure.problem)}"))
    status = (Refused if failure.refused else Failed).exit_code
    return step.do(fx.Answer(failure.request, failure.problem, status))


def _send(step: Step, parent: Agent, child: Agent, text: str, request: Request) -> Step:
    permits.send(step.run, child)
    step = step.change(parent.name, silences=0)
    step = step.change(child.name, brief=text, recalled=True, exchanges=child.exchanges + 1)
    if child.role in (*BUILDERS, Role.VALIDATOR) and step.run.checking is None:
        step = step.set(phase=_PHASES[child.role])
    said = f"Queued for {child.name}. End your turn: its report will wake you."
    return step.tell(child.name, notices.from_parent(parent, text)).do(fx.Answer(request, said))


def _report(step: Step, agent: Agent, text: str) -> Step:
    run, step = step.run, _answered(step, agent, text)
    if agent.parent:
        step = step.set(phase=Phase.FINISHING) if agent.role is Role.STORY_SUPERVISOR else step
        step = step.do(fx.Log(f"{agent.name} reports: {first_line(text)}"))
        return step.tell(agent.parent, notices.reported(agent, text))
    if run.story and not run.settled:
        return step.close(Outcome.FAILED, f"the Project Supervisor left {run.story} unsettled: {text}")
    return step.close(run.settled or Outcome.IDLE, text)


def _answered(step: Step, agent: Agent, text: str) -> Step:
    return step.change(agent.name, report=text, reported=True, silences=0, exchanges=agent.exchanges + 1)


def _judge(step: Step, result: Checked) -> Step:
    run = step.run
    if run.checking is None or run.story is None:
        return step
    step = step.set(checking=None)
    if result.faults:
        return _reject(step, notices.red(result), result.checks, base_is_red=result.base_is_red)
    account = next((agent.report for agent in reversed(run.agents) if agent.role in BUILDERS), "")
    step = _settle(
        step.do(fx.Complete(run.rejections + 1, run.checking, result.checks, account)), Outcome.DONE
    )
    return _tell_supervisor(step, notices.done(run.story, run.checking))


def _reject(step: Step, reason: str, checks: tuple[Check, ...], *, base_is_red: bool = False) -> Step:
    story, round, most = str(step.run.story), step.run.rejections + 1, step.run.max_rounds
    step = step.set(rejections=round, phase=Phase.PLANNING).do(fx.RecordRejection(round, reason, checks))
    if base_is_red:
        step = _settle(step.do(fx.AskAboutBase(reason)), Outcome.WAITING)
        return _tell_supervisor(step, notices.base_is_red(story, reason))
    if round < most:
        return _tell_supervisor(step, notices.rejected(story, round, most, reason))
    step = _settle(step.do(fx.AskHuman(round, reason)), Outcome.WAITING)
    return _tell_supervisor(step, notices.out_of_rounds(story, round, reason))


def _settle(step: Step, outcome: Outcome) -> Step:
    return step.set(settled=outcome, phase=Phase.EXPLORING).end(*step.run.living(*BUILDERS, Role.VALIDATOR))


def _tell_supervisor(step: Step, text: str) -> Step:
    """If the Story Supervisor was lost while the checks ran, its parent hears in its place."""
    if supervisors := step.run.living(Role.STORY_SUPERVISOR):
        return step.tell(supervisors[0].name, text)
    return step.tell(TOP, f"For the Story Supervisor, which has ended: {text}")


def _stuck(step: Step, agent: Agent, fault: Fault) -> Step:
    """A screen costs one agent. If the one in its place meets a screen too, a person must look."""
    line = [each for each in step.run.agents if (each.role, each.task) == (agent.role, agent.task)]
    again = any(each.stuck for each in line[: line.index(agent) + 1][-2:])
    step = step.change(agent.name, stuck=True)
    if not again and agent.parent:
        return _lose(step, agent, fault.detail)
    # The Project Supervisor has no parent to replace it, and a new one would not know what it had begun.
    if not again and not step.run.children(agent):
        step = step.do(fx.End(agent.name), fx.Log(f"{agent.name} starts again: {first_line(fault.detail)}"))
        step = step.change(agent.name, busy=True, sent=(), queued=(*agent.sent, *agent.queued))
        return step.do(fx.StartAgent(agent))
    return step.do(fx.Alarm(fault)).close(Outcome.BLOCKED, fault.detail)


def _lose(step: Step, agent: Agent, detail: str) -> Step:
    if agent.parent is None:
        return step.close(Outcome.FAILED, f"the Project Supervisor cannot go on: {detail}")
    step = step.end(agent).do(fx.Log(f"{agent.name} closed: {first_line(detail)}"))
    # Nobody waits for one that has reported. If its parent needs it again, the refusal says what to do.
    waited_for = agent.recalled or not agent.reported
    return step.tell(agent.parent, notices.lost(agent, detail)) if waited_for else step


def _notice_stops(step: Step) -> Step:
    """Children first: once a parent has been told of its child, something is pending for it."""
    for name in [agent.name for agent in step.run.subtree(step.run[TOP])]:
        agent = step.run[name]
        if not agent.owes_report or step.run.expects_event(agent):
            continue
        if agent.parent is None:
            if step.run.checking is None:
                return step.close(Outcome.FAILED, "the Project Supervisor stopped without a report")
        elif agent.silences >= MAX_SILENCES:
            step = _lose(step, agent, f"it stopped without a report {MAX_SILENCES + 1} times in a row")
        else:
            step = step.change(name, stopped=True, silences=agent.silences + 1)
            step = step.do(fx.Log(f"{name} stopped without a report")).tell(
                agent.parent, notices.stopped(agent)
            )
    return step


def _deliver(step: Step) -> Step:
    for agent in step.run.living():
        if agent.queued and not agent.busy and not agent.sent:
            if agent.recalled:
                step = step.change(agent.name, recalled=False, reported=False, stopped=False)
            step = step.change(agent.name, queued=(), sent=agent.queued).do(
                fx.Deliver(agent.name, agent.queued)
            )
    return step
