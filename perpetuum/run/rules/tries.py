"""An improving Story's tries, under either supervision: who hears a verdict, and what a report ends."""

from dataclasses import replace

from perpetuum.errors import Refused
from perpetuum.formats.text import abridged, fenced
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.roles import Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Report, Request
from perpetuum.run.rules.events import SearchState, Tried
from perpetuum.run.rules.full import FullPolicy
from perpetuum.run.rules.step import Step

GOES_ON = (
    "The try is being measured. Change nothing, and end your turn with no report: its verdict wakes you."
)


def takes_long(step: Step, id: str) -> Step:
    """A client ends a command that runs for minutes, and an agent that polls it costs tokens."""
    trying = step.run.trying
    if not trying or trying.id != id or not trying.request:
        return step
    return step.set(trying=replace(trying, request=None)).do(fx.Answer(trying.request, GOES_ON))


def ended(step: Step, event: Tried, policy: FullPolicy) -> Step:
    """The verdict is the command's output, or else wakes the Executor or the one that has taken its place."""
    run, request = step.run, step.run.trying and step.run.trying.request
    step = step.set(trying=None)
    step = step.do(fx.Answer(request, event.account)) if request else step
    heir = next(iter(run.living(Role.EXECUTOR)), None)
    if run.settled or (request and heir and heir.name == request.agent and heir.busy):
        return step
    notice = f"The try has its verdict:\n{fenced(event.account)}"
    if not heir:
        return policy.orphaned(step, notice)
    return step.change(heir.name, recalled=True, silences=0).tell(heir.name, notice)


def reported(step: Step, request: Request, report: Report, search: SearchState | None) -> Step | None:
    """Return the end of the run, if its Executor reports while the search goes on."""
    if step.run.trying and step.run[request.agent].role is Role.EXECUTOR:
        raise Refused(GOES_ON)
    if not search or report.blocked:
        return None
    if search.objection:
        raise Refused(search.objection)
    if search.has_ended:
        return None
    step = step.change(request.agent, report=report.text, reported=True)
    step = step.do(fx.Answer(request, "Reported. The search goes on in the next run. End your turn now."))
    summary = f"{step.run.story} goes on in the next run: {abridged(report.text, 2000)}"
    return step.close(Outcome.STOPPED, summary)
