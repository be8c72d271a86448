"""A whole file as sections of entries. Every line that is read is written back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter

from perpetuum.formats.values import Language
from perpetuum.harness.desk.entry import Entry, read_facts, trimmed
from perpetuum.harness.desk.items import LAYOUTS, ItemKind, Layout, Part
from perpetuum.harness.desk.replies import ANCHOR, FACTS, ID, in_fence, is_decoration
from perpetuum.i18n import N_, translate, typed

_HEADING = re.compile(r"#{2,3} ")
_ITEM_HEADING = re.compile(rf"#{{2,4}} +(?:\[x\]|\W){{0,9}}({ID})")
_HINT = re.compile(r"<!--.*?-->")
_RESTYLED = re.compile(rf"(?P<level>##? +)?(?P<title>[^#{{<\[]++)(?:{ANCHOR}|[# ])*+")
_UNDERLINE = re.compile(r"(?:=+|-+) *")
_TITLES = {
    ItemKind.INSTRUCTION: N_("Inbox"),
    ItemKind.QUESTION: N_("Questions"),
    ItemKind.ESCALATION: N_("Escalations"),
}
_HINTS = {
    ItemKind.INSTRUCTION: N_("Your instructions to the team. It notes under each one what it did."),
    ItemKind.QUESTION: N_(
        "Type your answer under a question and save, or run: perpetuum answer PROJECT ID TEXT"
    ),
    ItemKind.ESCALATION: N_(
        "Once a fault is fixed, type a word under it and save, or run: perpetuum resolve PROJECT ID"
    ),
}
_REPLY_HINTS = {
    ItemKind.INSTRUCTION: N_("Type at the end of this file, or run: perpetuum tell PROJECT TEXT"),
    ItemKind.QUESTION: N_("You can also answer here. Start the line with the question's id and a colon."),
    ItemKind.ESCALATION: N_("You can also reply here. Start the line with the escalation's id and a colon."),
}


@dataclass
class SheetSection:
    lead: list[str]  # its heading and hint
    entries: list[Entry] = field(default_factory=list)
    placeholder: bool = False

    def render(self) -> list[str]:
        entries = [text for entry in self.entries if (text := entry.render())]
        return [*self.lead, *(entries or [typed.EMPTY_SECTION] * self.placeholder)]


@dataclass
class Sheet:
    kind: ItemKind
    language: str
    sections: dict[Part, SheetSection]
    inherited: bool  # from the earlier perpetuum, whose own entries are prose like the human's

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.kind, self.language]

    @property
    def heading(self) -> str:
        return f"# {translate(self.language, _TITLES[self.kind])}"

    def entries(self) -> Iterator[Entry]:
        return (entry for section in self.sections.values() for entry in section.entries if entry.id)

    def move(self, entry: Entry, part: Part) -> None:
        if not any(other is entry for other in self.sections[part].entries):
            self.remove(entry)
            self.sections[part].entries.append(entry)

    def remove(self, *entries: Entry) -> None:
        gone = set(map(id, entries))
        for section in self.sections.values():
            section.entries = [other for other in section.entries if id(other) not in gone]

    def render(self) -> str:
        return "\n\n".join(text for section in self.sections.values() for text in section.render()) + "\n"


def parse_sheet(kind: ItemKind, text: str, language: str) -> Sheet:
    lines = _with_plain_headings(kind, text.split("\n"))
    starts = _section_starts(kind, lines)
    bounds = [0, *starts.values(), len(lines)]
    parts = [Part.TOP, *starts]
    ours, seen = {found[1] for chunk in _chunks(lines) if (found := _item_heading(chunk))}, set[str]()
    sections = {}
    for part, start, end in zip(parts, bounds, bounds[1:], strict=False):
        lead, body = _lead(lines[start:end], part)
        entries = _entries(body, seen, taken=ours if part is Part.OPEN else None)
        sections[part] = SheetSection(lead, entries, placeholder=_drop_placeholders(entries))
    hinted = any(_HINT.match(line) for section in sections.values() for line in section.lead)
    sheet = Sheet(kind, language, sections, inherited=bool(starts) and not hinted)
    _add_missing_sections(sheet)
    return sheet


def _with_plain_headings(kind: ItemKind, lines: list[str]) -> list[str]:
    """Return the lines with our own headings as we write them, where a formatter has restyled one."""
    ours = {translate(language, _TITLES[kind]): "#" for language in Language} if lines[0][:1] != "#" else {}
    ours |= {title: "##" for language in Language for title in LAYOUTS[kind, language].sections.values()}
    lacking = {title: plain for title, level in ours.items() if (plain := f"{level} {title}") not in lines}
    lines, starts = [*lines], tuple(start + title for title in lacking for start in ("", "## "))
    # From the end, since a section follows whatever was typed like its title under an item.
    for number in reversed(range(len(lines))):
        found = lines[number].startswith(starts) and _RESTYLED.fullmatch(lines[number])
        if found and (title := found["title"].strip()) in lacking:
            if found["level"]:
                lines[number] = lacking.pop(title)
            elif _UNDERLINE.fullmatch("".join(lines[number + 1 : number + 2])):
                lines[number : number + 2] = [lacking.pop(title)]
    return lines


def _section_starts(kind: ItemKind, lines: list[str]) -> dict[Part, int]:
    titles = {
        f"## {title}": part
        for (owner, _), layout in LAYOUTS.items()
        if owner is kind
        for part, title in layout.sections.items()
    }
    filled = [(number, line.rstrip()) for number, line in enumerate(lines) if line.strip()]
    found: dict[Part, list[tuple[int, int]]] = {part: [] for part in Part}
    # When the human has typed one of our headings too, the real one is followed by something of ours.
    for (number, line), (_, after) in pairwise([*filled, (len(lines), typed.EMPTY_SECTION)]):
        if part := titles.get(line):
            ours = after in titles or after == typed.EMPTY_SECTION or _ITEM_HEADING.match(after)
            found[part].append((2 if part is Part.REPLIES and _HINT.match(after) else bool(ours), number))
    # Among equals, the open items reach as far as they can, so that what is typed under one stays there.
    starts = {}
    if found[Part.OPEN]:
        starts[Part.OPEN] = max(found[Part.OPEN], key=itemgetter(0))[1]
    if replies := found[Part.REPLIES]:
        starts[Part.REPLIES] = (max(replies) if max(replies)[0] == 2 else max(replies, key=itemgetter(0)))[1]
    if closed := found[Part.CLOSED]:
        end = starts.get(Part.REPLIES, len(lines))
        starts[Part.CLOSED] = max(closed, key=lambda each: (each[1] < end, each))[1]
    return dict(sorted(starts.items(), key=itemgetter(1)))


def _lead(lines: list[str], part: Part) -> tuple[list[str], list[str]]:
    lead, body = [], trimmed(lines)
    first = next((number for number, line in enumerate(body) if not is_decoration(line)), 0)
    if body and (part is not Part.TOP or body[first].startswith("# ")):
        lead, body = ["\n".join(body[: first + 1])], trimmed(body[first + 1 :])
    for number, line in enumerate(body):
        if _ITEM_HEADING.match(line):
            break
        if hint := _HINT.match(line):
            return [*lead, hint[0]], [*body[:number], line[hint.end() :].strip(), *body[number + 1 :]]
    return lead, body


def _chunks(lines: list[str]) -> list[list[str]]:
    chunks: list[list[str]] = []
    for line in lines:
        if not chunks or _HEADING.match(line) or _ITEM_HEADING.match(line):
            chunks.append([])
        chunks[-1].append(line)
    return chunks


def _item_heading(chunk: list[str]) -> re.Match[str] | None:
    return _ITEM_HEADING.match(chunk[0]) if any(map(FACTS.match, chunk)) else None


def _entries(lines: list[str], seen: set[str], taken: set[str] | None) -> list[Entry]:
    """A heading typed under an item belongs to it, unless it brings a new id among the open items."""
    entries: list[Entry] = []
    for chunk in _chunks(lines):
        named = _ITEM_HEADING.match(chunk[0])
        new = taken is not None and named is not None and named[1] not in taken
        if (heading := _item_heading(chunk)) and heading[1] not in seen:
            seen.add(heading[1])
            entries.append(_claimed(heading[1], chunk))
        elif entries and ((entries[-1].id and not new) or in_fence(entries[-1].lines)):
            entries[-1].lines += chunk
        else:
            entries.append(Entry(lines=chunk))
    return entries


def _claimed(item_id: str, chunk: list[str]) -> Entry:
    at = next(number for number, line in enumerate(chunk) if FACTS.match(line))
    facts, beside = read_facts(chunk[at])
    return Entry(item_id, chunk[0], facts, [*trimmed([*chunk[1:at], beside]), *chunk[at + 1 :]])


def _drop_placeholders(entries: list[Entry]) -> bool:
    if not entries or entries[0].id or typed.EMPTY_SECTION not in map(str.strip, entries[0].lines):
        return False
    entries[0].lines = [line for line in entries[0].lines if line.strip() != typed.EMPTY_SECTION]
    return True


def _add_missing_sections(sheet: Sheet) -> None:
    layout, top = sheet.layout, sheet.sections[Part.TOP]
    if len(sheet.sections) == 1:
        top.lead = top.lead or [sheet.heading, _comment(sheet, _HINTS)]
    for part, title in layout.sections.items():
        if part not in sheet.sections:
            hint = [_comment(sheet, _REPLY_HINTS)] if part is Part.REPLIES and not sheet.inherited else []
            sheet.sections[part] = SheetSection([f"## {title}", *hint])
    # So that the end of the file is always the human's to type in.
    sheet.sections[Part.REPLIES] = sheet.sections.pop(Part.REPLIES)


def _comment(sheet: Sheet, hints: dict[ItemKind, str]) -> str:
    """Return the sheet's hint as a comment, which marks it as not the human's."""
    return f"<!-- {translate(sheet.language, hints[sheet.kind])} -->"
