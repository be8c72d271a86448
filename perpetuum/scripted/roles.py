"""What the scripted model does in each role, following its playbook. A test can replace any of it."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from perpetuum.roles import Role
from perpetuum.scripted.model import Reply, Say, Shell, Turn

PROJECT, STORY = '"$PERPETUUM_PROJECT"', '"$PERPETUUM_STORY"'
_NAME = re.compile(rf"\b({'|'.join(Role)})(-\d+)?\b")


@dataclass(frozen=True)
class AgentTurn:
    """A model request, and the agent that made it."""

    turn: Turn
    name: str
    role: Role

    @classmethod
    def of(cls, turn: Turn) -> "AgentTurn":
        named = _NAME.search(turn.first_prompt.lower())
        if not named:
            raise ValueError(f"no role is named in the prompt {turn.first_prompt[:200]!r}")
        return cls(turn, named[0], Role(named[1]))

    @property
    def opening(self) -> bool:
        return len(self.turn.prompts) == 1

    @property
    def lean(self) -> bool:
        """Whether the keeper makes the routine moves. Only a supervisor's prompt is sure to tell."""
        return (
            re.search(r"The keeper (runs this project's|sees this Story)", self.turn.first_prompt) is not None
        )

    def hears(self, pattern: str) -> bool:
        """Whether the message that woke it matches."""
        return not self.opening and re.search(pattern, self.turn.prompt) is not None


# A behavior gives the steps of the turn in hand: shell commands, or replies. Then the turn ends.
Behavior = Callable[[AgentTurn], Sequence[str | Reply]]


class RoleScript:
    """A model script, as in `RoleScript(executor=lambda agent: ["touch a", report("Made a.")])`."""

    def __init__(self, **behaviors: Behavior) -> None:
        usual = (project_supervisor, story_supervisor, executor, validator, explorer)
        self.behaviors: dict[str, Behavior] = {behavior.__name__: behavior for behavior in usual} | behaviors

    def __call__(self, turn: Turn) -> Reply:
        agent = AgentTurn.of(turn)
        steps = self.behaviors[agent.role.replace("-", "_")](agent)[len(turn.results) :]
        step = steps[0] if steps else Say("My turn ends here.")
        return Shell(step) if isinstance(step, str) else step


def report(text: str) -> str:
    return f"perpetuum agent report {shlex.quote(text)}"


def start(role: str, brief: str, options: str = "") -> str:
    return f"perpetuum agent start {role} --brief {shlex.quote(brief)} {options}".rstrip()


def send(name: str, text: str) -> str:
    return f"perpetuum agent send {name} {shlex.quote(text)}"


def accept(evidence: str) -> str:
    return f"perpetuum story accept {PROJECT} {STORY} --evidence {shlex.quote(evidence)}"


def reject(reason: str) -> str:
    return f"perpetuum story reject {PROJECT} {STORY} --reason {shlex.quote(reason)}"


def project_supervisor(agent: AgentTurn) -> list[str]:
    inputs = re.findall(r"(?m)^([IQE]-[\w-]+) \(", agent.turn.prompt)
    steps = [f"perpetuum absorb {PROJECT} {id} Noted." for id in inputs]
    if agent.lean:
        explores = agent.opening and not re.search(r"(?m)^S-\S+ (in_progress|ready) P\d", agent.turn.prompt)
        return [*steps, start("explorer", "Find what the goal lacks.") if explores else report("Absorbed.")]
    if agent.hears(r"story-supervisor-\d+ reports|For the Story Supervisor"):
        return [*steps, report("The Story Supervisor has settled its Story.")]
    if agent.hears(r"story-supervisor-\d+ has been closed"):
        return [*steps, start("story-supervisor", "Take it up again.") + " || " + report("It keeps failing.")]
    if agent.opening:
        ids = re.findall(r"(?m)^(S-\S+) (?:in_progress|ready) P\d", agent.turn.prompt)
        return [*steps, _hand_over(ids[0]) if ids else start("explorer", "Find what the goal lacks.")]
    if not agent.hears(r"explorer-\d+ (reports|has)"):
        return steps
    steps.append(f"perpetuum story list {PROJECT} --open --json")
    if len(agent.turn.results) < len(steps):
        return steps
    ready = [story for story in json.loads(agent.turn.results[len(steps) - 1]) if story["status"] == "ready"]
    return [*steps, _hand_over(ready[0]["id"]) if ready else report("There is nothing to do.")]


def story_supervisor(agent: AgentTurn) -> list[str]:
    if agent.lean:
        return [report("Go on.")]
    if agent.opening or agent.hears(r"executor-\d+ has been closed"):
        return [start("executor", "Build what the Story asks for.")]
    if agent.hears(r"explorer-\d+ (reports|has)"):
        return [report("The Story is settled, and the Explorer has had its turn.")]
    if agent.hears("is done|now waits"):
        return [start("explorer", "Add what should follow this Story.") + " || " + report("It is settled.")]
    if agent.hears("was rejected"):
        reason = agent.turn.prompt.split("```")[1].strip()
        return [f"{send('executor', reason)} || {start('executor', reason)}"]
    if agent.hears(r"(executor|orchestrator)-\d+ reports|validator-\d+ has been closed"):
        first = start("validator", "Try each acceptance criterion yourself.")
        again = any("was rejected" in prompt for prompt in agent.turn.prompts) and not agent.hears(
            "been closed"
        )
        return [f"{send('validator', 'It is fixed. Judge it again.')} || {first}" if again else first]
    stopped = re.findall(r"(\S+) has stopped", agent.turn.prompt)
    return [send(name, "Finish, and report.") for name in stopped]


def executor(agent: AgentTurn) -> list[str]:
    work = f"echo {STORY} >> done.txt && git add done.txt && git commit -qm {STORY}"
    if agent.opening and "--section acceptance" in agent.turn.prompt:
        state = f"perpetuum story update {PROJECT} {STORY} --section acceptance --body '- As the title says.'"
        work = f"{state}; {work}"
    return [work, report("Wrote done.txt, and committed it.")]


def validator(agent: AgentTurn) -> list[str]:
    return [accept("The Story's result is there.")]


def explorer(agent: AgentTurn) -> list[str]:
    return [report("Nothing is worth adding.")]


def _hand_over(story: str) -> str:
    return start("story-supervisor", "This Story serves the goal best.", f"--story {story}")
