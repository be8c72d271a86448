"""The Orchestrator's own work before the next command, and the page of the skill that explains it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perpetuum.delivery.approvals import Approval, Stage, awaited_stage, has_intent, has_spec
from perpetuum.delivery.plan.parts import Plan, PlanCheckpoint
from perpetuum.delivery.state import DeliveryState
from perpetuum.files import read_text
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.i18n import N_, NC_, translate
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
    guide: Path = PLAYBOOK
    then: str = ""  # what follows it, if that is not simply the moves


INTERVIEW = OwnStep(
    "begin the interview", STAGE_GUIDES[Stage.INTENT], "perpetuum deliver init --check CMD  # after their yes"
)


def own_steps(
    folder: Path, state: DeliveryState, approvals: Mapping[Stage, Approval], plan: Plan, language: str
) -> Iterator[OwnStep]:
    """Yield what is still to be written, the checkpoints to try, and the changes to account for."""
    gettext, stage, spec = partial(translate, language), awaited_stage(approvals), folder / "spec.md"
    if stage is Stage.INTENT and not has_intent(read_text(spec, missing="")):
        text = gettext("write the interview's six lines under `## Confirmed Intent` in {file}", file=spec)
        yield OwnStep(text, STAGE_GUIDES[stage])
    elif stage is Stage.SPEC and not has_spec(read_text(spec, missing="")):
        yield OwnStep(gettext("write the rest of {file}", file=spec), STAGE_GUIDES[stage])
    elif stage is Stage.PLAN and is_template(folder / "plan.md"):
        yield OwnStep(gettext("write {file}", file=folder / "plan.md"), STAGE_GUIDES[stage])
    elif not stage and plan.milestones and not state.work and (blank := _blank_context(folder)):
        text = N_("prepare the workers' context: a committed rules file, and {files} in {folder}")
        files = gettext(NC_("between files", " and ")).join(blank)
        then = "perpetuum deliver next  # or `perpetuum deliver run`, if the human wants it built unattended"
        yield OwnStep(gettext(text, files=files, folder=folder), SKILL / "references" / "context.md", then)
    for checkpoint in due_checkpoints(plan, state):
        text = N_("try the checkpoint at line {line} of plan.md, on {target}: {text}")
        what = clipped(one_line(checkpoint.text).lstrip("#- "), 400)
        yield OwnStep(gettext(text, line=checkpoint.line, target=state.target, text=what))
    if not stage and any(amendment.touches is None for amendment in state.amendments):
        text = gettext(
            "read in progress.md what the human has changed, and say which merged tasks that touches: "
            "`perpetuum deliver touches [TASK…] --reason TEXT`"
        )
        yield OwnStep(text)


def _blank_context(folder: Path) -> list[str]:
    return [name for name in ("standards.md", "implement.md") if is_template(folder / name)]


def held_step(task: str, reverted: Sequence[str], language: str) -> OwnStep:
    """Return the step for a task that waits for reverted ones."""
    text = N_(
        "task {id} waits for the reverted task {ids}: take it out of plan.md, or that dependency if "
        "it can do without, and log the decision"
    )
    return OwnStep(translate(language, text, id=task, ids=", ".join(reverted)))


def due_checkpoints(plan: Plan, state: DeliveryState) -> list[PlanCheckpoint]:
    """Those whose tasks are all merged, until the next task is started or the next review recorded."""
    merged = state.merged_tasks
    reviewed = {task for review in state.reviews for task in review.tasks}
    return [
        checkpoint
        for checkpoint in plan.checkpoints
        if checkpoint.key not in state.checkpoints
        and merged.issuperset(checkpoint.tasks)
        and not reviewed.issuperset(checkpoint.tasks)
    ]


def is_template(path: Path) -> bool:
    return read_text(path, missing="").split() in ([], read_text(SKILL / "templates" / path.name).split())
