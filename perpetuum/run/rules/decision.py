"""The rules of a run, as one pure function: `decide(run, event)`."""

from typing import assert_never

from perpetuum.agents.signals import Busy, Cause, Delivered, Fault, Idle, Signal
from perpetuum.errors import Failed, Refused
from perpetuum.formats.text import first_line
from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.roles import BUILDERS, SUPERVISORS, WORKERS, Role
from perpetuum.run.rules import approved, jobs, notices, permits, tries
from perpetuum.run.rules import commands as cmd
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import events as ev
from perpetuum.run.rules.full import FullPolicy
from perpetuum.run.rules.lean import LeanPolicy
from perpetuum.run.rules.state import Agent, Run, Trying
from perpetuum.run.rules.step import Step
from perpetuum.work.checks.result import Check

MAX_SILENCES = 3
_CLOSING_CAUSES = {
    Cause.MISSING: Outcome.BLOCKED,
    Cause.DIALOG: Outcome.BLOCKED,
    Cause.LOGIN: Outcome.BLOCKED,
    Cause.ACCOUNT: Outcome.BLOCKED,
    Cause.MODEL: Outcome.BLOCKED,
    Cause.LIMIT: Outcome.LIMITED,
}


def decide(run: Run, event: ev.Event) -> Step:
    """What follows from the event. A command that the rules forbid raises Refused."""
    if run.approved or isinstance(event, ev.Approved):
        return approved.react(Step(run), event)
    step = _react(Step(run), event)
    for follow in (_notice_stops, _policy(step).proceed, _deliver):
        step = step if step.run.outcome else follow(step)
    return step


def _policy(step: Step) -> FullPolicy:
    return LeanPolicy() if step.run.lean else FullPolicy()


def _react(step: Step, event: ev.Event) -> Step:
    match event:
        case ev.Began() | ev.Approved():
            return _policy(step).begin(step)
        case ev.Asked():
            return _obey(step, permits.caller(step.run, event.request.agent), event)
        case ev.Surveyed(backlog):
            return _policy(step).surveyed(step, backlog)
        case ev.LaunchFailed():
            return _not_started(step, step.run[event.agent], event)
        case ev.Prepared():
            waiting = (agent for agent in step.run.living(Role.STORY_SUPERVISOR) if not agent.vacant)
            return step.set(preparing=False).do(*map(fx.StartAgent, waiting))
        case ev.Checked():
            return _judge(step, event)
        case ev.Obstructed(problem):
            step = step.do(fx.Escalate(problem)).set(checking=None, before_verdict=False)
            return _make_wait(step, notices.OBSTRUCTED, problem)
        case ev.HumanWrote(text):
            return _policy(step).human_wrote(step, text)
        case ev.TryBegan(request):
            return step.set(trying=Trying(request.id, request))
        case ev.TryTakesLong(id):
            return tries.takes_long(step, id)
        case ev.Tried():
            return tries.ended(step, event, _policy(step))
        case ev.JobStarted(job, name):
            return step.set(jobs={**step.run.jobs, job: name})
        case ev.JobEnded():
            return jobs.job_ended(step, event, _policy(step))
        case ev.Outlasted():
            return jobs.outlasted(step)
        case ev.Halted(outcome, reason):
            return step.close(outcome, reason)
        case _:
            agent = step.run.find(event.agent)
            return _hear(step, agent, event) if agent and agent.alive and not agent.vacant else step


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
            return _policy(step).lost(step, agent, detail)
    assert_never(signal)


def _obey(step: Step, agent: Agent, asked: ev.Asked) -> Step:
    run, request, policy = step.run, asked.request, _policy(step)
    match command := request.command:
        case cmd.Start():
            child = permits.start(run, agent, command, asked.backlog)
            permits.by_agent(run, agent, child)
            return policy.start(step.change(agent.name, silences=0), child, asked.backlog, request)
        case cmd.Send(name, text):
            child = permits.child(run, agent, name)
            step = policy.send(step.change(agent.name, silences=0), agent, child, text)
            wakes = "" if run.lean and agent.role in SUPERVISORS else ": its report will wake you"
            return step.do(fx.Answer(request, f"Queued for {child.name}. End your turn{wakes}."))
        case cmd.Screen(name):
            return step.do(fx.ShowScreen(request, permits.child(run, agent, name).name))
        case cmd.Stop(name):
            child = permits.child(run, agent, name)
            permits.stop(run, child)
            return step.end(child).do(fx.Answer(request, f"{child.name} has ended."))
        case cmd.Report():
            permits.report(run, agent)
            if handed_over := tries.reported(step, request, command, asked.search):
                return handed_over
            return _report(step, agent, command).do(fx.Answer(request, "Reported. End your turn now."))
        case cmd.Accept(story, evidence, users_files):
            permits.acceptance(run, agent, story)
            step = _answered(step, agent, evidence).set(checking=evidence, phase=Phase.CHECKING)
            said = "Accepted; the keeper goes on from here. End your turn now."
            return step.do(fx.RunChecks(users_files), fx.Answer(request, said))
        case cmd.Reject(story, reason):
            permits.verdict(run, agent, story)
            step = _reject(_answered(step, agent, reason), reason, ())
            return step.do(fx.Answer(request, "Rejected; the keeper passes it on. End your turn now."))
        case cmd.Wait(story):
            permits.wait(run, agent, story, command.waiting_on)
            step = _settle(step.do(fx.Park(command)), Outcome.WAITING)
            return policy.parked(step, request, command.reason)
        case cmd.TryIdea(idea):
            permits.start_try(run, agent)
            return step.do(fx.RunTry(request, agent, idea)).change(agent.name, silences=0)
        case cmd.StartJob():
            permits.start_job(run, agent)
            return step.do(fx.LaunchJob(request, agent, command))
        case cmd.CancelJob(job):
            permits.cancel_job(run, agent, job)
            return step.do(fx.EndJob(request, job))
    assert_never(command)


def _not_started(step: Step, agent: Agent, failure: ev.LaunchFailed) -> Step:
    """A Story that was claimed for it stays claimed, so that the run cannot end as if it had had no work."""
    if failure.request is None and step.run.lean:
        return _policy(step).lost(step, agent, failure.problem)
    if failure.request is None:
        return step.close(Outcome.FAILED, failure.problem)
    if failure.refused:  # A slip in a command uses up no replacement.
        step = step.set(agents=tuple(each for each in step.run.agents if each is not agent))
    else:
        step = step.end(agent).do(fx.Log(f"{agent.name} did not start: {first_line(failure.problem)}"))
    status = (Refused if failure.refused else Failed).exit_code
    return step.do(fx.Answer(failure.request, failure.problem, status))


def _report(step: Step, agent: Agent, report: cmd.Report) -> Step:
    step = _answered(step, agent, report.text)
    if agent.parent or step.run.lean:
        step = step.do(fx.Log(f"{agent.name} reports: {first_line(report.text)}"))
    if agent.task and agent.role is not Role.REVIEWER:
        step = step.do(fx.KeepReport(agent.task, report.text))
    if agent.role is Role.EXPLORER and not report.blocked:
        step = step.do(fx.Explored())
    return _policy(step).reported(step, agent, report)


def _answered(step: Step, agent: Agent, text: str) -> Step:
    return step.change(agent.name, report=text, reported=True, silences=0, exchanges=agent.exchanges + 1)


def _judge(step: Step, result: ev.Checked) -> Step:
    run, policy = step.run, _policy(step)
    if run.checking is None or run.story is None:
        return step
    step, round = step.set(checking=None, before_verdict=False), run.rejections + 1
    if result.faults and result.collided_with:
        reason = notices.red(result)
        step = step.do(fx.RecordRejection(round, reason, result.checks, result.collided_with))
        return policy.returned(step.set(phase=Phase.PLANNING), notices.collided(run.story, reason))
    if result.first_losses:
        step = step.do(fx.RecordRejection(round, result.problem, result.checks, first_losses=True))
        return policy.returned(step.set(phase=Phase.PLANNING), notices.loses(run.story, result.problem))
    if result.faults:
        return _reject(step, notices.red(result), result.checks, base_is_red=result.base_is_red)
    if run.before_verdict:
        return step
    account = next((agent.report for agent in reversed(run.agents) if agent.role in BUILDERS), "")
    if result.needs_approval:
        step = _settle(step.do(fx.AskApproval(round, run.checking, account)), Outcome.WAITING)
        return policy.settled(
            step, f"{run.story} now waits: {notices.NEEDS_APPROVAL}", notices.NEEDS_APPROVAL
        )
    step = _settle(step.do(fx.Complete(round, run.checking, result.checks, account)), Outcome.DONE)
    return policy.settled(step, notices.done(run.story, run.checking), run.checking)


def _reject(step: Step, reason: str, checks: tuple[Check, ...], *, base_is_red: bool = False) -> Step:
    story, round, most = str(step.run.story), step.run.rejections + 1, step.run.max_rounds
    step = step.set(rejections=round, phase=Phase.PLANNING).do(fx.RecordRejection(round, reason, checks))
    if base_is_red:
        return _make_wait(step.do(fx.AskAboutBase(reason)), notices.BASE_IS_RED, reason)
    if round < most:
        return _policy(step).rejected(step, notices.rejected(story, round, most, reason))
    return _make_wait(step.do(fx.AskHuman(round, reason)), notices.out_of_rounds(round), reason)


def _make_wait(step: Step, why: str, detail: str) -> Step:
    notice = notices.waits(str(step.run.story), why, detail)
    return _policy(step).settled(_settle(step, Outcome.WAITING), notice, detail)


def _settle(step: Step, outcome: Outcome) -> Step:
    finished = step.run.living(*BUILDERS, Role.VALIDATOR)
    return step.set(settled=outcome, trying=None, phase=Phase.EXPLORING).end(*finished)


def _stuck(step: Step, agent: Agent, fault: Fault) -> Step:
    """A screen costs one agent. If the one in its place meets a screen too, a person must look."""
    line = [each for each in step.run.agents if (each.role, each.task) == (agent.role, agent.task)]
    again = any(each.stuck for each in line[: line.index(agent) + 1][-2:])
    step = step.change(agent.name, stuck=True)
    if not again and (agent.parent or step.run.lean):
        return _policy(step).lost(step, agent, fault.detail)
    # The Project Supervisor has no parent to replace it, and a new one would not know what it had begun.
    if not again and not step.run.children(agent):
        step = step.do(fx.End(agent.name), fx.Log(f"{agent.name} starts again: {first_line(fault.detail)}"))
        step = step.change(agent.name, busy=True, sent=(), queued=(*agent.sent, *agent.queued))
        return step.do(fx.StartAgent(agent))
    return step.do(fx.Alarm(fault)).close(Outcome.BLOCKED, fault.detail)


def _notice_stops(step: Step) -> Step:
    """Children first: once a parent has been told of its child, something is pending for it."""
    for name in [agent.name for agent in step.run.subtree(step.run.top)]:
        run, agent = step.run, step.run[name]
        checks_run = agent.parent is None and run.checking is not None
        if run.outcome or not agent.owes_report or run.expects_event(agent) or checks_run:
            continue
        if run.awaits_jobs and agent.role not in WORKERS:
            continue  # To end its turn is how it waits for them.
        if agent.silences >= MAX_SILENCES:
            detail = f"it stopped without a report {MAX_SILENCES + 1} times in a row"
            step = _policy(step).lost(step, agent, detail)
        else:
            step = step.change(name, stopped=True, silences=agent.silences + 1)
            step = _policy(step).stopped(step.do(fx.Log(f"{name} stopped without a report")), agent)
    return step


def _deliver(step: Step) -> Step:
    for agent in step.run.living():
        if agent.queued and not agent.busy and not agent.sent:
            if agent.recalled:
                step = step.change(agent.name, recalled=False, reported=False, stopped=False)
            step = step.change(agent.name, queued=(), sent=agent.queued)
            step = step.do(fx.Deliver(agent.name, agent.queued))
    return step
