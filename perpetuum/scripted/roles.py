"""Scripted parts for the roles, each following its playbook. Any part can be replaced."""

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


# A part gives the steps of the turn in hand: shell commands, or replies. Then the turn ends.
Part = Callable[[AgentTurn], Sequence[str | Reply]]


class RoleScript:
    """A script for ScriptedModel, as in `RoleScript(executor=lambda cue: ["touch a", report("Made a.")])`."""

    def __init__(self, **parts: Part) -> None:
        usual = (project_supervisor, story_supervisor, executor, validator, explorer)
        self.parts: dict[str, Part] = {part.__name__: part for part in usual} | parts

    def __call__(self, turn: Turn) -> Reply:
        cue = AgentTurn.of(turn)
        steps = self.parts[cue.role.replace("-", "_")](cue)[len(turn.results) :]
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


def project_supervisor(cue: AgentTurn) -> list[str]:
    inputs = re.findall(r"(?m)^([IQE]-[\w-]+) \(", cue.turn.prompt)
    steps = [f"perpetuum absorb {PROJECT} {id} Noted." for id in inputs]
    if cue.lean:
        explores = cue.opening and not re.search(r"(?m)^S-\S+ (in_progress|ready) P\d", cue.turn.prompt)
        return [*steps, start("explorer", "Find what the goal lacks.") if explores else report("Absorbed.")]
    if cue.hears(r"story-supervisor-\d+ reports|For the Story Supervisor"):
        return [*steps, report("The Story Supervisor has settled its Story.")]
    if cue.hears(r"story-supervisor-\d+ has been closed"):
        return [*steps, start("story-supervisor", "Take it up again.") + " || " + report("It keeps failing.")]
    if cue.opening:
        ids = re.findall(r"(?m)^(S-\S+) (?:in_progress|ready) P\d", cue.turn.prompt)
        return [*steps, _hand_over(ids[0]) if ids else start("explorer", "Find what the goal lacks.")]
    if not cue.hears(r"explorer-\d+ (reports|has)"):
        return steps
    steps.append(f"perpetuum story list {PROJECT} --open --json")
    if len(cue.turn.results) < len(steps):
        return steps
    ready = [story for story in json.loads(cue.turn.results[len(steps) - 1]) if story["status"] == "ready"]
    return [*steps, _hand_over(ready[0]["id"]) if ready else report("There is nothing to do.")]


def story_supervisor(cue: AgentTurn) -> list[str]:
    if cue.lean:
        write = f"perpetuum story update {PROJECT} {STORY} --section acceptance --body '- As the title says.'"
        return [write] * ("The Story has no acceptance criteria" in cue.turn.prompt) + [report("Go on.")]
    if cue.opening or cue.hears(r"executor-\d+ has been closed"):
        return [start("executor", "Build what the Story asks for.")]
    if cue.hears(r"explorer-\d+ (reports|has)"):
        return [report("The Story is settled, and the Explorer has had its turn.")]
    if cue.hears("is done|now waits"):
        return [start("explorer", "Add what should follow this Story.")]
    if cue.hears("was rejected"):
        reason = cue.turn.prompt.split("```")[1].strip()
        return [f"{send('executor', reason)} || {start('executor', reason)}"]
    if cue.hears(r"(executor|orchestrator)-\d+ reports|validator-\d+ has been closed"):
        first = start("validator", "Try each acceptance criterion yourself.")
        again = any("was rejected" in prompt for prompt in cue.turn.prompts) and not cue.hears("been closed")
        return [f"{send('validator', 'It is fixed. Judge it again.')} || {first}" if again else first]
    stopped = re.findall(r"(\S+) has stopped", cue.turn.prompt)
    return [send(name, "Finish, and report.") for name in stopped]


def executor(cue: AgentTurn) -> list[str]:
    work = f"echo {STORY} >> done.txt && git add done.txt && git commit -qm {STORY}"
    return [work, report("Wrote done.txt, and committed it.")]


def validator(cue: AgentTurn) -> list[str]:
    return [accept("The Story's result is there.")]


def explorer(cue: AgentTurn) -> list[str]:
    return [report("Nothing is worth adding.")]


def _hand_over(story: str) -> str:
    return start("story-supervisor", "This Story serves the goal best.", f"--story {story}")
