"""The commands that may come next in a delivery."""

from collections.abc import Iterator
from pathlib import Path

from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.overview import MOST_AT_ONCE, MilestoneState, Move, Overview, TaskState, short
from perpetuum.delivery.state import (
    MOST_ROUNDS,
)
from perpetuum.delivery.steps import PLAYBOOK, STAGE_GUIDES
from perpetuum.phrases import phrase


def allowed_moves(overview: Overview, language: str = "en") -> Iterator[Move]:
    def say(key: str, **values: object) -> str:
        return phrase(language, f"delivery.{key}", **values)

    def move(words: str, why: str, guide: Path = PLAYBOOK) -> Move:
        return Move(f"perpetuum deliver {words}", why, guide)

    if overview.finished:
        return
    for stage, approval in overview.approvals.items():
        if approval is not Approval.GIVEN and not (stage is Stage.PLAN and overview.problem):
            again = say("why.again") if approval is Approval.VOID else ""
            also = say("why.also") if stage is Stage.PLAN else ""
            why = say("why.approve", again=again, stage=say(stage), also=also)
            yield move(f"approve {stage} --answer TEXT", why, STAGE_GUIDES[stage])
            return
    if overview.problem:
        yield move("plan", say("why.plan"), STAGE_GUIDES[Stage.PLAN])
        return
    started = overview.tasks_in(TaskState.STARTED)
    for task in started:
        if task.worktree:
            yield move(f"merge {task.id}", say("why.mended" if task.red else "why.committed"))
        else:
            yield move(f"start {task.id}", say("why.restart"))
    for task in overview.tasks_in(TaskState.READY)[: max(0, MOST_AT_ONCE - len(started))]:
        yield move(f"start {task.id}", short(task.title))
    for scope in overview.scopes:
        if scope.state is MilestoneState.REVIEW_DUE:
            head = (overview.head or overview.target)[:12]
            diff = f"git diff {scope.base[:12]} {head}"
            why = say("why.review", round=scope.next_round, most=MOST_ROUNDS, command=diff)
            verdict = "--verdict approve|request-changes"
            yield move(f"review {scope.id} --commit {head} {verdict}", why)
    if all(scope.state.closed for scope in overview.scopes):
        yield move("finish", say("why.finish"))
