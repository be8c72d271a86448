"""Reading a task's size and dependencies, as agents write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from perpetuum.delivery.plan.entries import PlanEntry
from perpetuum.delivery.plan.outline import Line
from perpetuum.delivery.plan.references import REFERENCE, TASK_WORD, TaskNames, stands_alone
from perpetuum.i18n import typed

_DEPENDS = rf"depends(?: on)?|depends[-_]on|dependenc(?:y|ies)|deps|blocked by|prerequisites?|{typed.DEPENDS}"
_SIZE = rf"(?:estimated |est\. )?(?:size|scope|effort)|estimate|{typed.SIZE}"
_OTHER = r"files(?: likely)?(?: touched)?|acceptance(?: criteria)?|verification|verify|description|status"
_FIELD = re.compile(
    rf"(?<![\w-])_?(?:(?P<depends>{_DEPENDS})|(?P<size>{_SIZE})|{_OTHER})[*_]?\s*(?:[:：][*_]?|$)"
    r"|(?:^|(?<=[(（\[]))(?P<bare>depends on) (?=task|none|checkpoint|#|t?\d)"
    r"|(?:(?<=[(（\[])|(?<=[.,;—–-] ))(?P<aside>depends(?: on)?) (?=tasks? \d|t\d)",
    re.I,
)
_NOTHING = re.compile(
    rf"(?:none|nothing|no(?: dependenc\w+|$)|n/?a|nil|independent)\b|[—–-]+$|\[\]$|{typed.NONE}", re.I
)
_ASIDE = re.compile(r"[(（][^()（）]*[)）]|\s[—–]\s(?!tasks?\s*\d|\d).*", re.I)
_ONLY_TASKS = re.compile(rf"(?:and )?{TASK_WORD}\s*\d[\d\s,.–-]*", re.I)
_GLUE = re.compile(rf"\b(?:and|after)\b|[\W_]|{typed.AND}", re.I)
_SIZES = {
    "XS": "xs|extra[ -]small|x-small|tiny|trivial",
    "XL": "xl|extra[ -]large|x-large|very large",
    "S": f"s|small|{typed.SMALL}",
    "M": f"m|medium|{typed.MEDIUM}",
    "L": f"l|large|{typed.LARGE}",
}


@dataclass(frozen=True)
class TaskField:
    line: int
    value: str


@dataclass(frozen=True)
class Dependencies:
    ids: tuple[str, ...] = ()
    doubt: str = ""  # we read it, and say how
    fault: str = ""  # we cannot read it
    prose: bool = False  # it names no task at all


def fields(entry: PlanEntry, kind: str) -> Iterator[TaskField]:
    """The entry's `depends` or `size` values. Several may share a line, or be listed below their label."""
    lines = [entry.line, *entry.lines]
    for index, line in enumerate(lines):
        labels = [label for label in _FIELD.finditer(line.text) if _is_label(label, line, opens=not index)]
        for label, following in zip(labels, [*labels[1:], None], strict=False):
            if not (label[kind] or (kind == "depends" and (label["bare"] or label["aside"]))):
                continue
            value = _enclosed(line.text[label.end() : following.start() if following else None]).strip(" |·;")
            if line is entry.line:
                value = value.partition(". ")[0].rstrip(",")
            runs_on = any(_ONLY_TASKS.fullmatch(below.text) for below in lines[index + 1 : index + 2])
            if not following and (not value or runs_on or value.endswith((",", "，", " and"))):
                value = ", ".join([value, *_continuation(entry, index)]).strip(", ")
            yield TaskField(line.number, value)


def _is_label(label: re.Match[str], line: Line, *, opens: bool) -> bool:
    """Not the same word in a sentence, as in "Install the dependencies: flask", nor in a piece of code."""
    before, word = label.string[: label.start()].rstrip(), label[0].strip("*_ ")
    if line.in_code(label.end() - 1) or (label["bare"] and line.in_code(label.start())):
        return not before and label[0][0].isupper() and label.string[label.end() :].strip()[:1].isalnum()
    if label["aside"]:  # further down, the sentence may be about another task
        return opens
    if not before or label["bare"]:
        return True
    return word[-1] in ":：" and (not before[-1].isalpha() or label[0][0].isupper())


def _enclosed(value: str) -> str:
    """Up to the bracket that closes around the label, if one does."""
    depth = 0
    for bracket in re.finditer(r"[(（\[)）\]]", value):
        depth += 1 if bracket[0] in "(（[" else -1
        if depth < 0:
            return value[: bracket.start()]
    return value


def _continuation(entry: PlanEntry, index: int) -> Iterator[str]:
    label = [entry.line, *entry.lines][index]
    for position, line in enumerate(entry.lines[index:]):
        listed = line.item and line.depth > label.depth
        if line.level or _FIELD.match(line.text) or not (listed or (not position and not line.bold)):
            return
        yield re.sub(r"(?<=\d)\s*[:：](.*)", r" (\1)", _ASIDE.sub("", line.text))


def read_size(value: str) -> str | None:
    matches = (size for size, words in _SIZES.items() if re.match(rf"(?:{words})(?![a-z])", value, re.I))
    return next(matches, None)


def read_dependencies(value: str, task: str, names: TaskNames) -> Dependencies:
    if not value:
        return Dependencies(doubt="an empty `Depends on:` was read as: none")
    core = _ASIDE.sub(" ", value).strip(" *_") or value.strip("()（）")
    ids: list[str] = []
    doubt = False
    if not _NOTHING.match(core):
        words = _GLUE.sub("", REFERENCE.sub("", core))
        known = False
        for match in filter(stands_alone, REFERENCE.finditer(core)):
            if match["checkpoint"]:  # its title may stand in brackets
                whole = (each for each in REFERENCE.finditer(value) if each[0].strip() == match[0].strip())
                match = next(whole, match)
            if (named := names.expand(match, task)) is not None:
                ids += named
                known, doubt = True, doubt or _is_guess(match, task, names)
            elif match["word"] or match["group"] or match["checkpoint_label"] or not words:
                return Dependencies(fault=f"depends on `{match[0].strip()}`, which is not in the plan")
        if not known:
            return Dependencies(fault=f"has dependencies that name no task: `{value}`", prose=True)
        doubt |= bool(words)
    mentioned = (names.expand(match, task) for match in REFERENCE.finditer(value) if match["word"])
    doubt |= any(set(named or ()) - {task, *ids} for named in mentioned)
    found = tuple(dict.fromkeys(ids))
    return Dependencies(found, f"`{value}` was read as: {', '.join(found) or 'none'}" if doubt else "")


def _is_guess(match: re.Match[str], task: str, names: TaskNames) -> bool:
    """Whether the tasks were taken from their place in the plan, and not from their ids."""
    checkpoint = match["checkpoint"] and names.checkpoint(match, task)
    return bool(match["everything"] or match["group"] or (checkpoint and not names.named_by(checkpoint)))
