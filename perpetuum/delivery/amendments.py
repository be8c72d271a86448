"""What has changed in the spec and the plan since the human approved them."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import unified_diff
from functools import partial

from perpetuum.delivery.approvals import Stage
from perpetuum.delivery.plan.criteria import acceptance_of
from perpetuum.delivery.plan.parts import Plan
from perpetuum.delivery.state import Amendment, DeliveryState, now
from perpetuum.formats.text import clipped
from perpetuum.i18n import N_, translate
from perpetuum.work.handover import spec_digest

_MOST_LINES = 200


def spec_changes(state: DeliveryState, spec: str) -> tuple[str, ...]:
    """Return the lines of a diff from the spec that was last approved."""
    if state.approvals.get(Stage.SPEC) in (None, spec_digest(spec)):
        return ()
    if state.approved_spec is None:
        return ("spec.md has changed. An earlier release approved it, and kept no copy.",)
    old, new = ([line.rstrip() for line in text.splitlines()] for text in (state.approved_spec, spec))
    lines = [clipped(line, 500) for line in unified_diff(old, new, lineterm="", n=1)][2:]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES} more lines"]
    return tuple(lines)


def task_changes(state: DeliveryState, plan: Plan, language: str = "en") -> Iterator[str]:
    """Yield a sentence for each approved task whose title or acceptance is now another."""
    for task in plan.tasks:
        if (old := state.planned_titles.get(task.id, task.title)) != task.title:
            change = N_("Task {id} was approved as “{old}”, and is now “{new}”.")
            yield translate(language, change, id=task.id, old=old, new=task.title)
        new = acceptance_of(task)
        if (old := state.planned_acceptance.get(task.id, new)) != new:
            change = N_("The acceptance of task {id} was approved as “{old}”, and is now “{new}”.")
            yield translate(language, change, id=task.id, old=clipped(old, 500), new=clipped(new, 500))


def plan_changes(state: DeliveryState, plan: Plan) -> tuple[str, ...]:
    if not state.planned:
        return ()
    ids = {task.id for task in plan.tasks}
    added = (f"Task {task.id} was added: {task.title}" for task in plan.tasks if task.id not in state.planned)
    gone = (
        f"Task {id} was taken out: {state.planned_titles.get(id, '')}"
        for id in state.planned
        if id not in ids
    )
    return (*task_changes(state, plan), *added, *gone)


def with_amendment(state: DeliveryState, stage: Stage, lines: tuple[str, ...]) -> DeliveryState:
    """A change is recorded once the plan has been approved. Before that, it is just the drafting."""
    if not lines or not state.planned:
        return state
    touches = None if state.merged_tasks else ()
    return replace(state, amendments=(*state.amendments, Amendment(stage.value, lines, now(), touches)))


def describe_amendment(amendment: Amendment, language: str = "en") -> str:
    gettext, lines = partial(translate, language), amendment.lines
    if amendment.stage == Stage.SPEC:
        lines = tuple(line for line in lines if line.strip("+- ") and not line.startswith((" ", "@@")))
    values = {"day": f"{amendment.time:%Y-%m-%d}", "lines": clipped(" | ".join(lines), 600)}
    lead = N_("{file} was approved again on {day}, with changes: {lines}")
    said = [gettext(lead, file=f"{amendment.stage}.md", **values)]
    if amendment.touches is None:
        said.append(gettext("Nobody has said which merged tasks that touches."))
    elif amendment.touches:
        said.append(gettext("Sent back for it: task {ids}.", ids=", ".join(amendment.touches)))
    elif amendment.reason:
        said.append(gettext("It touches no merged task."))
    return " — ".join(filter(None, [*said, amendment.reason]))
