"""Making sense of text that was typed into a file by hand. It may be moved, but is never reworded."""

import re
from itertools import count

from perpetuum.harness.desk_entry import ID, REPLY_LABELS, Entry, digest, heading_of, trimmed
from perpetuum.harness.desk_items import ItemState, Kind, Part
from perpetuum.harness.desk_sheet import Sheet, in_fence

_ID = re.compile(ID, re.IGNORECASE)
_ADDRESS = re.compile(
    rf"(?:[#*_`\[(\s-]|\d\.){{0,12}}"
    r"(?:(?:re|for|on|about|answer(?: to)?|reply(?: to)?|回答|回复|关于)[:：\s]*)?"
    rf"[*_`\[(]*{ID}(?:(?:[*_`\s,，、&和]|and){{1,9}}{ID})*",
    re.IGNORECASE,
)
_STORY = re.compile(r"(?<![A-Za-z0-9])S-\d{8}-[A-Za-z0-9_-]+")


def interpret(sheet: Sheet) -> Sheet:
    """Give every piece of typed text an item to belong to, and put each item where its state says."""
    if sheet.kind is Kind.INSTRUCTION:
        _find_instructions(sheet)
        return sheet
    # The earlier perpetuum never removed a reply, so until we have written, any of them may be old.
    recent = not sheet.inherited or any(sheet.entries())
    _adopt_prose(sheet)
    for entry in sheet.sections[Part.CLOSED].entries:
        if entry.id:
            entry.facts.setdefault("closed", "")  # if it is missing, the human has moved the entry here
    for lines in _take_replies(sheet):
        _deliver(sheet, lines, recent=recent)
    for entry in list(sheet.entries()):
        sheet.move(entry, Part.OPEN if entry.item().state is ItemState.OPEN else Part.CLOSED)
    return sheet


def ids_in(text: str) -> list[str]:
    return list(dict.fromkeys(found.capitalize() for found in _ID.findall(text)))


def _addressed(line: str) -> list[str]:
    """The ids that a line starts with."""
    return ids_in(address[0]) if (address := _ADDRESS.match(line)) else []


def _is_typed(sheet: Sheet, part: Part, entry: Entry) -> bool:
    return not entry.id and bool(trimmed(entry.lines)) and (part is Part.REPLIES or not sheet.inherited)


def _derived_id(sheet: Sheet, letter: str, lines: list[str]) -> str:
    """The same on every reading, so reading need not write. It changes when the words do."""
    taken = {entry.id for entry in sheet.entries()}
    candidates = (f"{letter}-{digest(' '.join([sheet.kind, str(salt), *lines]))}" for salt in count())
    return next(candidate for candidate in candidates if candidate not in taken)


def _find_instructions(sheet: Sheet) -> None:
    new = sheet.sections[Part.REPLIES]
    new.entries = [piece for entry in new.entries for piece in _split_after_quote(entry)]
    for part, section in sheet.sections.items():
        for entry in section.entries:
            if _is_typed(sheet, part, entry):
                entry.id, entry.facts = _derived_id(sheet, "I", entry.lines), {"form": "typed"}


def _split_after_quote(entry: Entry) -> list[Entry]:
    """What is typed at the end of the inbox is a new instruction, not more of the last one."""
    if "opened" not in entry.facts or "absorbed" in entry.facts:
        return [entry]
    lines = trimmed(entry.lines)
    end = next((n for n, line in enumerate(lines) if n and not line.startswith(">")), len(lines))
    entry.lines = lines[:end]
    return [entry, Entry(lines=lines[end:])]


def _adopt_prose(sheet: Sheet) -> None:
    """Turn open entries that are free prose into items, with a place for the answer."""
    section = sheet.sections[Part.OPEN]
    section.entries = [piece for entry in section.entries for piece in _split_list(entry)]
    for entry in section.entries:
        lines = trimmed(entry.lines)
        if entry.id or not lines or not (sheet.inherited or lines[0].startswith("#")):
            continue
        known = {other.id for other in sheet.entries()}
        if known & set(_addressed(lines[0])):
            continue
        text = "\n".join(lines)
        history = ids_in("\n".join(sheet.sections[Part.CLOSED].render()))
        named = [*ids_in(lines[0]), *(found for found in ids_in(text) if found not in history)]
        own = (found for found in named if found[0] == sheet.kind.letter and found not in known)
        entry.id = next(own, None) or _derived_id(sheet, sheet.kind.letter, lines)
        entry.heading = heading_of(entry.id, "")
        entry.facts = {"form": "prose"} | ({"story": story[0]} if (story := _STORY.search(text)) else {})
        if not any(line.startswith(REPLY_LABELS) for line in lines):
            entry.add([sheet.layout.reply_label])


def _split_list(entry: Entry) -> list[Entry]:
    if entry.id or not entry.lines or entry.lines[0].startswith(("## ", "### ")):
        return [entry]
    return [Entry(lines=lines) for lines in _split_at_addresses(entry.lines)]


def _split_at_addresses(lines: list[str]) -> list[list[str]]:
    pieces: list[list[str]] = [[]]
    for line in lines:
        # A heading with nothing under it yet belongs to the line that follows.
        if _addressed(line) and not in_fence(pieces[-1]) and not _is_bare_heading(pieces[-1]):
            pieces.append([])
        pieces[-1].append(line)
    return [trimmed(piece) for piece in pieces if trimmed(piece)]


def _is_bare_heading(lines: list[str]) -> bool:
    filled = trimmed(lines)
    return len(filled) == 1 and filled[0].startswith("#")


def _take_replies(sheet: Sheet) -> list[list[str]]:
    """Cut out the text that stands under no item, or under another item than the one that it names."""
    waiting = [entry for entry in sheet.entries() if "closed" not in entry.facts]
    taken = [_cut_misplaced(entry, {other.id for other in waiting} - {entry.id}) for entry in waiting]
    for part, section in sheet.sections.items():
        for entry in list(section.entries):
            if _is_typed(sheet, part, entry) or (part is Part.OPEN and not entry.id):
                taken.append(entry.lines)
                sheet.remove(entry)
    return [piece for lines in taken for piece in _split_at_addresses(lines)]


def _cut_misplaced(entry: Entry, others: set[str]) -> list[str]:
    start = next((n for n, line in enumerate(entry.lines) if line.startswith(REPLY_LABELS)), len(entry.lines))
    for number in range(start, len(entry.lines)):
        named = set(_addressed(entry.lines[number]))
        if named & others and not in_fence(entry.lines[start:number]):
            entry.lines, cut = entry.lines[:number], entry.lines[number:]
            return cut
    return []


def _deliver(sheet: Sheet, lines: list[str], *, recent: bool) -> None:
    if targets := _targets(sheet, lines, recent=recent):
        for entry in targets:
            entry.add(lines)
        return
    # It answers nothing that we know of, so the Project Supervisor gets it as an instruction.
    item_id = _derived_id(sheet, "I", lines)
    entry = Entry(item_id, heading_of(item_id, ""), {"form": "stray", "closed": ""}, lines)
    sheet.sections[Part.CLOSED].entries.append(entry)


def _targets(sheet: Sheet, lines: list[str], *, recent: bool) -> list[Entry]:
    entries = {entry.id: entry for entry in sheet.entries() if entry.kind is sheet.kind}
    if named := _addressed(lines[0]) or ids_in("\n".join(lines))[:1]:
        return [entries[found] for found in named if found in entries]
    # With one open item, text that names none can only mean that one.
    waiting = [entry for entry in entries.values() if "closed" not in entry.facts]
    return waiting if len(waiting) == 1 and recent else []
