"""Finding the milestones and tasks in a plan, in the many forms that agents give them."""

import re
from dataclasses import dataclass, field

from perpetuum.delivery.plan.outline import Line, Outline
from perpetuum.phrases import typed

ID = r"[A-Za-z]{0,2}\d{1,5}(?:[.-]\d{1,5}){0,3}[a-z]?"
_LEAD = r"\W{0,6}(?:\d+(?:\.\d+)*[.)]?\s+)?"  # an emoji, or a section's own number
_TITLE = (
    r"(?![A-Za-z\d]|[.-]\d)\s*(?P<aside>[(（\[][^)）\]]*[)）\]])?\s*(?P<mark>[:：.、—–-]+)?\s*(?P<title>.*)"
)
_TASK = re.compile(
    rf"{_LEAD}(?:(?:task|{typed.TASK})[\s#-]*|(?=T\d))(?P<id>{ID}|(?<=\s)(?-i:[A-Z])){_TITLE}", re.I
)
_LABEL = rf"\d+(?:\.\d+)?[a-z]?|(?<=\s)(?-i:[A-Z]\d*|[IVX]+)|{typed.NUMERAL}+"
_MILESTONE = re.compile(rf"{_LEAD}(?:milestone|phase|{typed.MILESTONE})\s*(?P<id>{_LABEL}){_TITLE}", re.I)
_CHECKPOINT = re.compile(rf"{_LEAD}(?:checkpoint|{typed.CHECKPOINT})", re.I)
_NEAR_MISS = re.compile(
    rf"{_LEAD}(?:(?:task|milestone|phase)\b[^:：]{{0,12}}[:：]"
    r"|(?:tasks|step|stage|sprint)\s+\d|task\s+\S*\d|m\d)",
    re.I,
)
_ABOUT_TASKS = re.compile(rf"dependenc|parallel|risk|question|{typed.ABOUT_TASKS}", re.I)


@dataclass
class Group:
    """A milestone, as it was headed."""

    label: str
    title: str
    line: Line


@dataclass
class PlanEntry:
    """One place where a task is written: in brief, or in full."""

    id: str
    title: str
    line: Line
    group: Group | None
    previous_group: Group | None
    lines: list[Line] = field(default_factory=list)
    stop: int | None = None  # the first line after it


@dataclass
class Entries:
    groups: list[Group] = field(default_factory=list)
    tasks: list[PlanEntry] = field(default_factory=list)
    mentions: list[tuple[str, Line]] = field(default_factory=list)  # look like tasks, where none can stand
    near_misses: list[Line] = field(default_factory=list)


def find_entries(outline: Outline) -> Entries:
    """A list of tasks may go on below a checkpoint, so one that stands there and nowhere else is a task."""
    found = _Walk(set()).through(outline)
    strays = {task for task, _ in found.mentions} - {entry.id for entry in found.tasks}
    return _Walk(strays).through(outline) if strays else found


class _Walk:
    def __init__(self, strays: set[str]) -> None:
        self.strays = strays
        self.found = Entries()
        self.group: Group | None = None
        self.previous_group: Group | None = None
        self.entry: PlanEntry | None = None
        self.commentary = False  # under a heading such as Checkpoint or Risks, which only refers to tasks
        self.checkpoint = False

    def through(self, outline: Outline) -> Entries:
        for line in outline.lines:
            self._take(line)
        return self.found

    def _take(self, line: Line) -> None:
        task, milestone = _match(_TASK, line), _match(_MILESTONE, line)
        next_bold_group = milestone and line.bold and self.previous_group and self.previous_group.line.bold
        if self.entry and (next_bold_group or _ends(self.entry.line, line, named=bool(task or milestone))):
            self.entry.stop, self.entry = line.number, None
        if line.level:
            self._leave_group(line, is_task=bool(task))
            self.checkpoint = bool(_CHECKPOINT.match(line.text))
            self.commentary = not (task or milestone) and bool(
                self.checkpoint or (line.level > 1 and _ABOUT_TASKS.search(line.text))
            )
        resumes = task and task["id"] in self.strays and line.item and (self.checkpoint or self.group)
        if task and (self.entry or (self.commentary and not resumes) or line.row):
            self.found.mentions.append((task["id"], line))
        elif task:
            title = " ".join(filter(None, (task["title"], task["aside"])))
            self.entry = PlanEntry(task["id"], title, line, self.group, self.previous_group)
            self.found.tasks.append(self.entry)
            self.strays.discard(task["id"])
            return
        elif milestone and not (self.entry or self.commentary or line.row):
            self._enter_group(milestone, line)
        elif line.level and not self.entry and _NEAR_MISS.match(line.text):
            self.found.near_misses.append(line)
        if self.entry:
            self.entry.lines.append(line)

    def _enter_group(self, match: re.Match[str], line: Line) -> None:
        label = match["id"].casefold()
        if not (known := next((group for group in self.found.groups if group.label == label), None)):
            self.found.groups.append(known := Group(label, match["title"] or line.text, line))
        known.line = line
        self.group = self.previous_group = known

    def _leave_group(self, heading: Line, *, is_task: bool) -> None:
        if not self.group or _CHECKPOINT.match(heading.text):
            return
        level = self.group.line.level
        if heading.level < level or (heading.level == level and not is_task):
            self.group = None


def _match(pattern: re.Pattern[str], line: Line) -> re.Match[str] | None:
    """Prose also starts with "Task 3", so outside a heading a colon or a dash must follow."""
    if not (line.level or line.item or line.bold or line.row) or not (match := pattern.match(line.text)):
        return None
    return match if line.level or line.row or (match["mark"] and match["title"]) else None


def _ends(start: Line, line: Line, *, named: bool) -> bool:
    if line.level:
        return not start.level or line.level <= start.level or named or bool(_CHECKPOINT.match(line.text))
    if start.item:
        # Unindented lines after the item are still its own, until the next task or checkpoint.
        sibling = line.depth < start.depth or (line.item and line.depth == start.depth)
        return sibling and (named or bool(_CHECKPOINT.match(line.text)))
    return line.bold and (bool(_CHECKPOINT.match(line.text)) or (named and not start.level))
