"""Reading a task's size and dependencies, as agents write them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from perpetuum.delivery.plan.entries import ID, PlanEntry
from perpetuum.phrases import typed

_DEPENDS = rf"depends(?: on)?|depends[-_]on|dependenc(?:y|ies)|deps|blocked by|prerequisites?|{typed.DEPENDS}"
_SIZE = rf"(?:estimated |est\. )?(?:size|scope|effort)|estimate|{typed.SIZE}"
_OTHER = r"files(?: likely)?(?: touched)?|acceptance(?: criteria)?|verification|verify|description|status"
_FIELD = re.compile(
    rf"(?<![\w-])(?:(?P<depends>{_DEPENDS})|(?P<size>{_SIZE})|{_OTHER})[*_]?\s*(?:[:：][*_]?|$)"
    r"|(?:^|[(（])(?P<bare>depends on) (?=task|none|#|t?\d)",
    re.I,
)
_NOTHING = re.compile(
    rf"(?:none|nothing|no(?: dependenc\w+|$)|n/?a|nil|independent)\b|[—–-]+$|\[\]$|{typed.NONE}", re.I
)
_ASIDE = re.compile(r"[(（][^()（）]*[)）]|\s[—–]\s(?!tasks?\s*\d|\d).*", re.I)
_WORD = rf"(?:tasks?|{typed.TASK})"
_THROUGH = rf"\s*(?:[-–—~～]|{typed.THROUGH}|\.\.+|to|through)\s*(?:{_WORD}\s*)?"
_REFERENCE = re.compile(
    r"(?P<everything>\ball(?: (?:the|previous|prior|preceding|earlier|above|tasks))*\W*$)"
    rf"|(?P<group>(?:phases?|milestones?|{typed.MILESTONE})\s*"
    r"(?P<label>\d+|[A-Z]\b)(?:\s*[-–]\s*(?P<last_label>\d+|[A-Z]\b))?)"
    rf"|(?P<word>{_WORD}[\s#-]*|#)?(?(word)|(?<![A-Za-z\d.]))"
    rf"(?P<first>{ID}|(?-i:[A-Z]))(?:{_THROUGH}(?P<last>{ID}))?(?![A-Za-z\d])",
    re.I,
)
_ONLY_TASKS = re.compile(rf"(?:and )?{_WORD}\s*\d[\d\s,.–-]*", re.I)
_GLUE = re.compile(rf"\band\b|[\W_]|{typed.AND}", re.I)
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
        labels = [label for label in _FIELD.finditer(line.text) if _is_label(label)]
        for label, following in zip(labels, [*labels[1:], None], strict=False):
            if not (label[kind] or (kind == "depends" and label["bare"])):
                continue
            value = line.text[label.end() : following.start() if following else None].strip(" |·;")
            if line is entry.line:
                value = value.rstrip(")）],")
            runs_on = any(_ONLY_TASKS.fullmatch(below.text) for below in lines[index + 1 : index + 2])
            if not following and (not value or runs_on or value.endswith((",", "，", " and"))):
                value = ", ".join([value, *_continuation(entry, index)]).strip(", ")
            yield TaskField(line.number, value)


def _is_label(label: re.Match[str]) -> bool:
    """Not the same word in a sentence, as in "Install the dependencies: flask"."""
    before = label.string[: label.start()].rstrip()
    if not before or label["bare"]:
        return True
    return label[0].rstrip("*_")[-1] in ":：" and (not before[-1].isalpha() or label[0][0].isupper())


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


def sort_key(task: str) -> tuple[str, ...]:
    """Equal for `01` and `1`, and in the order that a person counts in."""
    return tuple(part.zfill(6) if part.isdigit() else part for part in re.findall(r"\d+|\D", task.casefold()))


def read_dependencies(
    value: str, task: str, known: Mapping[tuple[str, ...], str], groups: Mapping[str, Sequence[str]]
) -> Dependencies:
    """`known` holds every task's id under its sort key, in the plan's order."""
    if not value:
        return Dependencies(doubt="an empty `Depends on:` was read as: none")
    core = _ASIDE.sub(" ", value).strip(" *_") or value.strip("()（）")
    ids: list[str] = []
    doubt = False
    if not _NOTHING.match(core):
        for match in filter(_stands_alone, _REFERENCE.finditer(core)):
            if named := _expand(match, task, known, groups):
                ids += named
                doubt |= bool(match["everything"] or match["group"])
            elif match["word"] or match["group"] or not _GLUE.sub("", _REFERENCE.sub("", core)):
                return Dependencies(fault=f"depends on `{match[0].strip()}`, which is not in the plan")
        if not ids:
            return Dependencies(fault=f"has dependencies that name no task: `{value}`", prose=True)
        doubt |= bool(_GLUE.sub("", _REFERENCE.sub("", core)))
    mentioned = (match for match in _REFERENCE.finditer(value) if match["word"])
    doubt |= any(set(_expand(match, task, known, groups)) - {task, *ids} for match in mentioned)
    found = tuple(dict.fromkeys(ids))
    return Dependencies(found, f"`{value}` was read as: {', '.join(found) or 'none'}" if doubt else "")


def _stands_alone(match: re.Match[str]) -> bool:
    """Not the number in "Python 3"."""
    word = re.search(r"([A-Za-z]+) +$", match.string[: match.start()])
    return not (word and match["first"] and not match["word"]) or word[1].casefold() in {"and", "or", "after"}


def _expand(
    match: re.Match[str], task: str, known: Mapping[tuple[str, ...], str], groups: Mapping[str, Sequence[str]]
) -> list[str]:
    if match["everything"]:
        ids = list(known.values())
        return ids[: ids.index(task)]
    if match["group"]:
        labels, ends = (
            list(groups),
            [match["label"].casefold(), (match["last_label"] or match["label"]).casefold()],
        )
        if not set(ends) <= set(labels):
            return []
        span = labels[labels.index(ends[0]) : labels.index(ends[1]) + 1]
        return [member for label in span for member in groups[label] if member != task]
    first, last = match["first"], match["last"]
    if not last and sort_key(first) not in known:
        first, _, last = first.partition("-")  # `1-3` is a range, unless a task has that very id
    low, high = (_find(end, known) for end in (first, last or first))
    if not low or not high:
        return []
    return [known[low]] if low == high else [known[key] for key in sorted(known) if low <= key <= high]


def _find(task: str, known: Mapping[tuple[str, ...], str]) -> tuple[str, ...] | None:
    """`T3` and `3` are the same task, unless the plan has both."""
    keys = map(sort_key, (task, task.casefold().removeprefix("t"), f"t{task}"))
    return next((key for key in keys if key in known), None)
