"""Naming what a plan says and its reading leaves out: a task, the rest of a task, or an order."""

import re
from collections.abc import Mapping, Sequence

from perpetuum.delivery.plan.doubts import Doubt, Doubts
from perpetuum.delivery.plan.entries import Entries
from perpetuum.delivery.plan.forms import task_heading
from perpetuum.delivery.plan.outline import Line, Outline
from perpetuum.delivery.plan.references import TaskNames, sort_key
from perpetuum.delivery.plan.stated_order import Precedence, stated_orders
from perpetuum.formats.text import clipped


def note_lost_text(outline: Outline, entries: Entries, names: TaskNames, doubts: Doubts) -> None:
    strays = [line for task, line in entries.mentions if sort_key(task) not in names.ids]
    for line in strays + entries.near_misses:
        advice = "If it is one, write `### Task N: title` or `## Milestone N: title`."
        doubts.add(Doubt.STRAY, line.number, f"`{line.text[:60]}` was read as no task or milestone. {advice}")
    if number := outline.open_fence:
        doubts.add(Doubt.FENCE, number, "this code fence is never closed, so nothing below it was read.")
    for entry in entries.tasks:
        if cut := entry.cut_by:
            text = (
                f"the heading `{cut.text[:60]}` seems to be part of an example, so task {entry.id} goes "
                "on past it. Give a fence that holds fences more backticks than they have."
            )
            doubts.add(Doubt.FENCE, cut.number, text)
    _note_swallowed(outline, names, doubts)


def note_unread_order(
    outline: Outline, entries: Entries, names: TaskNames, needs: Mapping[str, Sequence[str]], doubts: Doubts
) -> None:
    """An order that the dependencies and milestones keep anyway is no news."""
    owners: dict[int, str] = {}
    for entry in entries.tasks:
        # What an item that only heads its subtasks says, it says of the first of them.
        task = names.ids[sort_key(entry.id)][0]
        for each in filter(None, (entry, entry.parent)):
            for line in (each.line, *each.lines):
                owners.setdefault(line.number, task)
    precedence, named = Precedence(list(names.members.values()), needs), doubts.lines(Doubt.READING)
    for order in stated_orders(outline, names, owners):
        if order.line not in named and (breach := precedence.breach(order)):
            named.add(order.line)
            later, earlier = breach
            text = (
                f"`{clipped(order.text.strip(), 80)}` states an order, but task {later} does not wait for "
                f"task {earlier}. If it must, add that to its `Depends on:` line."
            )
            doubts.add(Doubt.ORDER, order.line, text)


def _note_swallowed(outline: Outline, names: TaskNames, doubts: Doubts) -> None:
    """A fence that lacks its end runs on to the end of the next one."""
    for fence in (each for each in outline.fences if each.holds_fence and each.number != outline.open_fence):
        for number, text in enumerate(fence.lines, fence.number + 1):
            heading = re.match(r"#{1,6} +(.*)", text)
            task = heading and task_heading(Line(number, heading[1], level=1), numbered=False)
            if task and sort_key(task.id) not in names.ids:
                text = f"task {task.id} is inside the code fence of line {fence.number}, so it was not read."
                doubts.add(Doubt.FENCE, number, text)
