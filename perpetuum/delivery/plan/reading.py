"""Reading plan.md into milestones, tasks and their dependencies."""

import re
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from textwrap import dedent

from perpetuum.delivery.plan.doubts import Doubt, Doubts
from perpetuum.delivery.plan.entries import Entries, Marker, PlanEntry, find_entries
from perpetuum.delivery.plan.list_order import list_order
from perpetuum.delivery.plan.outline import Outline, read_outline
from perpetuum.delivery.plan.parts import Milestone, Plan, PlanCheckpoint, Task
from perpetuum.delivery.plan.references import TaskNames, sort_key
from perpetuum.delivery.plan.task_fields import fields, read_dependencies, read_size
from perpetuum.delivery.plan.unread import note_lost_text, note_unread_order
from perpetuum.errors import Unreadable

MOST_TASKS = 1000
LONGEST_LINE = 10_000
_FORM = "Write `### Task 1: title`, with `Size: S` and `Depends on: None` below it, outside any code fence."
_DEPENDS_FORM = "Write `Depends on: Task 1, Task 2` with ids from the plan, or `Depends on: None`."
_TITLE_FIELD = re.compile(
    r"\s*(?:[(（\[]|[—–|-]\s)\s*(?:depends\b|(?:dependencies|deps|size)\s*[:：]).*", re.I
)


# A command reads the files anew after each wait, and in a sandbox nothing is cached on disk.
@lru_cache(maxsize=4)
def parse_plan(path: Path, text: str) -> Plan:
    """Raises Unreadable with every fault and its line. What was read with some doubt is in the warnings."""
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > LONGEST_LINE:
            raise Unreadable(path, f"line {number} is longer than {LONGEST_LINE} characters. Break it up.")
    outline = read_outline(text)
    entries = find_entries(outline)
    if len(entries.tasks) > 2 * MOST_TASKS or len({entry.id for entry in entries.tasks}) > MOST_TASKS:
        raise Unreadable(path, f"it has more than {MOST_TASKS} tasks. Split it into several deliveries.")
    reader = _Reader(outline, entries)
    milestones = reader.milestones()
    warnings = reader.doubts.summed_up()
    if not milestones:
        raise Unreadable(path, "\n  ".join([f"it has no tasks. {_FORM}", *warnings[:10]]))
    if faults := [f"line {number}: {text}" for number, text in sorted(reader.faults)]:
        raise Unreadable(path, "\n  ".join(faults[:20]))
    return Plan(milestones, warnings, tuple(reader.checkpoints()))


class _Reader:
    def __init__(self, outline: Outline, entries: Entries) -> None:
        self.outline, self.entries = outline, entries
        self.doubts = Doubts()
        self.faults: list[tuple[int, str]] = []
        self.lines: dict[str, int] = {}  # where each task states its dependencies
        self.places: dict[tuple[str, ...], list[PlanEntry]] = {}
        for entry in entries.tasks:
            self.places.setdefault(sort_key(entry.id), []).append(entry)
        self.groups = entries.groups or [Marker("", "All tasks", outline.lines[0])] if self.places else []
        self.members: dict[str, list[str]] = {group.label: [] for group in self.groups}
        self.names = TaskNames(entries, self.members)
        self.stated: dict[str, tuple[str, ...]] = {}  # the dependencies of the tasks that state theirs

    def milestones(self) -> tuple[Milestone, ...]:
        note_lost_text(self.outline, self.entries, self.names, self.doubts)
        for places in self.places.values():
            self.members[self._group_of(places).label].append(places[0].id)
        tasks = {places[0].id: self._task(places) for places in self.places.values()}
        milestones: list[Milestone] = []
        for group in self.groups:
            if members := self.members[group.label]:
                tasks |= {task: replace(tasks[task], depends_on=ids) for task, ids in self._implied(members)}
                own = tuple(tasks[task] for task in members)
                milestones.append(Milestone(str(len(milestones) + 1), group.title, own))
            else:
                text = f"`{group.line.text}` has no tasks, so it is left out."
                self.doubts.add(Doubt.EMPTY, group.line.number, text)
        self.faults += [(self.lines[task], fault) for task, fault in _order_faults(milestones, tasks)]
        if not self.faults:
            needs = {task.id: task.depends_on for task in tasks.values()}
            note_unread_order(self.outline, self.entries, self.names, needs, self.doubts)
        return tuple(milestones)

    def checkpoints(self) -> Iterator[PlanCheckpoint]:
        headings = (line.number for line in self.outline.lines if line.level)
        stops = sorted({*self.entries.starts(), *headings, len(self.outline.source) + 1})
        for checkpoint in self.entries.checkpoints:
            line = checkpoint.line.number
            if tasks := self.names.covered(checkpoint):
                text = self.outline.between(line, stops[bisect(stops, line)])
                yield PlanCheckpoint(line, tuple(tasks), text)

    def _implied(self, members: Sequence[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
        entries = {task: self.places[sort_key(task)][0] for task in members}
        for task, ids in list_order(entries, self.stated).items():
            if ids:
                text = (
                    f"task {task} states no dependencies, so it waits for those listed above it. "
                    "Neighbours marked [P] run side by side, and `(depends on …)` overrides the list."
                )
                self.doubts.add(Doubt.LIST_ORDER, self.lines[task], text)
                yield task, ids

    def _group_of(self, places: Sequence[PlanEntry]) -> Marker:
        task, placed = places[0], [entry for entry in places if entry.group]
        if group := placed[0].group if placed else None:
            for other in placed[1:]:
                if other.group is not group and other.line.level > (other.group or group).line.level:
                    text = f"task {task.id} is under two milestones. It was left in `{group.title}`."
                    self.doubts.add(Doubt.PLACE, other.line.number, text)
            return group
        group = task.previous_group or self.groups[0]
        if len(self.groups) > 1 or (self.entries.groups and not task.previous_group):
            text = f"task {task.id} is under no milestone, so it was put in `{group.title}`."
            self.doubts.add(Doubt.PLACE, task.line.number, text)
        return group

    def _task(self, places: Sequence[PlanEntry]) -> Task:
        full = max(places, key=lambda entry: (bool(entry.line.level), len(entry.lines)))
        task = places[0].id
        for entry in places:
            if entry is not full and _is_rival(entry, full):
                text = (
                    f"task {task} is also at line {full.line.number}, as another task. Give each its own id."
                )
                self.faults.append((entry.line.number, text))
        if ticked := next((entry.line for entry in places if entry.line.ticked), None):
            text = (
                f"task {task} is ticked, but only a merge completes a task. If it needs no work, remove it."
            )
            self.doubts.add(Doubt.TICKED, ticked.number, text)
        title = _title(full) or _title(places[0]) or f"Task {task}"
        text = self.outline.between(full.line.number, full.stop)
        if full.parent:
            text = f"Part of {full.parent.line.text}\n\n{dedent(text)}"
        return Task(task, title, self._size(places), self._dependencies(places), text)

    def _size(self, places: Sequence[PlanEntry]) -> str | None:
        values = [field for entry in reversed(places) for field in fields(entry, "size")]
        size = next(filter(None, (read_size(field.value) for field in values)), None)
        if values and not size and not places[0].listed:  # a task list has no sizes: this is a font's
            text = f"the size of task {places[0].id} is none of XS, S, M, L, XL."
            self.doubts.add(Doubt.SIZE, values[0].line, text)
        return size

    def _dependencies(self, places: Sequence[PlanEntry]) -> tuple[str, ...]:
        task, listed = places[0].id, places[0].listed
        stated = [field for entry in places for field in fields(entry, "depends")]
        readings = [read_dependencies(field.value, task, self.names) for field in stated]
        self.lines[task] = stated[-1].line if stated else places[-1].line.number
        for field, reading in zip(stated, readings, strict=True):
            if reading.prose and (listed or not all(other.prose for other in readings)):
                text = f"for task {task}, `{field.value}` was read as no task."
                self.doubts.add(Doubt.READING, field.line, text)
            elif reading.fault:
                self.faults.append((field.line, f"task {task} {reading.fault}. {_DEPENDS_FORM}"))
            elif reading.doubt:
                self.doubts.add(Doubt.READING, field.line, f"for task {task}, {reading.doubt}.")
        ids = tuple(dict.fromkeys(needed for reading in readings for needed in reading.ids))
        if not all(reading.prose for reading in readings):
            self.stated[task] = ids
        if not readings and not listed:
            text = f"task {task} has no `Depends on:` line, so it may start beside any task of its milestone."
            self.doubts.add(Doubt.NO_DEPENDENCIES, self.lines[task], text)
        elif any(set(reading.ids) != set(ids) for reading in readings if not reading.prose):
            text = f"task {task} states different dependencies in two places. All count: {', '.join(ids)}."
            self.doubts.add(Doubt.READING, self.lines[task], text)
        return ids


def _title(entry: PlanEntry) -> str:
    return _TITLE_FIELD.sub("", entry.title)


def _is_rival(entry: PlanEntry, full: PlanEntry) -> bool:
    """Two tasks with one id, rather than one task in brief and in full."""
    alike = (entry.line.level, entry.line.item) == (full.line.level, full.line.item)
    detailed = [any(fields(each, "depends")) or any(fields(each, "size")) for each in (entry, full)]
    differ = _title(entry).casefold() != _title(full).casefold()
    return alike and differ and (bool(entry.line.level) or detailed[0] == detailed[1])


def _order_faults(milestones: Sequence[Milestone], tasks: Mapping[str, Task]) -> Iterator[tuple[str, str]]:
    try:
        TopologicalSorter({task.id: task.depends_on for task in tasks.values()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        links = " -> ".join(f"task {task}" for task in cycle)
        yield cycle[0], f"a dependency cycle: {links}. Remove one link."
        return
    place = {task.id: int(milestone.id) for milestone in milestones for task in milestone.tasks}
    for task in tasks.values():
        for later in (needed for needed in task.depends_on if place[needed] > place[task.id]):
            yield task.id, f"task {task.id} depends on task {later}, of a later milestone. Move one of them."
