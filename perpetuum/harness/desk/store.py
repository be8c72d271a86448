"""Reading and changing the three files, and all that follows when an item closes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB, file_stamp
from perpetuum.formats.markdown import stamp
from perpetuum.harness.desk.items import UNASKED, Item, ItemKind, ItemState, Part
from perpetuum.harness.desk.proposals import adopt_rules
from perpetuum.harness.desk.sheet import Sheet, SheetSection, parse_sheet
from perpetuum.harness.desk.typed import interpret
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.harness.stories.store import change_story, load_outline, load_story
from perpetuum.harness.stories.story import Section, Status, Story, noted, ready_again
from perpetuum.i18n import N_, translate

ARCHIVE_BYTES = MIB // 4
MOST_HEADINGS = 5000
KEPT_FINISHED = 50  # in a file; at twice as many, the older ones move to archive/
_KEPT_FOR_THE_REPORT = timedelta(days=2)
_LONG_AGO = datetime.fromtimestamp(0, UTC)


def read_sheet(project: Project, kind: ItemKind) -> Sheet:
    sheet = interpret(parse_sheet(kind, _text(project, kind), project.language()))
    # On reading, like a typed answer, so that it holds however a Story was cancelled.
    for entry in list(sheet.entries()):
        if entry.is_open and _is_moot(project, entry.item()):
            note = translate(sheet.language, "Cancelled with {stories}.", stories=", ".join(entry.stories))
            entry.close_unasked(ItemState.WITHDRAWN, note, sheet.language)
            sheet.move(entry, Part.CLOSED)
    return sheet


def items_of(project: Project, kind: ItemKind) -> tuple[Item, ...]:
    """Return the items of one file. A process parses each text once, however often it asks."""
    items = _parsed(kind, _text(project, kind))
    if any(_is_moot(project, item) for item in items):
        return tuple(entry.item() for entry in read_sheet(project, kind).entries())
    return items


def read_items(project: Project) -> tuple[list[Item], list[Unreadable]]:
    """A file that cannot be read hides nothing in the others."""
    items: list[Item] = []
    broken = []
    for kind in ItemKind:
        try:
            items += items_of(project, kind)
        except Unreadable as error:
            broken.append(error)
    return items, broken


def concerns(item: Item, story: Story) -> bool:
    return story.id in item.stories or item.id in story.question_ids


def archive_finished(project: Project) -> None:
    """Keep the files short also while nothing else is written to them, since every tick reads them."""
    for kind in ItemKind:
        with suppress(Refused):
            if _overdue(project, items_of(project, kind), datetime.now(UTC), large=False):
                with editing(project, kind):
                    pass


@contextmanager
def editing(project: Project, kind: ItemKind) -> Iterator[Sheet]:
    """Change one file. However an item closed, by command or by hand, its Story follows in the same write."""
    now, path = datetime.now(UTC), project.folder / kind.file
    with project.changing():
        before = file_stamp(path)
        sheet = read_sheet(project, kind)
        yield sheet
        closed = _close(sheet, now)
        _save(project, sheet, now)
        if closed:
            _resume_stories(project, closed, sheet.language, now)
            adopt_rules(project, closed)
        # An editor takes no lock.
        if file_stamp(path) != before:
            raise Refused(f"{path} was saved by hand just now, so nothing was written. Try again.")
        resolved = any(item.kind is ItemKind.ESCALATION and item.state not in UNASKED for item in closed)
        if resolved and ((state := read_state(project)).failures or state.backoff_until):
            update_state(project, failures=0, backoff_until=None)


def _text(project: Project, kind: ItemKind) -> str:
    text = project.read(project.folder / kind.file, missing="")
    if text.count("\n##") > MOST_HEADINGS:
        cause = f"it has more than {MOST_HEADINGS:,} headings. Move the old entries to another file."
        raise Unreadable(project.folder / kind.file, cause)
    return text


@lru_cache(maxsize=48)
def _parsed(kind: ItemKind, text: str) -> tuple[Item, ...]:
    """The language only words what is written back, and changes no item."""
    return tuple(entry.item() for entry in interpret(parse_sheet(kind, text, "en")).entries())


def _is_moot(project: Project, item: Item) -> bool:
    """Whether it is open, every Story that it names is cancelled, and no other one waits for it."""
    if item.state is not ItemState.OPEN or not item.stories:
        return False
    try:
        if any(load_story(project, id).status is not Status.CANCELLED for id in item.stories):
            return False
    except (Refused, OSError):
        return False
    return not any(item.id in story.question_ids for story in _open_stories(project))


def _open_stories(project: Project) -> list[Story]:
    return load_outline(project).open


def _close(sheet: Sheet, now: datetime) -> list[Item]:
    if sheet.kind is ItemKind.INSTRUCTION:
        return []
    closed = []
    for entry in list(sheet.entries()):
        if not entry.facts.get("closed") and not entry.is_open:
            entry.facts["closed"] = stamp(now)
            sheet.move(entry, Part.CLOSED)
            closed.append(entry.item())
    return closed


def _save(project: Project, sheet: Sheet, now: datetime) -> None:
    path = project.folder / sheet.kind.file
    _archive(project, sheet, now)
    text = sheet.render()
    if len(text.encode()) > MIB:
        raise Refused(f"{path} would grow past 1 MiB. Put the bulk in a file, and name its path.")
    if text != project.read(path, missing=""):
        project.write(path, text)


def _archive(project: Project, sheet: Sheet, now: datetime) -> None:
    """Move finished items to archive/, so that months of work never fill a file."""
    entries, large = list(sheet.entries()), len(sheet.render().encode()) > ARCHIVE_BYTES
    if not large and len(entries) <= 2 * KEPT_FINISHED:
        return
    if ids := _overdue(project, [entry.item() for entry in entries], now, large=large):
        old = [entry for entry in entries if entry.id in ids]
        path = project.folder / "archive" / f"{now:%Y%m%d-%H%M%S-%f}-{sheet.kind.file}"
        project.write(path, "\n\n".join(SheetSection([sheet.heading], old).render()) + "\n")
        sheet.remove(*old)


def _overdue(project: Project, items: Sequence[Item], now: datetime, *, large: bool) -> set[str]:
    """Return the ids of those that belong in the archive."""
    finished = (item for item in items if item.state not in (ItemState.OPEN, ItemState.ANSWERED))
    old = [item for item in finished if now - _last_time(item) > _KEPT_FOR_THE_REPORT]
    if large:
        return {item.id for item in old}
    if len(old) <= 2 * KEPT_FINISHED:
        return set()
    # The next agents of an open Story are handed its answers.
    stories = _open_stories(project)
    spare = [item for item in sorted(old, key=_last_time) if not any(concerns(item, s) for s in stories)]
    return {item.id for item in spare[:-KEPT_FINISHED]}


def _last_time(item: Item) -> datetime:
    return item.closed_at or item.opened_at or _LONG_AGO


def _resume_stories(project: Project, closed: list[Item], language: str, now: datetime) -> None:
    items, broken = read_items(project)
    still_open = [item for item in items if item.state is ItemState.OPEN]
    unknown = {
        kind.letter for kind in ItemKind if any(str(error.path).endswith(kind.file) for error in broken)
    }
    for story in _open_stories(project):
        if story.status is Status.WAITING and (own := [item for item in closed if concerns(item, story)]):
            held = bool(story.taken_to) or any(concerns(item, story) for item in still_open)
            held |= any(item_id[:1] in unknown for item_id in story.question_ids)
            edit = partial(_answered, items=own, ready=not held, language=language, now=now)
            # A Story that cannot be saved must not cost the human their answer. `pending` shows it.
            with suppress(Refused):
                change_story(project, story.id, edit)


def _answered(story: Story, *, items: list[Item], ready: bool, language: str, now: datetime) -> Story:
    for item in items:
        if item.state is ItemState.WITHDRAWN:
            message = N_("{id} ({title}) was withdrawn: {note}")
        elif item.reply:
            message = N_("{id} ({title}) The human replied:\n{reply}")
        else:
            message = N_("{id} ({title}) is closed.")
        note = translate(language, message, id=item.id, title=item.title, reply=item.reply, note=item.note)
        story = noted(story, Section.DECISIONS, note, language=language, now=now)
    return ready_again(story) if ready else story
