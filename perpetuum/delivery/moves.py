"""The commands that may come next in a delivery."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from perpetuum.delivery.approvals import STAGE_NAMES, Approval, Stage, awaited_stage
from perpetuum.delivery.overview import MOST_AT_ONCE, MilestoneState, Move, Overview, TaskState, short
from perpetuum.delivery.state import MOST_ROUNDS
from perpetuum.delivery.steps import PLAYBOOK, STAGE_GUIDES
from perpetuum.i18n import N_, translate


def allowed_moves(overview: Overview, language: str = "en") -> Iterator[Move]:
    gettext = partial(translate, language)

    def move(words: str, why: str, guide: Path = PLAYBOOK) -> Move:
        return Move(f"perpetuum deliver {words}", why, guide)

    if overview.finished:
        return
    stage = awaited_stage(overview.approvals)
    if stage and not (stage is Stage.PLAN and overview.problem):
        again = gettext("spec.md has changed: ") if overview.approvals[stage] is Approval.VOID else ""
        also = gettext("; ask too whether to build it here or unattended") if stage is Stage.PLAN else ""
        name = gettext(STAGE_NAMES[stage])
        why = gettext(
            "{again}show the {stage} to the human, and ask{also}", again=again, stage=name, also=also
        )
        yield move(f"approve {stage} --answer TEXT", why, STAGE_GUIDES[stage])
        return
    if overview.problem:
        yield move("plan", gettext("write or mend plan.md until this reads it"), STAGE_GUIDES[Stage.PLAN])
        return
    started = overview.tasks_in(TaskState.STARTED)
    for task in (task for task in started if not task.held_by):
        if task.worktree:
            when = N_("once it is mended and committed") if task.red else N_("once its worker has committed")
            yield move(f"merge {task.id}", gettext(when))
        else:
            yield move(f"start {task.id}", gettext("again: its worktree is not ready"))
    for task in overview.tasks_in(TaskState.READY)[: max(0, MOST_AT_ONCE - len(started))]:
        title = short(task.title)
        yield move(f"start {task.id}", gettext("sent back: {title}", title=title) if task.comments else title)
    for scope in overview.scopes:
        if scope.state is MilestoneState.REVIEW_DUE:
            head = (overview.head or overview.target)[:12]
            diff = f"git diff {scope.base[:12]} {head}"
            why = N_("round {round} of {most}, by a separate reviewer: {command}")
            words = f"review {scope.id} --commit {head} --verdict approve|request-changes"
            yield move(words, gettext(why, round=scope.next_round, most=MOST_ROUNDS, command=diff))
    if not overview.current:
        yield move("finish", gettext("everything is merged and reviewed"))
