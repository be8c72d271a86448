"""Finding the milestones, tasks and checkpoints in a plan, and the lines that belong to each task."""

import re
from bisect import bisect
from dataclasses import dataclass, field

from perpetuum.delivery.plan.forms import (
    Heading,
    TaskForm,
    checkpoint_heading,
    is_checkpoint,
    is_near_miss,
    milestone_heading,
    task_heading,
)
from perpetuum.delivery.plan.outline import Line, Outline
from perpetuum.i18n import typed

_ABOUT_TASKS = re.compile(rf"dependenc|parallel|risk|question|{typed.ABOUT_TASKS}", re.I)
_ANNOTATION = re.compile(r"\W*_?(?:requirements?|depends(?: on)?|boundary)_?\s*[:：]", re.I)


@dataclass
class Marker:
    """A milestone or a checkpoint, as it was headed."""

    label: str
    title: str
    line: Line


@dataclass
class PlanEntry:
    """One place where a task is written: in brief, or in full."""

    id: str
    title: str
    line: Line
    group: Marker | None
    previous_group: Marker | None
    form: TaskForm = TaskForm.NAMED
    parallel: bool = False  # marked [P]
    section: int = 0  # the line of the heading above it
    parent: "PlanEntry | None" = None  # item 2, for item 2.1
    lines: list[Line] = field(default_factory=list)
    stop: int | None = None  # the first line after it
    cut_by: Line | None = None  # a heading that ended it, and may only be part of an example in it

    @property
    def listed(self) -> bool:
        """It is an item of a task list, where the position says the order."""
        return self.form is not TaskForm.NAMED


@dataclass
class Entries:
    groups: list[Marker] = field(default_factory=list)
    tasks: list[PlanEntry] = field(default_factory=list)
    mentions: list[tuple[str, Line]] = field(default_factory=list)  # look like tasks, where none can stand
    near_misses: list[Line] = field(default_factory=list)
    checkpoints: list[Marker] = field(default_factory=list)

    def starts(self) -> list[int]:
        """The lines at which a part of the plan begins."""
        markers = (*self.groups, *self.checkpoints)
        return sorted([*(each.line.number for each in self.tasks), *(each.line.number for each in markers)])


def find_entries(outline: Outline) -> Entries:
    """A list of tasks may go on below a checkpoint, so one that stands there and nowhere else is a task."""
    numbered = any(line.boxed and (line.ordinal or line.text[:1].isdigit()) for line in outline.lines)
    found = _Walk(outline, set(), numbered).found
    if numbered and not (numbered := _is_numbered(found.tasks)):
        found = _Walk(outline, set(), numbered).found
    if strays := {task for task, _ in found.mentions} - {entry.id for entry in found.tasks}:
        found = _Walk(outline, strays, numbered).found
    if not found.tasks and (bare := _bare_headings(outline)):
        found = _Walk(outline, set(), numbered, bare).found
    _undo_cuts(outline, found)
    # An item that only heads its subtasks is no work of its own.
    heads = {
        entry.parent.line.number
        for entry in found.tasks
        if entry.parent and all(_ANNOTATION.match(line.text) for line in entry.parent.lines)
    }
    found.tasks = [entry for entry in found.tasks if entry.line.number not in heads]
    return found


def _bare_headings(outline: Outline) -> dict[int, Heading]:
    """Return the headings right under a milestone that have boxes below them, as tasks by their line."""
    found: dict[int, Heading] = {}
    milestone = heading = None
    for line in outline.lines:
        if line.level and milestone_heading(line):
            milestone, heading = line, None
        elif line.level and milestone and line.level <= milestone.level:
            milestone = heading = None
        elif line.level and milestone and (not heading or line.level <= heading.level):
            heading = line
        elif line.boxed and heading and not (checkpoint_heading(heading) or _ABOUT_TASKS.match(heading.text)):
            found.setdefault(heading.number, Heading(str(len(found) + 1), heading.text))
    return found


def _undo_cuts(outline: Outline, found: Entries) -> None:
    """Where a fence closed too early, its true end is left over as a fence that names no language.

    No rule can pair such fences, so the task's text goes on to the next part of the plan.
    """
    nesting = [fence.number for fence in outline.fences if fence.may_nest]
    bare = [fence.number for fence in outline.fences if not fence.language]
    parts = [*found.starts(), len(outline.source) + 1]
    for entry in found.tasks:
        start, cut = entry.line.number, entry.cut_by.number if entry.cut_by else 0
        stop = parts[bisect(parts, start)]
        if bisect(nesting, start) < bisect(nesting, cut) and bisect(bare, cut) < bisect(bare, stop):
            entry.stop = stop
        else:
            entry.cut_by = None


def _is_numbered(tasks: list[PlanEntry]) -> bool:
    """Whether the numbered checkboxes are the plan's tasks, rather than a checklist beside them."""
    numbers = {entry.id for entry in tasks if entry.form is TaskForm.NUMBERED}
    others = {entry.id for entry in tasks if entry.form is not TaskForm.NUMBERED}
    if not numbers or tasks[0].form is not TaskForm.NUMBERED:
        return not tasks
    return not others or "1" not in {id.lstrip("T0").partition(".")[0] for id in others}


class _Walk:
    def __init__(
        self, outline: Outline, strays: set[str], numbered: bool, bare: dict[int, Heading] | None = None
    ) -> None:
        self.strays, self.numbered, self.bare = strays, numbered, bare or {}
        self.found = Entries()
        self.group: Marker | None = None
        self.previous_group: Marker | None = None
        self.entry: PlanEntry | None = None
        self.latest: dict[str, PlanEntry] = {}
        self.section = 0
        self.commentary = False  # under a heading such as Checkpoint or Risks, which only refers to tasks
        self.checkpoint = False
        for line in outline.lines:
            self._take(line)

    def _take(self, line: Line) -> None:
        task = self.bare.get(line.number) or task_heading(line, numbered=self.numbered)
        milestone = milestone_heading(line)
        checkpoint = None if task else checkpoint_heading(line)
        next_bold_group = milestone and line.bold and self.previous_group and self.previous_group.line.bold
        if self.entry and (next_bold_group or _ends(self.entry, line, task or milestone, checkpoint)):
            self.entry.cut_by = line if line.level and not (task or milestone or checkpoint) else None
            self.entry.stop, self.entry = line.number, None
        if line.level:
            if not checkpoint:
                self._leave_group(line, is_task=bool(task))
            self.section, self.checkpoint = line.number, bool(checkpoint)
            self.commentary = not (task or milestone) and bool(
                checkpoint or (line.level > 1 and _ABOUT_TASKS.search(line.text))
            )
        if task and self._only_refers(task, line):
            self.found.mentions.append((task.id, line))
        elif task:
            self._enter_task(task, line)
            return
        elif milestone and not (self.entry or self.commentary or line.row):
            self._enter_group(milestone, line)
        elif checkpoint and is_checkpoint(line) and not (self.entry or line.row):
            self.found.checkpoints.append(Marker(checkpoint.id, checkpoint.title, line))
        elif not self.entry and is_near_miss(line):
            self.found.near_misses.append(line)
        if self.entry:
            self.entry.lines.append(line)

    def _only_refers(self, task: Heading, line: Line) -> bool:
        resumes = task.id in self.strays and line.item and (self.checkpoint or self.group)
        # Task lists end with sections that go through the ids again.
        earlier = self.latest.get(task.id)
        outside = earlier and earlier.group and not self.group
        recap = earlier and earlier.listed and not line.level and (not line.boxed or outside)
        return bool(self.entry or line.row or recap or (self.commentary and not resumes))

    def _enter_task(self, task: Heading, line: Line) -> None:
        above = task.id.rpartition(".")[0] if task.form is TaskForm.NUMBERED else ""
        self.entry = PlanEntry(
            task.id,
            task.title,
            line,
            self.group,
            self.previous_group,
            task.form,
            task.parallel,
            self.section,
            parent=self.latest.get(above) or self.latest.get(f"{above}.0"),
        )
        self.latest[task.id] = self.entry
        self.found.tasks.append(self.entry)
        self.strays.discard(task.id)

    def _enter_group(self, milestone: Heading, line: Line) -> None:
        if not (known := next((group for group in self.found.groups if group.label == milestone.id), None)):
            known = Marker(milestone.id, milestone.title, line)
            self.found.groups.append(known)
        known.line = line
        self.group = self.previous_group = known

    def _leave_group(self, heading: Line, *, is_task: bool) -> None:
        level = self.group.line.level if self.group else 0
        if heading.level < level or (heading.level == level and not is_task):
            self.group = None


def _ends(entry: PlanEntry, line: Line, named: Heading | None, checkpoint: Heading | None) -> bool:
    start = entry.line
    if line.level:
        return not start.level or line.level <= start.level or bool(named or checkpoint)
    if entry.listed and (not line.depth or (named and named.form is entry.form)):
        return True
    if start.item:
        # Unindented lines after the item are still its own, until the next task or checkpoint.
        sibling = line.depth < start.depth or (line.item and line.depth == start.depth)
        return sibling and bool(named or checkpoint)
    return line.bold and bool(checkpoint or (named and not start.level))
