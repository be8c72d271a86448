"""A Markdown checklist, with what its lines and headings say of status, priority and order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.token import Token

from perpetuum.commands.importing.listed import ListedWork
from perpetuum.errors import Refused
from perpetuum.formats.markdown import one_line, printable
from perpetuum.harness.stories.links import named_priority
from perpetuum.i18n import translate, typed

_MOST_LINES = 20_000
_BOX = re.compile(r"\[([ xX✓✔/~!?>-])\]\s+(\S.*)", re.DOTALL)
# As people type a box, or as a notes app copies it: `-[ ] a`, `- [ ]a`, `[] a`, `• [ x] a`, `☐ a`.
_TYPED_BOX = re.compile(
    r"(?m)^([ \t>]*)(?:([-*+]|\d+[.)])|[•–])? *(?:\[ *([xX✓✔/~-]?) *\](?![(:\[])|([☐☑☒])) *"
)
_MARKS = {
    " ": "",
    "/": "in progress",
    "~": "in progress",
    "-": "cancelled",
    "!": "[!]",
    "?": "[?]",
    ">": "[>]",
}
_OPEN_BOX = re.compile(r"(?m)^[ \t>]*(?:[-*+]|\d+[.)]) \[[ /~!?>]\] ")
_TASK_HEADING = re.compile(rf"(?i)\W*((?:task|story|{typed.TASK}) ?#?\d[\d.]*|US-?\d+)\b")
_LEVEL = r"P\d|critical|urgent|high|medium|low"
_LEADING_PRIORITY = re.compile(
    rf"(?i)(?:[*_]*[\[(]({_LEVEL})[\])][*_:]*|[*_]*(P\d)[*_]*(?::|\s[-–—])?[*_]*"
    rf"|[*_]*({_LEVEL})[*_]*:[*_]*)\s+"
)
_PRIORITY = re.compile(
    rf"(?i)[\[(#*`]({_LEVEL})[\])*`]|#(P\d)\b|\b({_LEVEL})[ -]priority\b|\bpriority[*_]*[:：][*_ ]*(\w+)"
    r"|\s[-–—|] +(P\d)$|([🔺⏫🔼🔽⏬]|^\((?-i:[A-Z])\)(?= ))"
)
_PRIORITY_LINE = re.compile(r"(?i)\bpriority[*_]*[:：][*_\W]*(\w+)")
_STATUS = re.compile(
    r"(?im)(?:^[\W_]*|[(\[])status[*_]*[:：][*_\W]*(\w[\w '-]*)"
    r"|[(\[](blocked|deferred|on hold|wip)[)\]]"
)
_STATUS_TAG = r"DONE|COMPLETED?|CANCELL?ED|BLOCKED|DEFERRED|ON HOLD|WIP|IN PROGRESS|SKIPPED"
_TITLED_STATUS = re.compile(
    rf"[(\[]((?i:{_STATUS_TAG}))[)\]]|^\W*({_STATUS_TAG})[*_]*:|\s[-–—] +({_STATUS_TAG})\W*$"
    r"|(^~~.+~~|^[✅❌]|[✅❌]$)"
)
_SUBTASK = re.compile(r"(?m)^([ \t]*)(?:[-*+]|\d+[.)]) \[.\] .*(?:\n\1[ \t].*)*")
_SECTION_KEY = re.compile(r"(?im)^[\W_]*(status|priority|depends on|dependencies|blocked by)[*_]*[:：]")
_AFTER = re.compile(
    r"(?im)(?:\b(?:depends on|blocked by)[*_]*[:：]?|\((?:after|requires) "
    rf"|(?:^[\W_]*|[(\[])(?:depends on|dependencies|depends|deps|after|requires|{typed.DEPENDS})[*_]*[:：])"
    r"[*_ \t]*(.+|(?:\n[ \t]*[-*+] (?!\[).+)*)"
)
_NOTHING = re.compile(rf"|none|nothing|-|n/a|{typed.NONE}")
_OTHER_LINKS = re.compile(r"(?im)^[\W_]*(parent|epic|blocks|before|order)[*_]*[:：]")
_HEADED_STATUS = re.compile(
    r"(?i)\W*(done|completed|cancell?ed|won't do|blocked|deferred|on hold|someday|maybe|icebox|in progress"
    r"|finished|archived?|future|later|out of scope)\b(?: (?:tasks|items|work|ideas))?(?:\W*$|\s*[(/])"
)
_ORDERED = re.compile(rf"(?i)\W*((phase|milestone|stage|sprint|step|{typed.MILESTONE}) ?\d|T\d{{3}}\b)")


@dataclass(frozen=True)
class _Item:
    title: str
    body: str
    status: str
    above: tuple[str, ...]  # the headings and plain list items that it stands under, outermost first
    section_keys: tuple[str, ...]  # such as `Priority`, on a line of its own under one of those headings


def read_checklist(path: Path, text: str, language: str) -> list[ListedWork]:
    """Return a Story for each `Task 1:` heading, and for each outermost box that is under none."""
    if (count := text.count("\n")) > _MOST_LINES:
        raise Refused(f"{path} has {count:,} lines, and a checklist may have {_MOST_LINES:,}. Split it.")
    text = re.sub(r"[^\S\n\t]", " ", printable(text))
    tokens = MarkdownIt("commonmark").parse("\n".join(_outdented(_TYPED_BOX.sub(_plain_box, text))))
    found, titles, sources = [], Counter[str](), dict[str, str]()
    for item in _items(tokens, [line.rstrip() for line in text.split("\n")]):
        titles[item.title.lower()] += 1
        again = f" ({''.join(item.above[-1:])})" if titles[item.title.lower()] > 1 else ""
        work = _read_item(f"{path.name}: {item.title}{again}", item, language)
        found.append(work)
        for name in _names(work.title):
            sources.setdefault(name, work.source)
    return [_linked(work, sources) for work in found]


def _items(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[_Item]:
    end, headings, bullets = 0, dict[str, str](), list[tuple[int, str]]()
    keys: dict[str, list[str]] = {}  # by the tag of their heading
    for number, token in enumerate(tokens[:-2]):
        if not token.map or (start := token.map[0]) < end:
            continue
        if token.type == "heading_open":
            title = one_line(tokens[number + 1].content)
            headings = {tag: each for tag, each in headings.items() if tag < token.tag}
            keys = {tag: each for tag, each in keys.items() if tag < token.tag}
            if _TASK_HEADING.match(title):
                end = next(_section_ends(tokens, number), len(lines))
                body = "\n".join(lines[token.map[1] : end]).strip("\n")
                boxes = _TYPED_BOX.sub(_plain_box, body)
                done = re.search(r"✅|\[[xX]\]", title) or (
                    "[x] " in boxes.lower()
                    and not _OPEN_BOX.search(boxes)
                    and not _STATUS.search(_own_text(body))
                )
                yield _Item(
                    title, body, "done" if done else "", tuple(headings.values()), (*chain(*keys.values()),)
                )
            else:
                headings[token.tag] = title
                if token.markup == "-":  # Front matter is parsed as an underlined heading.
                    keys.setdefault("", []).extend(_SECTION_KEY.findall(tokens[number + 1].content))
        elif token.type == "paragraph_open" and not token.level:
            found = _SECTION_KEY.findall(tokens[number + 1].content)
            keys.setdefault(max(headings, default=""), []).extend(found)
        elif token.type == "list_item_open":
            bullets = [each for each in bullets if each[0] > start]
            words = tokens[number + 2].content
            if box := _BOX.match(words):
                end, above = token.map[1], (*headings.values(), *(each for _, each in bullets))
                body = dedent("\n".join(lines[start + 1 : end])).strip("\n")
                title = one_line(box[2].partition("\n")[0])
                yield _Item(title, body, _MARKS.get(box[1], "done"), above, (*chain(*keys.values()),))
            else:
                bullets.append((token.map[1], one_line(words)))


def _section_ends(tokens: Sequence[Token], heading: int) -> Iterator[int]:
    for number in range(heading + 1, len(tokens)):
        token = tokens[number]
        if token.type == "heading_open" and token.map and token.tag <= tokens[heading].tag:
            yield token.map[0]


def _own_text(body: str) -> str:
    """Return it without its boxes, whose status and priority are not the item's."""
    return _SUBTASK.sub("", _TYPED_BOX.sub(_plain_box, body))


def _read_item(source: str, item: _Item, language: str) -> ListedWork:
    own, leading = _own_text(item.body), _LEADING_PRIORITY.match(item.title)
    work = ListedWork(source, item.title[leading.end() if leading else 0 :], item.body)
    stated = _STATUS.search(f"{item.title}\n{own}") or _TITLED_STATUS.search(item.title)
    stated = stated or next(filter(None, map(_HEADED_STATUS.match, item.above[::-1])), None)
    work = work.with_status(item.status or _word(stated))
    headed = (re.search(r"\bP\d\b()", each) or _PRIORITY.search(each) for each in item.above[::-1])
    priority = leading or _PRIORITY.search(item.title) or _PRIORITY_LINE.search(own)
    priority = priority or next(filter(None, headed), None)
    levels = (each for each in item.above[::-1] if named_priority(each))
    work = work.with_priority(_word(priority) or next(levels, ""))
    work = replace(work, has_open_parts=bool(_OPEN_BOX.search(item.body)))
    if any(map(_ORDERED.match, (item.title, *item.above))) or _TASK_HEADING.match(item.title):
        work = work.doubting(
            "This looks like a plan, which `perpetuum deliver` would run in its order. "
            "As Stories, these wait only for the dependencies that they state"
        )
    work = work.doubting(*(f"`{key}:` was not acted on" for key in _OTHER_LINKS.findall(item.body)))
    work = work.doubting(*(f"`{key}:` above the items was not acted on" for key in item.section_keys))
    under = translate(language, "Listed under: {headings}", headings=" > ".join(item.above))
    return replace(work, summary=under if item.above else "", is_history=not work.status.is_open)


def _word(found: re.Match[str] | None) -> str:
    return next(filter(None, found.groups()), found[0]).strip() if found else ""


def _key(name: str) -> str:
    return re.sub(
        r"^(task|story) ?#?(?=\d)", "", one_line(re.sub(r"[*`\"“”]", "", name)).strip(" _.#()[]").lower()
    )


def _names(title: str) -> Iterator[str]:
    """Return what another item may call this one: its title, its id, or its title without the id."""
    whole = _key(_AFTER.sub("", title))
    yield whole
    whole = _key(re.sub(rf"(?i)[\[(](?:{_LEVEL}|{_STATUS_TAG})[\])]?|[-–—] P\d$", "", whole))
    yield whole
    if found := re.match(r"([a-z]*-?\d+(?:\.\d+)*)[.:：)]*\s+(.+)", whole):
        yield from map(_key, found.groups())


def _linked(work: ListedWork, sources: dict[str, str]) -> ListedWork:
    after: list[str] = []
    for stated in _AFTER.findall(f"{work.title}\n{work.body}"):
        names = re.findall(r"\n\s*[-*+] (.+)", stated) or [stated]
        if "\n" not in stated and _key(stated) not in sources:
            names = re.split(r"[,;，、)]| and ", stated)
        after += (sources.get(key, f"`{key}`") for key in map(_key, names) if not _NOTHING.fullmatch(key))
    return replace(work, after=tuple(each for each in after if each != work.source))


def _outdented(text: str) -> Iterator[str]:
    """A checklist that is indented under a heading or a sentence would be read as code."""
    margin, in_list = "", False
    for line in text.split("\n"):
        if item := re.match(r"([ \t]*)([-*+]|\d+[.)])\s", line):
            if not in_list or not line.startswith(margin):
                margin = item[1]
            in_list = True
        elif line[:1].strip():
            margin, in_list = "", False
        yield line.removeprefix(margin)


def _plain_box(found: re.Match[str]) -> str:
    indent, bullet, mark, symbol = found.groups()
    return f"{indent}{bullet or '-'} [{mark or (' ' if symbol in (None, '☐') else 'x')}] "
