"""Finding where a plan states an order outside its `Depends on:` lines: in prose, a table or a diagram."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise

from perpetuum.delivery.plan.outline import Line, Outline
from perpetuum.delivery.plan.references import Mention, TaskNames
from perpetuum.i18n import typed

_AFTER = (
    r"\b(?:depend(?:s|ent|ing)?(?: (?:up)?on)?|dependenc(?:y|ies)|deps|"
    r"(?:(?:not|blocked|waits?)(?: \w+){0,3}) until|not before|after|once"
    r"|requires?|needs|follows|blocked by|waits? (?:for|on)|builds on"
    rf"|prereq(?:uisite)?s?(?! (?:for|of|to)))\b|{typed.AFTER}"
)
_BEFORE = (
    r"\b(?:before|(?:un)?blocks|precedes|prior to|prerequisites? (?:for|of|to)|(?:required|needed) by)\b"
    rf"|{typed.BEFORE}"
)
_LINK = re.compile(
    rf"(?P<after>{_AFTER})|(?P<before>{_BEFORE})|(?P<first>\bfirst\b(?! \w)|{typed.FIRST})"
    r"|(?P<arrow>[-=─]>|[→⟶⇒←▶►]|<-|\bthen\b)",
    re.I,
)
_DENIED = re.compile(rf"(?:\b(?:not|no|never|nor|without|nothing)|n't|{typed.NOT})(?: \w+){{0,2}} ?$", re.I)
_SECTION = re.compile(rf"dependenc|\border\b|sequenc|critical path|\bwaves?\b|{typed.ORDER}", re.I)
_STEP = re.compile(r'\W*(?:wave|batch|round|step)\s*\d|.*"tasks":', re.I)
_IN_TURN = re.compile(
    r"\btasks\b.{0,40}(?:\bin (?:this |strict |numerical )?(?:order(?! to)|sequence)"
    r"|sequential|one at a time)",
    re.I,
)
_REACH = 40  # characters between such a word and the task that it means


@dataclass(frozen=True)
class StatedOrder:
    line: int
    text: str
    earlier: tuple[str, ...]
    later: tuple[str, ...]
    loose: bool = False  # a diagram: it may point either way, and need not link every pair


def stated_orders(outline: Outline, names: TaskNames, owners: Mapping[int, str]) -> Iterator[StatedOrder]:
    """`owners` has, by line, the task that the line belongs to."""
    section = 0  # the level of the heading about order that we are under
    about: list[Line] = []
    header: list[str] = []
    for line in _with_diagrams(outline):
        owner = owners.get(line.number)
        if line.level and (not section or line.level <= section or owner):
            section = line.level if line.level > 1 and _SECTION.search(line.text) else 0
        bare = bool(section and not owner)
        if line.raw.startswith("```") and not (bare or line.raw == "```mermaid"):
            continue
        if bare:
            about.append(line)
        if line.row and header:
            yield from _in_row(line, header, names)
        header = (header or line.text.split("|")) if line.row else []
        if _LINK.search(line.text):
            for clause in re.split(r"[.;](?: |$)|[。；]| \| ", line.text):
                yield from _in_clause(line, clause, list(names.mentions(clause, bare=bare)), owner)
        if not owner and _IN_TURN.search(line.text) and not _is_partial(line.text, names):
            yield from (StatedOrder(line.number, line.text, (a,), (b,)) for a, b in pairwise(names.lines))
    yield from _in_layout(about, names)


def _with_diagrams(outline: Outline) -> list[Line]:
    """The prose and, marked by their fence as `raw`, the lines of code."""
    code = (
        Line(number, text, raw=f"```{fence.language}")
        for fence in outline.fences
        for number, text in enumerate(fence.lines, fence.number + 1)
    )
    return sorted([*outline.lines, *code], key=lambda line: line.number)


def _is_partial(text: str, names: TaskNames) -> bool:
    """Whether a sentence about working in order is about some tasks only."""
    return bool(re.search(r"parallel|\[P\]|same|within|not\b", text, re.I)) or any(names.mentions(text))


def _in_clause(line: Line, clause: str, named: Sequence[Mention], owner: str | None) -> Iterator[StatedOrder]:
    links = list(_LINK.finditer(clause)) if named else []
    own = (owner,) if owner else ()
    for index, link in enumerate(links):
        if _DENIED.search(clause[max(0, link.start() - _REACH) : link.start()]):
            continue
        start = links[index - 1].end() if index and link["arrow"] else 0
        stop = links[index + 1].start() if index + 1 < len(links) else len(clause)
        left = [each for each in named if start <= each.start and each.end <= link.start()]
        reach = min(stop, link.end() + _REACH)
        right = next((each.ids for each in named if link.end() <= each.start < reach), ())
        subject = left[-1].ids if left and (not own or not left[-1].start) else own
        if link["arrow"]:
            earlier, later = left[-1].ids if left else (), right
        elif link["first"]:
            near = left and re.fullmatch(r"(?: \w+){0,4} ?", clause[left[-1].end : link.start()])
            earlier, later = left[-1].ids if near else (), own or (left[0].ids if left[1:] else right)
        else:
            earlier, later = (right, subject) if link["after"] else (subject, right)
        yield StatedOrder(line.number, line.text, earlier, later, loose=bool(link["arrow"]))


def _in_row(line: Line, header: Sequence[str], names: TaskNames) -> Iterator[StatedOrder]:
    first, *cells = line.text.split("|")
    if not re.search(rf"task|\bid\b|#|{typed.TASK}", header[0], re.I) and not names.named_in(first):
        return
    for title, cell in zip(header[1:], cells, strict=False):
        if (link := _LINK.search(title)) and (link["after"] or link["before"]):
            own, others = names.named_in(first, bare=True), names.named_in(cell, bare=True)
            earlier, later = (others, own) if link["after"] else (own, others)
            yield StatedOrder(line.number, line.text, earlier, later)


def _in_layout(lines: Sequence[Line], names: TaskNames) -> Iterator[StatedOrder]:
    """An order that is drawn over several lines: numbered steps, waves or a tree."""
    step: tuple[str, ...] = ()
    branches: list[Mention] = []
    for line in lines:
        if line.level or line.ordinal == "1":
            step, branches = (), []
        text = line.text.partition('"tasks":')[2] or line.text
        if not (named := list(names.mentions(text, bare=text != line.text))):
            continue
        if line.ordinal or _STEP.match(line.text):
            yield StatedOrder(line.number, line.text, step, named[0].ids, loose=not line.ordinal)
            step = tuple(id for each in named for id in each.ids)
        branches = [each for each in branches if each.start < named[0].start]
        if branches and re.fullmatch(r"[\s│|]*[├└][─>→►▶\s]*", text[: named[0].start]):
            yield StatedOrder(line.number, line.text, branches[-1].ids, named[0].ids, loose=True)
        branches.append(named[0])


class Precedence:
    """Which tasks are sure to be merged before which, by their dependencies and their milestones."""

    def __init__(self, milestones: Sequence[Sequence[str]], needs: Mapping[str, Sequence[str]]) -> None:
        self.bit = {task: 1 << number for number, task in enumerate(needs)}
        self.before: dict[str, int] = {}  # a set of bits
        done = 0
        for members in milestones:
            self.before |= dict.fromkeys(members, done)
            done |= self._bits(members)
        for task in TopologicalSorter(needs).static_order():
            for needed in needs[task]:
                self.before[task] |= self.before[needed] | self.bit[needed]

    def breach(self, order: StatedOrder) -> tuple[str, str] | None:
        """A task that may start too early for that order, and the one that it should wait for."""
        both = set(order.earlier) & set(order.later)
        earlier = [task for task in order.earlier if task not in both]
        wanted = self._bits(earlier)
        for task in order.later if earlier else ():
            missing = wanted & ~self.before[task]
            if task in both or not missing:
                continue
            linked = missing != wanted or any(self.before[each] & self.bit[task] for each in earlier)
            if not (order.loose and linked):
                return task, next(each for each in earlier if missing & self.bit[each])
        return None

    def _bits(self, tasks: Sequence[str]) -> int:
        return sum(self.bit[task] for task in set(tasks))
