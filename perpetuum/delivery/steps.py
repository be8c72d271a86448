"""The Orchestrator's own work before the next command, and the page of the skill that explains it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from perpetuum.delivery.approvals import Approval, Stage, has_intent, has_spec
from perpetuum.delivery.plan.parts import Plan, PlanCheckpoint
from perpetuum.delivery.state import DeliveryState
from perpetuum.files import read_text
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.i18n import NC_, translate
from perpetuum.templates import SKILLS

SKILL = SKILLS / "arianna"
STAGE_GUIDES = {
    Stage.INTENT: SKILL / "references" / "interview.md",
    Stage.SPEC: SKILL / "references" / "spec.md",
    Stage.PLAN: SKILL / "references" / "plan.md",
}
PLAYBOOK = SKILL / "playbooks" / "orchestrator.md"


@dataclass(frozen=True)
class OwnStep:
    """Work that no command does. Nothing is refused for the lack of it."""

    text: str
    guide: Path
    then: str = ""  # what follows it, if that is not simply the moves


INTERVIEW = OwnStep(
    "begin the interview", STAGE_GUIDES[Stage.INTENT], "perpetuum deliver init --check CMD  # after their yes"
)


def setup_steps(
    folder: Path, state: DeliveryState, approvals: Mapping[Stage, Approval], plan: Plan, language: str = "en"
) -> Iterator[OwnStep]:
    """What is still to be written before the next approval, or before the first task."""
    stage = next((stage for stage, given in approvals.items() if given is not Approval.GIVEN), None)
    spec = folder / "spec.md"
    if stage is Stage.INTENT and not has_intent(read_text(spec, missing="")):
        yield OwnStep(
            translate(
                language, "write the interview's six lines under `## Confirmed Intent` in {file}", file=spec
            ),
            STAGE_GUIDES[stage],
        )
    elif stage is Stage.SPEC and not has_spec(read_text(spec, missing="")):
        yield OwnStep(translate(language, "write the rest of {file}", file=spec), STAGE_GUIDES[stage])
    elif stage is Stage.PLAN and is_template(folder / "plan.md"):
        yield OwnStep(translate(language, "write {file}", file=folder / "plan.md"), STAGE_GUIDES[stage])
    elif not stage and plan.milestones and not state.work and (blank := _blank_context(folder)):
        files = translate(language, NC_("between files", " and ")).join(blank)
        yield OwnStep(
            translate(
                language,
                "prepare the workers' context: a committed rules file, and {files} in {folder}",
                files=files,
                folder=folder,
            ),
            SKILL / "references" / "context.md",
            "perpetuum deliver next  # or `perpetuum deliver run`, if the human wants it built unattended",
        )


def _blank_context(folder: Path) -> list[str]:
    return [name for name in ("standards.md", "implement.md") if is_template(folder / name)]


def due_checkpoints(plan: Plan, state: DeliveryState) -> list[PlanCheckpoint]:
    """Those whose tasks are all merged, until the next task is started or the next review recorded."""
    merged = {task for task, work in state.work.items() if work.merged}
    reviewed = {task for review in state.reviews for task in review.tasks}
    return [
        checkpoint
        for checkpoint in plan.checkpoints
        if checkpoint.key not in state.checkpoints
        and merged.issuperset(checkpoint.tasks)
        and not reviewed.issuperset(checkpoint.tasks)
    ]


def checkpoint_steps(
    checkpoints: Sequence[PlanCheckpoint], target: str, language: str = "en"
) -> Iterator[OwnStep]:
    for checkpoint in checkpoints:
        text = clipped(one_line(checkpoint.text).lstrip("#- "), 400)
        yield OwnStep(
            translate(
                language,
                "try the checkpoint at line {line} of plan.md, on {target}: {text}",
                line=checkpoint.line,
                target=target,
                text=text,
            ),
            PLAYBOOK,
        )


def amendment_steps(state: DeliveryState, language: str = "en") -> Iterator[OwnStep]:
    if any(amendment.touches is None for amendment in state.amendments):
        yield OwnStep(
            translate(
                language,
                "read in progress.md what the human has changed, and say which merged tasks that touches: "
                "`perpetuum deliver touches [TASK…] --reason TEXT`",
            ),
            PLAYBOOK,
        )


def held_steps(held: Sequence[tuple[str, Sequence[str]]], language: str = "en") -> Iterator[OwnStep]:
    """`held` has each task that waits for reverted ones, with those."""
    for task, reverted in held:
        yield OwnStep(
            translate(
                language,
                "task {id} waits for the reverted task {ids}: take it out of plan.md, or that dependency if "
                "it can do without, and log the decision",
                id=task,
                ids=", ".join(reverted),
            ),
            PLAYBOOK,
        )


def is_template(path: Path) -> bool:
    return read_text(path, missing="").split() in ([], read_text(SKILL / "templates" / path.name).split())
