"""Which tasks a plan's words stand for: `Task 2`, `T001-T004`, `Phase 1`, `Checkpoint A`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from perpetuum.delivery.plan.entries import Entries, Marker
from perpetuum.delivery.plan.forms import CHECKPOINT, CHECKPOINT_LABEL, ID
from perpetuum.i18n import typed

TASK_WORD = rf"(?:tasks?|{typed.TASK})"
_THROUGH = rf"\s*(?:[-–—~～]|{typed.THROUGH}|\.\.+|to|through)\s*(?:{TASK_WORD}\s*)?"
REFERENCE = re.compile(
    r"(?P<everything>\ball(?: (?:the|previous|prior|preceding|earlier|above|tasks))*\W*$)"
    rf"|(?P<group>(?:phases?|milestones?|{typed.MILESTONE})\s*"
    r"(?P<label>\d+(?:\.\d+)?|[A-Z]\b)(?:\s*[-–]\s*(?P<last_label>\d+(?:\.\d+)?|[A-Z]\b))?)"
    rf"(?![.\d]*\s{TASK_WORD}\s*\d)(?: {CHECKPOINT}(?!\s*{CHECKPOINT_LABEL}))?"
    rf"|(?P<checkpoint>{CHECKPOINT}\s*#?(?P<checkpoint_label>{CHECKPOINT_LABEL})?)"
    rf"|(?P<word>{TASK_WORD}[\s#-]*|#)?(?(word)|(?<![A-Za-z\d.]))"
    rf"(?P<first>{ID}|(?-i:[A-Z]))(?:{_THROUGH}(?P<last>{ID}))?(?![A-Za-z\d])",
    re.I,
)
_BETWEEN = re.compile(rf"(?:[\s,，、&+/\"]|\band\b|{typed.AND})*", re.I)


@dataclass(frozen=True)
class Mention:
    """Tasks that a sentence names in one breath, as in "Tasks 1, 2 and 4"."""

    start: int
    end: int
    ids: tuple[str, ...]


def sort_key(task: str) -> tuple[str, ...]:
    """Equal for `01` and `1`, and in the order that a person counts in."""
    return tuple(part.zfill(6) if part.isdigit() else part for part in re.findall(r"\d+|\D", task.casefold()))


class TaskNames:
    """Everything in one plan that can stand for tasks."""

    def __init__(self, entries: Entries, members: Mapping[str, Sequence[str]]) -> None:
        self.members, self.checkpoints = members, entries.checkpoints
        self.lines: dict[str, int] = {}  # where each task first stands, in the plan's order
        self.ids: dict[tuple[str, ...], list[str]] = {}  # an id stands for its subtasks too
        for entry in entries.tasks:
            if sort_key(entry.id) not in self.ids:
                self.lines[entry.id] = entry.line.number
                self.ids[sort_key(entry.id)] = [entry.id]
                parent = entry.parent
                while parent:
                    self.ids.setdefault(sort_key(parent.id), []).append(entry.id)
                    parent = parent.parent
        self.keys = sorted(self.ids)

    def expand(self, match: re.Match[str], task: str | None) -> list[str] | None:
        """What a match of REFERENCE stands for, where `task` says it. None if the plan has no such thing."""
        if match["everything"]:
            return self._above(self.lines.get(task or "", 0)) or None
        if match["group"]:
            members = self._groups(match["label"], match["last_label"])
            return [each for each in members if each != task] or None
        if match["checkpoint"]:
            checkpoint = self.checkpoint(match, task)
            ids = self.covered(checkpoint) if checkpoint else self._range(match["checkpoint_label"] or "")
            return [each for each in ids if each != task] if checkpoint or ids else None
        ids = self._tasks(match["first"], match["last"])
        if task in ids and not match["last"] and len(ids) > 1:  # a subtask that names its own parent
            return [each for each in ids[: ids.index(task)] if each in self.lines]
        return ids or None

    def mentions(self, text: str, *, bare: bool = False) -> Iterator[Mention]:
        """The tasks named in prose. A number alone counts only within a list of tasks, or if `bare`."""
        run: Mention | None = None
        for match in REFERENCE.finditer(text):
            joined = run and _BETWEEN.fullmatch(text, run.end, match.start())
            first = match["first"] or ""
            marked = match["group"] or (match["word"] or "#") != "#" or re.match(r"[A-Z]+\d", first)
            alone = bare and sort_key(first) in self.ids and stands_alone(match)
            counts = marked or (first[:1].isdigit() and (joined or alone))
            if not counts or not (ids := self.expand(match, None)):
                continue
            if run and joined:
                run = Mention(run.start, match.end(), (*run.ids, *ids))
                continue
            if run:
                yield run
            run = Mention(match.start(), match.end(), tuple(ids))
        if run:
            yield run

    def checkpoint(self, match: re.Match[str], task: str | None) -> Marker | None:
        """The one with that label, those tasks, that place or that title; else the nearest above the task."""
        label, fitting = (match["checkpoint_label"] or "").casefold(), self.checkpoints
        if not label:
            said = set(re.findall(r"\w+", match.string.casefold()))
            titles = ((each, set(re.findall(r"\w+", each.title.casefold()))) for each in fitting)
            named = set(self.named_in(match.string[match.end() :]))
            alike = [each for each, words in titles if words and words <= said]
            alike = alike or [each for each in fitting if named and set(self.named_by(each)) == named]
            fitting = alike or fitting
        elif not (fitting := [each for each in fitting if each.label == label]):
            unlabelled = not any(each.label for each in self.checkpoints)
            place = int(label) if label.isdecimal() and unlabelled else 0
            fitting = self.checkpoints[place - 1 : place] if place else []
        above = [each for each in fitting if each.line.number < self.lines.get(task or "", 0)]
        return above[-1] if above else fitting[0] if len(fitting) == 1 else None

    def named_in(self, text: str, *, bare: bool = False) -> tuple[str, ...]:
        return tuple(id for mention in self.mentions(text, bare=bare) for id in mention.ids)

    def named_by(self, checkpoint: Marker) -> Sequence[str]:
        return self.named_in(checkpoint.title) or self._range(checkpoint.label)

    def covered(self, checkpoint: Marker) -> Sequence[str]:
        return self.named_by(checkpoint) or self._above(checkpoint.line.number)

    def _above(self, line: int) -> list[str]:
        return [task for task, number in self.lines.items() if number < line]

    def _range(self, label: str) -> list[str]:
        first, _, last = label.replace("–", "-").partition("-")
        return self._tasks(first, last) if last else []

    def _groups(self, first: str, last: str | None) -> list[str]:
        labels, ends = list(self.members), [first.casefold(), (last or first).casefold()]
        if not set(ends) <= set(labels):
            return []
        span = labels[labels.index(ends[0]) : labels.index(ends[1]) + 1]
        return [member for label in span for member in self.members[label]]

    def _tasks(self, first: str, last: str | None) -> list[str]:
        if not last and sort_key(first) not in self.ids:
            first, _, last = first.partition("-")  # `1-3` is a range, unless a task has that very id
        low, high = (self._find(end) for end in (first, last or first))
        if not low or not high:
            return []
        keys = [low] if low == high else [key for key in self.keys if low <= key <= high]
        return list(dict.fromkeys(id for key in keys for id in self.ids[key]))

    def _find(self, task: str) -> tuple[str, ...] | None:
        """`T3` and `3` are the same task, unless the plan has both."""
        keys = map(sort_key, (task, task.casefold().removeprefix("t"), f"t{task}"))
        return next((key for key in keys if key in self.ids), None)


def stands_alone(match: re.Match[str]) -> bool:
    """Not the number in "Python 3"."""
    word = re.search(r"([A-Za-z]+) +$", match.string[max(0, match.start() - 30) : match.start()])
    if not word or not match["first"] or match["word"] or re.match(r"T\d", match["first"]):
        return True
    return word[1].casefold() in {"and", "or", "after", "before", "on", "then", "blocks", "by", "requires"}
