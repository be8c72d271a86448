"""The commands that may come next in a delivery."""

from collections.abc import Iterator
from pathlib import Path

from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.overview import MOST_AT_ONCE, MilestoneState, Move, Overview, TaskState, short
from perpetuum.delivery.state import (
    MOST_ROUNDS,
)
from perpetuum.delivery.steps import PLAYBOOK, STAGE_GUIDES


def allowed_moves(overview: Overview) -> Iterator[Move]:
    def move(words: str, why: str, guide: Path = PLAYBOOK) -> Move:
        return Move(f"perpetuum deliver {words}", why, guide)

    if overview.finished:
        return
    for stage, approval in overview.approvals.items():
        if approval is not Approval.GIVEN and not (stage is Stage.PLAN and overview.problem):
            again = "spec.md has changed: " if approval is Approval.VOID else ""
            also = "; ask too whether to build it here or unattended" if stage is Stage.PLAN else ""
            why = f"{again}show the {stage} to the human, and ask{also}"
            yield move(f"approve {stage} --answer TEXT", why, STAGE_GUIDES[stage])
            return
    if overview.problem:
        yield move("plan", "write or mend plan.md until this reads it", STAGE_GUIDES[Stage.PLAN])
        return
    started = overview.tasks_in(TaskState.STARTED)
    for task in started:
        if task.worktree:
            yield move(
                f"merge {task.id}",
                "once it is mended and committed" if task.red else "once its worker has committed",
            )
        else:
            yield move(f"start {task.id}", "again: its worktree is not ready")
    for task in overview.tasks_in(TaskState.READY)[: max(0, MOST_AT_ONCE - len(started))]:
        yield move(f"start {task.id}", short(task.title))
    for scope in overview.scopes:
        if scope.state is MilestoneState.REVIEW_DUE:
            head = (overview.head or overview.target)[:12]
            why = f"round {scope.next_round} of {MOST_ROUNDS}, by a separate reviewer"
            verdict = "--verdict approve|request-changes"
            yield move(
                f"review {scope.id} --commit {head} {verdict}", f"{why}: git diff {scope.base[:12]} {head}"
            )
    if all(scope.state.closed for scope in overview.scopes):
        yield move("finish", "everything is merged and reviewed")
