"""The desk between the team and the human: inbox.md, questions.md and escalations.md."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from perpetuum.errors import Refused, Unreadable
from perpetuum.formats.markdown import one_line, stamp
from perpetuum.harness.desk.entry import (
    REPLY_LABELS,
    Entry,
    digest,
    heading_of,
    key_fact,
    labelled,
    quote_lines,
    trimmed,
)
from perpetuum.harness.desk.items import OPTIONS, UNASKED, Ask, Item, ItemKind, ItemState, Part
from perpetuum.harness.desk.sheet import Sheet, parse_sheet
from perpetuum.harness.desk.store import editing, items_of, read_items, read_sheet
from perpetuum.harness.home import Project

Stories = str | Sequence[str] | None  # one id, several or none

TEXT_CHARACTERS = 100_000
_REPLY_COMMANDS = {ItemKind.QUESTION: "answer", ItemKind.ESCALATION: "resolve"}


def blank_files(language: str) -> dict[str, str]:
    return {kind.file: parse_sheet(kind, "", language).render() for kind in ItemKind}


def open_items(project: Project) -> list[Item]:
    """The questions and escalations that wait for the human."""
    return [item for item in read_items(project)[0] if item.state is ItemState.OPEN]


def unabsorbed(project: Project) -> list[Item]:
    """The human's instructions, answers and resolutions that the team has yet to act on."""
    return [item for item in read_items(project)[0] if item.state is ItemState.ANSWERED]


def reply_command(project: Project, item: Item) -> str:
    words = ["perpetuum", _REPLY_COMMANDS[item.kind], project.id, item.id]
    return " ".join([*words, "TEXT"] if item.kind is ItemKind.QUESTION else words)


def instruct(project: Project, text: str) -> Item:
    _check("The instruction", text)
    with editing(project, ItemKind.INSTRUCTION) as sheet:
        entry = _new_entry(project, sheet, Part.REPLIES, title=text)
        entry.lines = [sheet.layout.reply_label, *quote_lines(text)]
    return entry.item()


def ask(
    project: Project, ask: Ask, *, story: Stories = None, options: Sequence[str] = (), several: bool = False
) -> Item:
    _check_parts(ask)
    if several and not options:
        raise Refused("There is nothing to choose several of. Give each with --option.")
    if len(options) > len(OPTIONS):
        raise Refused(f"A question takes at most {len(OPTIONS)} options beside its recommendation.")
    for option in options:
        _check("An option", option)
    with editing(project, ItemKind.QUESTION) as sheet:
        entry = _open(project, sheet, ask, story_ids(story), options)
        entry.facts |= {"choose": "several"} if several else {}
        return entry.item()


def escalate(project: Project, ask: Ask, *, story: Stories = None, key: str | None = None) -> Item:
    """An open escalation with the same key is updated. The default key is its background and decision."""
    _check_parts(ask)
    stories = story_ids(story)
    key = key or digest(f"{' '.join(sorted(stories)) or None} {ask.background} {ask.decision}")
    with editing(project, ItemKind.ESCALATION) as sheet:
        if entry := _open_fault(sheet, key):
            entry.facts |= {"seen": str(entry.item().count + 1), "last": stamp(datetime.now(UTC))}
            entry.name_stories(stories)
            # The newest evidence replaces the old, unless the human has edited it.
            if entry.facts.get("sum") == digest(" ".join(entry.lines)):
                entry.write_ask(ask, sheet.language)
        else:
            entry = _open(project, sheet, ask, stories)
            entry.facts["fault"] = key_fact(key)
    return entry.item()


def recover(project: Project, key: str, text: str) -> Item | None:
    """Close our own escalation, because its fault is gone. Nothing is written when there is none."""
    if not any(item.key == key for item in open_items(project)):
        return None
    with editing(project, ItemKind.ESCALATION) as sheet:
        if entry := _open_fault(sheet, key):
            entry.close_unasked(ItemState.RECOVERED, text, sheet.language)
    return entry.item() if entry else None


def withdraw(project: Project, id: str, text: str) -> Item | None:
    """Close an open question or escalation without the human. Its Story follows, as on an answer.

    Nothing is written when the item is closed or gone, so that a reply which came first stands.
    """
    _check("The note", text)
    with project.changing():
        if not (item := next((item for item in open_items(project) if item.id == id), None)):
            return None
        with editing(project, item.kind) as sheet:
            entry = _entry(sheet, id)
            entry.close_unasked(ItemState.WITHDRAWN, text, sheet.language)
    return entry.item()


def reply(project: Project, kind: ItemKind, id: str, text: str) -> Item:
    """Answer a question, or resolve an escalation, which needs no words."""
    if kind is ItemKind.QUESTION or text.strip():
        _check("The answer", text)
    with editing(project, kind) as sheet:
        item = _replyable(project, kind, id)
        entry = _entry(sheet, item.id)
        entry.set_doubt_aside(sheet.language)
        lines = trimmed(entry.lines)
        if text.strip():
            has_label = bool(lines) and lines[-1].rstrip() in REPLY_LABELS
            entry.lines = [*lines, *([] if has_label else ["", sheet.layout.reply_label]), *quote_lines(text)]
        entry.facts["closed"] = ""
    return entry.item()


def absorb(project: Project, id: str, text: str) -> Item:
    """Note under the human's words what was done about them."""
    _check("What you did", text)
    with project.changing():
        kind, item = _locate(project, id)
        if item.state is ItemState.OPEN:
            raise Refused(f"{item.id} is still open, and only the human closes it. Go on with other work.")
        if item.state is not ItemState.ANSWERED:
            raise Refused(f"{item.id} is already {item.state}. {_to_absorb(project)}")
        with editing(project, kind) as sheet:
            entry = _entry(sheet, item.id)
            entry.heading = entry.heading or heading_of(entry.id, "")
            entry.add(labelled("absorbed", text, sheet.language))
            entry.facts["absorbed"] = digest(entry.item().reply)
            sheet.move(entry, Part.CLOSED)
    return entry.item()


def take_in_typed(project: Project) -> list[Item]:
    """Save what has closed since the last write, and return the items that a typed reply closed."""
    closed = []
    for kind in _REPLY_COMMANDS:
        try:
            if all(map(_is_saved, items_of(project, kind))):
                continue
            sheet = read_sheet(project, kind)
        except Unreadable:
            continue
        new = [entry for entry in sheet.entries() if not entry.facts.get("closed")]
        text = project.read(project.folder / kind.file, missing="")
        lacks_label = any("form" in entry.facts and entry.render() not in text for entry in new)
        # The human may have the file open, so it is written only when there is something to gain.
        if lacks_label or not all(entry.is_open for entry in new):
            with editing(project, kind):
                closed += [item for entry in new if (item := entry.item()).state is not ItemState.OPEN]
    return [item for item in closed if item.state not in UNASKED]


def _is_saved(item: Item) -> bool:
    return bool(item.ask if item.state is ItemState.OPEN else item.closed_at)


def story_ids(story: Stories) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, [story] if isinstance(story, str) else story or ())))


def _check(name: str, text: str) -> None:
    if not one_line(text):
        raise Refused(f"{name} is empty. Nothing was written.")
    if len(text) > TEXT_CHARACTERS:
        raise Refused(
            f"{name} is over {TEXT_CHARACTERS:,} characters. Put the bulk in a file, and name its path."
        )


def _check_parts(ask: Ask) -> None:
    for name, text in asdict(ask).items():
        _check(f"The {name}", text)


def _new_entry(project: Project, sheet: Sheet, part: Part, *, title: str) -> Entry:
    now = datetime.now(UTC)
    prefix = f"{sheet.kind.letter}-{now.astimezone():%Y%m%d}-"
    # An entry may have been deleted by hand, while its id lives on in a Story or on the human's phone.
    last = project.runtime / f"last-{sheet.kind}"
    known = sheet.render() + project.read(last, missing="")
    # Prose may hold ids too, but what a command quoted is only text.
    used = re.findall(rf"^(?:### |(?!>|### ).*?){prefix}(\d{{1,6}})\b", known, re.MULTILINE)
    item_id = f"{prefix}{max(map(int, used), default=0) + 1:02}"
    project.write(last, f"{item_id}\n")
    entry = Entry(item_id, heading_of(item_id, title), {"opened": stamp(now)})
    sheet.sections[part].entries.append(entry)
    return entry


def _open(
    project: Project, sheet: Sheet, ask: Ask, stories: Sequence[str], options: Sequence[str] = ()
) -> Entry:
    entry = _new_entry(project, sheet, Part.OPEN, title=ask.decision)
    entry.name_stories(stories)
    entry.write_ask(ask, sheet.language, options)
    return entry


def _open_fault(sheet: Sheet, key: str) -> Entry | None:
    return next((entry for entry in sheet.sections[Part.OPEN].entries if entry.item().key == key), None)


def _entry(sheet: Sheet, item_id: str) -> Entry:
    if entry := next((entry for entry in sheet.entries() if entry.id == item_id), None):
        return entry
    raise Refused(f"{sheet.kind.file} was saved just now, and no longer holds {item_id}. Look at it again.")


def _locate(project: Project, id: str) -> tuple[ItemKind, Item]:
    """The item and its file. A reply that answers nothing is an instruction, wherever it was typed."""
    wanted = id.strip().capitalize()
    for kind in ItemKind:
        if wanted[:1] in (kind.letter, ItemKind.INSTRUCTION.letter):
            for entry in read_sheet(project, kind).entries():
                if entry.id == wanted:
                    return kind, entry.item()
    raise Refused(f"{project.id} has no item {id!r}. {_to_absorb(project)}")


def _to_absorb(project: Project) -> str:
    if not (items := unabsorbed(project)):
        return "Nothing waits to be absorbed."
    return "\n".join(["These wait to be absorbed:", *(f"{item.id}: {item.reply}" for item in items)])


def _replyable(project: Project, kind: ItemKind, id: str) -> Item:
    wanted = id.strip().capitalize()
    items = read_items(project)[0]
    item = next((item for item in items if item.id == wanted and item.kind in _REPLY_COMMANDS), None)
    if item is None:
        listed = ", ".join(item.id for item in items if item.kind is kind and item.state is ItemState.OPEN)
        known = f"The open ones are: {listed}." if listed else "None is open."
        raise Refused(f"{project.id} has no open {kind} {id!r}. {known}")
    if item.state is not ItemState.OPEN:
        why = f" {one_line(item.note)}" if item.state is ItemState.WITHDRAWN else ""
        raise Refused(
            f"{item.id} is already closed.{why} To say more, run `perpetuum tell {project.id} TEXT`."
        )
    if item.kind is not kind:
        raise Refused(f"{item.id} is not among the {kind}s. Run `{reply_command(project, item)}`.")
    return item
