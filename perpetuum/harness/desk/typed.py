"""Making sense of text that was typed into a file by hand. It may be moved, but is never reworded."""

import re
from collections.abc import Container
from itertools import count

from perpetuum.harness.desk.entry import ID, REPLY_LABELS, Entry, digest, heading_of, trimmed
from perpetuum.harness.desk.items import ItemKind, ItemState, Part
from perpetuum.harness.desk.sheet import Sheet, in_fence
from perpetuum.i18n import typed

_ID = re.compile(ID, re.IGNORECASE)
_ADDRESS = re.compile(
    rf"(?:[#*_`\[(\s-]|\d\.){{0,12}}"
    rf"(?:(?:re|for|on|about|answer(?: to)?|reply(?: to)?|{typed.REPLY_TO})[:：\s]*)?"
    rf"[*_`\[(]*{ID}(?:(?:[*_`\s,，、&]|and|{typed.AND}){{1,9}}{ID})*",
    re.IGNORECASE,
)
_STORY = re.compile(r"(?<![A-Za-z0-9])S-\d{8}-[A-Za-z0-9_-]+")


def interpret(sheet: Sheet) -> Sheet:
    """Give every piece of typed text an item to belong to, and put each item where its state says."""
    if sheet.kind is ItemKind.INSTRUCTION:
        _find_instructions(sheet)
        return sheet
    # The earlier perpetuum never removed a reply, so until we have written, any of them may be old.
    recent = not sheet.inherited or any(sheet.entries())
    _adopt_prose(sheet)
    for entry in sheet.sections[Part.CLOSED].entries:
        if entry.id:
            entry.facts.setdefault("closed", "")  # if it is missing, the human has moved the entry here
    _deliver(sheet, _take_replies(sheet), recent=recent)
    _sort_by_state(sheet)
    return sheet


def ids_in(text: str) -> list[str]:
    return list(dict.fromkeys(found.capitalize() for found in _ID.findall(text)))


def _addressed(line: str) -> list[str]:
    """The ids that a line starts with."""
    return ids_in(address[0]) if (address := _ADDRESS.match(line)) else []


def _is_typed(sheet: Sheet, part: Part, entry: Entry) -> bool:
    return not entry.id and bool(trimmed(entry.lines)) and (part is Part.REPLIES or not sheet.inherited)


def _derived_id(sheet: Sheet, letter: str, lines: list[str], taken: set[str]) -> str:
    """The same on every reading, so reading need not write. It changes when the words do."""
    candidates = (f"{letter}-{digest(' '.join([sheet.kind, str(salt), *lines]))}" for salt in count())
    return next(candidate for candidate in candidates if candidate not in taken)


def _find_instructions(sheet: Sheet) -> None:
    new = sheet.sections[Part.REPLIES]
    new.entries = [piece for entry in new.entries for piece in _split_after_quote(entry)]
    taken = {entry.id for entry in sheet.entries()}
    for part, section in sheet.sections.items():
        for entry in section.entries:
            if _is_typed(sheet, part, entry):
                entry.id, entry.facts = _derived_id(sheet, "I", entry.lines, taken), {"form": "typed"}
                taken.add(entry.id)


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
    if all(entry.id for entry in section.entries):
        return
    known = {entry.id for entry in sheet.entries()}
    history = set(ids_in("\n".join(sheet.sections[Part.CLOSED].render())))
    for entry in section.entries:
        lines = trimmed(entry.lines)
        if entry.id or not lines or not (sheet.inherited or lines[0].startswith("#")):
            continue
        if known & set(_addressed(lines[0])):
            continue
        text = "\n".join(lines)
        named = [*ids_in(lines[0]), *(found for found in ids_in(text) if found not in history)]
        own = (found for found in named if found[0] == sheet.kind.letter and found not in known)
        entry.id = next(own, None) or _derived_id(sheet, sheet.kind.letter, lines, known)
        known.add(entry.id)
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


def _take_replies(sheet: Sheet) -> list[tuple[Part, list[str]]]:
    """Cut out the text that stands under no item, or under another item than the one that it names."""
    waiting = {entry.id: entry for entry in sheet.entries() if "closed" not in entry.facts}
    taken = [(Part.OPEN, _cut_misplaced(entry, waiting)) for entry in waiting.values()]
    for part, section in sheet.sections.items():
        kept = []
        for entry in section.entries:
            if _is_typed(sheet, part, entry) or (part is Part.OPEN and not entry.id):
                taken.append((part, entry.lines))
            else:
                kept.append(entry)
        section.entries = kept
    return [(part, piece) for part, lines in taken for piece in _split_at_addresses(lines)]


def _cut_misplaced(entry: Entry, waiting: Container[str]) -> list[str]:
    start = next((n for n, line in enumerate(entry.lines) if line.startswith(REPLY_LABELS)), len(entry.lines))
    for number in range(start, len(entry.lines)):
        elsewhere = any(id != entry.id and id in waiting for id in _addressed(entry.lines[number]))
        if elsewhere and not in_fence(entry.lines[start:number]):
            entry.lines, cut = entry.lines[:number], entry.lines[number:]
            return cut
    return []


def _deliver(sheet: Sheet, replies: list[tuple[Part, list[str]]], *, recent: bool) -> None:
    taken = {entry.id for entry in sheet.entries()}
    items = {entry.id: entry for entry in sheet.entries() if entry.kind is sheet.kind}
    waiting = [item_id for item_id, entry in items.items() if "closed" not in entry.facts]
    # With one open item, text at the end of the file that names none can only mean that one.
    obvious = waiting if len(waiting) == 1 and recent else []
    for part, lines in replies:
        named = (
            _addressed(lines[0]) or ids_in("\n".join(lines))[:1] or (obvious if part is Part.REPLIES else [])
        )
        targets = [items[item_id] for item_id in named if item_id in items]
        for entry in targets:
            entry.add(lines)
        if not targets:
            # It answers nothing that we know of, so the Project Supervisor gets it as an instruction.
            taken.add(item_id := _derived_id(sheet, "I", lines, taken))
            stray = Entry(item_id, heading_of(item_id, ""), {"form": "stray", "closed": ""}, lines)
            sheet.sections[Part.CLOSED].entries.append(stray)


def _sort_by_state(sheet: Sheet) -> None:
    for part, section in sheet.sections.items():
        for entry in [entry for entry in section.entries if entry.id]:
            if (place := Part.OPEN if entry.item().state is ItemState.OPEN else Part.CLOSED) is not part:
                sheet.move(entry, place)
