"""Lean supervision: the keeper makes the moves that need no judgement.

The tree is the same as under full supervision, but a supervisor's seat stays vacant until there is something
to judge. The keeper's moves pass the same permits as a supervisor's. Below an Orchestrator nothing differs.
The checks run before each turn of the Validator, which is therefore never paid to judge a red commit.
"""

from dataclasses import replace

from perpetuum.errors import Refused
from perpetuum.formats.text import first_line
from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.roles import BUILDERS, SUPERVISORS, WORKERS, Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import moves, notices, permits
from perpetuum.run.rules.commands import Report, Request, Start
from perpetuum.run.rules.events import BacklogSummary
from perpetuum.run.rules.full import FullPolicy
from perpetuum.run.rules.state import TOP, Agent, NextTurn, Run
from perpetuum.run.rules.step import Step

MAX_LOST_SUPERVISORS = 2


class LeanPolicy(FullPolicy):
    def begin(self, step: Step) -> Step:
        return step.set(agents=(Agent(TOP, Role.PROJECT_SUPERVISOR, busy=False, vacant=True),))

    def start(self, step: Step, child: Agent, backlog: BacklogSummary, request: Request) -> Step:
        step = _decided(step, step.run[request.agent])
        if child.role is Role.STORY_SUPERVISOR:
            return _take(step, child, backlog).do(fx.Answer(request, notices.taken(str(child.story))))
        return super().start(step, child, backlog, request)

    def send(self, step: Step, parent: Agent, child: Agent, text: str) -> Step:
        step = _decided(step, parent)
        if child.vacant:
            permits.word_for_builder(step.run)
            return _to_builder(step, notices.written(parent, text))
        return super().send(step, parent, child, text)

    def human_wrote(self, step: Step, text: str) -> Step:
        run = step.run
        text = notices.ABSORB if run.top.vacant else text  # A start prompt holds the human's words by itself.
        at_work = notices.at_work(run.story) if run.story and not run.settled else ""
        return _consult(step, run.top, _joined(text, at_work))

    def reported(self, step: Step, agent: Agent, report: Report) -> Step:
        run, text = step.run, report.text
        if agent.role in WORKERS:
            return super().reported(step, agent, report)
        if agent.role in (Role.PROJECT_SUPERVISOR, Role.EXPLORER):
            step = step if run.story else step.set(summary=text)
            # An Explorer is never asked again, so the rest of its turn would be paid for in vain.
            return step.end(agent) if agent.role is Role.EXPLORER else step
        if agent.role is Role.STORY_SUPERVISOR:
            return step if run.settled or agent.reported else _advise(step, notices.written(agent, text))
        notice = notices.reported(agent, text, blocked=report.blocked)
        if agent.role is Role.VALIDATOR:
            if run.next_turn or run.checking is not None or any(a.owes_report for a in run.living(*BUILDERS)):
                return step  # It has given its verdict, or will be asked again anyway.
            return _consult(step.set(next_turn=NextTurn(Role.VALIDATOR)), _seat(run), notice)
        if report.blocked:
            return _consult(_owe_builder(step, ""), _seat(run), notice)
        if _owed_to_builder(run):
            return step  # It has yet to hear of a rejection.
        return step.set(next_turn=NextTurn(Role.VALIDATOR, notices.to_judge(agent, text)))

    def rejected(self, step: Step, notice: str) -> Step:
        step = _owe_builder(step, f"{notice}\n{notices.MEND}")
        if step.run.rejections == 1:
            return step
        return _consult(step, _seat(step.run), f"{notice}\n{notices.REJECTED_AGAIN}")

    def returned(self, step: Step, notice: str) -> Step:
        return _owe_builder(step, f"{notice}\n{notices.THEN_REPORT}")

    def settled(self, step: Step, notice: str, words: str) -> Step:
        state = "is done" if step.run.settled is Outcome.DONE else "waits"
        return step.set(next_turn=None, summary=f"{step.run.story} {state}: {words}")

    def parked(self, step: Step, request: Request, reason: str) -> Step:
        step = self.settled(_decided(step, step.run[request.agent]), "", reason)
        return step.do(fx.Answer(request, notices.parked(str(step.run.story), "That is all: end your turn.")))

    def stopped(self, step: Step, agent: Agent) -> Step:
        if agent.role in WORKERS:
            return super().stopped(step, agent)
        return step.change(agent.name, recalled=True).tell(agent.name, notices.reminder(agent))

    def lost(self, step: Step, agent: Agent, detail: str) -> Step:
        if agent.role in WORKERS:
            return super().lost(step, agent, detail)
        step = step.do(fx.Log(f"{agent.name} closed: {first_line(detail)}"))
        if agent.role in SUPERVISORS:
            return _reseat(step, agent, detail)
        step = step.end(agent)
        if agent.role is Role.EXPLORER or not agent.awaited:
            return step
        if agent.role in BUILDERS:
            step = _owe_builder(step, agent.brief)
        else:
            step = step.set(next_turn=step.run.next_turn or NextTurn(Role.VALIDATOR, agent.brief))
        return _consult(step, _seat(step.run), notices.lost(agent, detail))

    def orphaned(self, step: Step, notice: str) -> Step:
        return _advise(step, notice)

    def surveyed(self, step: Step, backlog: BacklogSummary) -> Step:
        step = step.set(surveying=False)
        run = step.run
        if run.expects_event(run.top) or (run.story and not run.settled):
            return step  # Overtaken: `proceed` will ask again.
        if run.settled:
            explored = run.children(_seat(run), Role.EXPLORER)
            if explored or backlog.runnable or not backlog.changed:
                return step.close(run.settled, run.summary)
            command = Start(Role.EXPLORER, notices.to_explore(run.summary))
            return moves.start(step, permits.start(run, _seat(run), command, backlog), backlog)
        unasked = all(agent.vacant for agent in run.agents)
        if unasked and backlog.unabsorbed:
            return _consult(step, run.top, notices.ABSORB)
        if backlog.runnable:
            command = Start(Role.STORY_SUPERVISOR, "", backlog.runnable[0])
            return _take(step, permits.start(run, run.top, command, backlog), backlog)
        if unasked and backlog.changed:
            return _consult(step, run.top, notices.NOTHING_RUNS)
        if not unasked and not run.children(run.top):
            step = step.do(fx.Explored())  # The Project Supervisor has found that none is needed.
        return step.close(Outcome.IDLE, run.summary or notices.NOTHING_NEW)

    def proceed(self, step: Step) -> Step:
        run = step.run
        if run.story and not run.settled:
            # Nothing is judged before its jobs have ended, but the Executor hears what it is owed.
            awaits = run.jobs and not _owed_to_builder(run)
            return step if run.preparing or awaits or run.expects_event(_seat(run)) else _take_next_turn(step)
        if run.surveying or run.expects_event(run.top):
            return step
        return step.set(surveying=True).do(fx.Survey())


def _seat(run: Run) -> Agent:
    return run.living(Role.STORY_SUPERVISOR)[0]


def _take(step: Step, seat: Agent, backlog: BacklogSummary) -> Step:
    words = notices.written(step.run.top, seat.brief) if seat.brief else ""
    seat = replace(seat, brief="", busy=False, vacant=True)
    return moves.start(step, seat, backlog).set(next_turn=NextTurn(Role.EXECUTOR, words))


def _consult(step: Step, seat: Agent, matter: str) -> Step:
    if not seat.vacant:
        return step.change(seat.name, brief=matter, recalled=True).tell(seat.name, matter)
    step = step.change(seat.name, brief=matter, vacant=False, busy=True)
    return step.do(fx.StartAgent(step.run[seat.name]))


def _decided(step: Step, agent: Agent) -> Step:
    """A supervisor that makes a move of its own has answered, and the keeper drops the one it had in mind."""
    if agent.role not in SUPERVISORS:
        return step
    step = step.change(agent.name, reported=True)
    return step.set(next_turn=None) if agent.role is Role.STORY_SUPERVISOR else step


def _advise(step: Step, words: str) -> Step:
    if next_turn := step.run.next_turn:
        return step.set(next_turn=replace(next_turn, text=_joined(next_turn.text, words)))
    return _to_builder(step, words)


def _to_builder(step: Step, text: str) -> Step:
    """At once if it can be, since no work is accepted while its builder has something to hear."""
    if (builders := step.run.living(*BUILDERS)) and not step.run.before_verdict:
        return moves.send(step, builders[0], text)
    return _owe_builder(step, text)


def _owe_builder(step: Step, text: str) -> Step:
    return step.set(next_turn=NextTurn(Role.EXECUTOR, _joined(_owed_to_builder(step.run), text)))


def _owed_to_builder(run: Run) -> str:
    """Return the words that the builder is to hear at the keeper's next move."""
    return run.next_turn.text if run.next_turn and run.next_turn.role is Role.EXECUTOR else ""


def _take_next_turn(step: Step) -> Step:
    run = step.run
    next_turn, step = run.next_turn or NextTurn(Role.EXECUTOR), step.set(next_turn=None)
    if next_turn.role is Role.VALIDATOR and not next_turn.checked:
        step = step.set(checking="", before_verdict=True, phase=Phase.CHECKING)
        return step.set(next_turn=replace(next_turn, checked=True)).do(fx.RunChecks(lands=False))
    try:
        if living := run.living(*(BUILDERS if next_turn.role is Role.EXECUTOR else [next_turn.role])):
            return moves.send(step, living[0], next_turn.text or notices.GO_ON)
        child = permits.start(run, _seat(run), Start(next_turn.role, next_turn.text), BacklogSummary())
    except Refused as refusal:
        return step.close(Outcome.FAILED, f"{run.story} cannot go on: {str(refusal).partition('. ')[0]}.")
    return moves.start(step, child, BacklogSummary())


def _reseat(step: Step, agent: Agent, detail: str) -> Step:
    """Its children go on under a new seat, which takes over what it had left undecided."""
    lost = sum(each.role is agent.role for each in step.run.agents)
    heir = Agent(f"{agent.role}-{lost + 1}", agent.role, agent.parent, agent.story, busy=False, vacant=True)
    agents = (replace(a, parent=heir.name) if a.parent == agent.name else a for a in step.run.agents)
    step = step.set(agents=(*agents, heir)).end(agent)
    if not agent.awaited or (agent.story and step.run.settled):
        return step
    if lost >= MAX_LOST_SUPERVISORS:
        return step.close(Outcome.FAILED, f"the {agent.role.label} cannot go on: {detail}")
    return _consult(step, heir, agent.brief)


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
