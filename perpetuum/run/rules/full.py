"""Full supervision: every parent is an agent, hears all that its children do, and makes every move."""

from perpetuum.formats.text import first_line
from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.roles import Role
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules import moves, notices
from perpetuum.run.rules.commands import Report, Request
from perpetuum.run.rules.events import BacklogSummary
from perpetuum.run.rules.state import TOP, Agent
from perpetuum.run.rules.step import Step


class FullPolicy:
    """Who hears of what happens in a run. What may happen at all is for `permits` and `decision`."""

    def begin(self, step: Step) -> Step:
        top = Agent(TOP, Role.PROJECT_SUPERVISOR)
        return step.set(agents=(top,)).do(fx.StartAgent(top))

    def start(self, step: Step, child: Agent, backlog: BacklogSummary, request: Request) -> Step:
        return moves.start(step, child, backlog, request)

    def send(self, step: Step, parent: Agent, child: Agent, text: str) -> Step:
        return moves.send(step, child, text, parent)

    def human_wrote(self, step: Step, text: str) -> Step:
        return step.tell(TOP, text)

    def reported(self, step: Step, agent: Agent, report: Report) -> Step:
        """`agent` is as it was before this report."""
        run, text = step.run, report.text
        if agent.parent:
            step = step.set(phase=Phase.FINISHING) if agent.role is Role.STORY_SUPERVISOR else step
            return step.tell(agent.parent, notices.reported(agent, text, blocked=report.blocked))
        if run.story and not run.settled:
            return step.close(Outcome.FAILED, f"the Project Supervisor left {run.story} unsettled: {text}")
        return step.close(run.settled or Outcome.IDLE, text)

    def rejected(self, step: Step, notice: str) -> Step:
        return _tell_supervisor(step, f"{notice}\n{notices.PASS_ON}")

    def returned(self, step: Step, notice: str) -> Step:
        """The work goes back at no cost of a round. The notice says what to do."""
        return self.rejected(step, notice)

    def settled(self, step: Step, notice: str, words: str) -> Step:
        """`words` are the evidence, or why the Story waits."""
        return _tell_supervisor(step, f"{notice}\n{notices.EXPLORE}")

    def parked(self, step: Step, request: Request, reason: str) -> Step:
        return step.do(fx.Answer(request, notices.parked(str(step.run.story))))

    def stopped(self, step: Step, agent: Agent) -> Step:
        if agent.parent:
            return step.tell(agent.parent, notices.stopped(agent))
        return step.close(Outcome.FAILED, "the Project Supervisor stopped without a report")

    def lost(self, step: Step, agent: Agent, detail: str) -> Step:
        if agent.parent is None:
            return step.close(Outcome.FAILED, f"the Project Supervisor cannot go on: {detail}")
        step = step.end(agent).do(fx.Log(f"{agent.name} closed: {first_line(detail)}"))
        # Nobody waits for one that has reported. If its parent needs it again, the refusal says what to do.
        return step.tell(agent.parent, notices.lost(agent, detail)) if agent.awaited else step

    def orphaned(self, step: Step, notice: str) -> Step:
        """A job has ended, and so has the agent that started it."""
        return _tell_supervisor(step, f"{notice}\nThe agent that started it has ended.")

    def surveyed(self, step: Step, backlog: BacklogSummary) -> Step:
        return step

    def proceed(self, step: Step) -> Step:
        """The keeper's own move, after any event."""
        return step


def _tell_supervisor(step: Step, text: str) -> Step:
    """If the Story Supervisor was lost while the checks ran, its parent hears in its place."""
    if supervisors := step.run.living(Role.STORY_SUPERVISOR):
        return step.tell(supervisors[0].name, text)
    return step.tell(TOP, f"For the Story Supervisor, which has ended: {text}")
