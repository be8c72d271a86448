"""Making sense of text that was typed into a file by hand. It may be moved, but is never reworded."""

import re
from itertools import count

from perpetuum.harness.desk.entry import REPLY_LABELS, Entry, digest, heading_of, trimmed
from perpetuum.harness.desk.items import ItemKind, Part
from perpetuum.harness.desk.replies import address_of, doubt_about, ids_in, in_fence, is_decoration, words_of
from perpetuum.harness.desk.sheet import Sheet

_STORY = re.compile(r"(?<![A-Za-z0-9])S-\d{8}-[A-Za-z0-9_-]+")


def interpret(sheet: Sheet) -> Sheet:
    """Give every piece of typed text an item to belong to, and put each item where its state says."""
    if sheet.kind is ItemKind.INSTRUCTION:
        _find_instructions(sheet)
        return sheet
    _adopt_prose(sheet)
    # An escalation needs no words, so to move it there resolves it.
    for entry in sheet.sections[Part.CLOSED].entries if sheet.kind is ItemKind.ESCALATION else ():
        if entry.id:
            entry.facts.setdefault("closed", "")
    _deliver(sheet, _take_replies(sheet))
    _sort_by_state(sheet)
    return sheet


def _is_typed(sheet: Sheet, part: Part, entry: Entry) -> bool:
    return not entry.id and _has_words(entry.lines) and (part is Part.REPLIES or not sheet.inherited)


def _has_words(lines: list[str]) -> bool:
    """An id with nothing after it is no answer yet."""
    return not all(is_decoration(to.rest if (to := address_of(line)) else line) for line in lines)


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
        if entry.id or all(map(is_decoration, lines)) or not (sheet.inherited or lines[0].startswith("#")):
            continue
        if (address := address_of(lines[0])) and known & set(address.ids):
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
        if address_of(line) and not in_fence(pieces[-1]) and not _is_bare_heading(pieces[-1]):
            pieces.append([])
        pieces[-1].append(line)
    return [trimmed(piece) for piece in pieces if trimmed(piece)]


def _is_bare_heading(lines: list[str]) -> bool:
    filled = trimmed(lines)
    return len(filled) == 1 and filled[0].startswith("#") and not address_of(filled[0])


def _take_replies(sheet: Sheet) -> list[list[str]]:
    """Cut out the text that stands under no item. What stands under one never goes to another."""
    taken = []
    for part, section in sheet.sections.items():
        kept = []
        for entry in section.entries:
            if _is_typed(sheet, Part.REPLIES if part is Part.OPEN else part, entry):
                taken.append(entry.lines)
            else:
                kept.append(entry)
        section.entries = kept
    return taken


def _deliver(sheet: Sheet, replies: list[list[str]]) -> None:
    taken = {entry.id for entry in sheet.entries()}
    items = {entry.id: entry for entry in sheet.entries() if entry.kind is sheet.kind}
    for text in replies:
        alone = len(ids_in("\n".join(text))) == 1
        for lines in _split_at_addresses(text):
            if not _has_words(lines):
                sheet.sections[Part.REPLIES].entries.append(Entry(lines=lines))
            elif targets := _answered_by(lines, items, alone=alone):
                for entry in targets:
                    entry.set_doubt_aside(sheet.language)
                    entry.add(lines)
                    entry.facts.setdefault("closed", "")
            else:
                # The Project Supervisor gets it as an instruction.
                item_id = _derived_id(sheet, "I", lines, taken)
                taken.add(item_id)
                stray = Entry(item_id, heading_of(item_id, ""), {"form": "stray", "closed": ""}, lines)
                sheet.sections[Part.CLOSED].entries.append(stray)


def _answered_by(lines: list[str], items: dict[str, Entry], *, alone: bool) -> list[Entry]:
    """Return the items that a reply starts by naming. Only a text with a single id may lack the colon."""
    lines = trimmed(lines[1:]) if _is_bare_heading(lines[:1]) else lines
    address = address_of(lines[0]) if lines else None
    if not address or not all(id in items for id in address.ids):
        return []
    if not (address.plain or (alone and address.rest[:1].isalnum())):
        return []
    first = items[address.ids[0]]
    words = words_of([address.rest, *lines[1:]], first.id, first.item().title)
    return [] if doubt_about(words, address.ids) else [items[id] for id in address.ids]


def _sort_by_state(sheet: Sheet) -> None:
    for part, section in sheet.sections.items():
        for entry in [entry for entry in section.entries if entry.id]:
            if (place := Part.OPEN if entry.is_open else Part.CLOSED) is not part:
                sheet.move(entry, place)
