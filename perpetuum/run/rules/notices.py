"""The words of the messages that wake an agent."""

from perpetuum.formats.text import abridged, fenced
from perpetuum.roles import Role
from perpetuum.run.rules.events import Checked
from perpetuum.run.rules.state import Agent

EXPLORE = (
    "The Executor and Validator are closed. Now start an Explorer with `perpetuum agent start explorer`; "
    "once it has reported, finish with `perpetuum agent report`."
)
PASS_ON = (
    "Pass this on with `perpetuum agent send executor TEXT`. "
    "When it has reported, ask again with `perpetuum agent send validator TEXT`."
)
# Why a Story waits.
BASE_IS_RED = "the checks fail without it too, so the human is asked."
OBSTRUCTED = "the human is asked to clear this away."
NEEDS_APPROVAL = "it loses old tests or changes protected files, so the human is asked."
# In a lean run.
ABSORB = "The human has written. Absorb it as your playbook says."
NOTHING_RUNS = "No Story can run. Decide whether an Explorer should look for more."
NOTHING_NEW = "No Story can run, and nothing has changed since the last exploration."
# The Validator may not have started yet, and is given the last report alone.
THEN_REPORT = "Verify and commit what you change, and report again, on the whole Story."
MEND = f"Fix the cause and not only the example. {THEN_REPORT}"
REJECTED_AGAIN = "That is more than one rejection. Decide how the work should go on."
GO_ON = "Go on with the Story, and finish as your start prompt says."


def to_delegate(name: str, line: str) -> str:
    """With `delegate: cc-use`, the parent starts the child itself. As ever, the name comes last."""
    return (
        f"{name} is not running yet. With your cc-use skill, start a session named exactly {name}, and send "
        f"it this one line:\n\n{line}\n\nUse the shortest waits, and do not monitor it: end your turn, and "
        f"its report will wake you. From then on, use `perpetuum agent send|screen|stop`.\n{name}"
    )


def from_parent(parent: Agent, text: str) -> str:
    return f"Your parent, {parent.name}, writes:\n{fenced(text)}"


def written(agent: Agent, text: str) -> str:
    return f"{agent.name} writes:\n{fenced(text)}"


def reported(child: Agent, text: str, *, blocked: bool = False) -> str:
    no_verdict = "\nThis is no verdict: only `story accept` or `story reject` is."
    notice = f"{_who(child)} reports{' that it is blocked' * blocked}:\n{fenced(text)}"
    return notice + (no_verdict if child.role is Role.VALIDATOR else "")


def to_judge(builder: Agent, report: str) -> str:
    return f"Judge the work as it now stands. What {builder.name} claims, word for word:\n{fenced(report)}"


def to_explore(summary: str) -> str:
    return f"No Story can run. How this run's Story ended:\n{fenced(abridged(summary, 2000))}"


def at_work(story: str) -> str:
    return f"Agents are at work on {story}."


def taken(story: str) -> str:
    return f"The keeper sees {story} through from here. End your turn."


def reminder(agent: Agent) -> str:
    how = (
        "give your verdict with `perpetuum story accept` or `story reject`"
        if agent.role is Role.VALIDATOR
        else "run `perpetuum agent report TEXT`"
    )
    return (
        f"Your turn ended without a report, and nobody reads this terminal. Finish your job, then {how}. "
        "If you cannot, say why with `perpetuum agent report --blocked TEXT`."
    )


def stopped(child: Agent) -> str:
    words = f" Its last words:\n{fenced(child.last_words[-1500:])}\n" if child.last_words else " "
    return (
        f"{_who(child)} has stopped: its turn ended without a report.{words}"
        f"Tell it what to do with `perpetuum agent send {child.name} TEXT`, or stop and replace it."
    )


def lost(child: Agent, detail: str) -> str:
    return (
        f"{_who(child)} has been closed: {detail}\nIts work on disk is kept. You may replace it with "
        f"`perpetuum agent start {child.role}`; `perpetuum agent screen {child.name}` shows its last screen."
    )


def red(result: Checked) -> str:
    """Why an accepted Story is not done: each fault on the first line, and then the output."""
    outputs = [f"{check.command}\n{check.tail()}" for check in result.checks if not check.passed]
    faults = "\n".join(filter(None, ["; ".join(result.faults), result.remarks]))
    return "\n\n".join([faults, *(f"$ {output}" for output in outputs)])


def rejected(story: str, round: int, max_rounds: int, reason: str) -> str:
    return f"{story} was rejected, round {round} of {max_rounds}:\n{fenced(reason)}"


def collided(story: str, reason: str) -> str:
    return f"{story} was rejected, at no cost of a round, since other Stories landed first:\n{fenced(reason)}"


def loses(story: str, reason: str) -> str:
    return f"{story} was rejected for now, at no cost of a round:\n{fenced(reason)}"


def waits(story: str, why: str, detail: str) -> str:
    return f"{story} now waits: {why}\n{fenced(detail)}"


def out_of_rounds(rounds: int) -> str:
    return f"after {rounds} rejections the human is asked."


def done(story: str, evidence: str) -> str:
    return f"{story} is done. The Validator's evidence:\n{fenced(evidence)}"


def job_ended(account: str, others: list[str]) -> str:
    advice = f"Still open: {', '.join(others)}. To wait for those, end your turn." if others else GO_ON
    return f"A job has ended. `perpetuum job logs JOB` has more of its output.\n{fenced(account)}\n{advice}"


def parked(story: str, advice: str = EXPLORE) -> str:
    return f"{story} now waits. {advice}"


def _who(agent: Agent) -> str:
    return f"{agent.name} (task {agent.task})" if agent.task else agent.name
