"""Which files hold Stories, and a Story as the text of its file."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.front_matter import join_document, split_document
from perpetuum.formats.values import closest, parse_decimal, plain_word
from perpetuum.harness import journal
from perpetuum.harness.home import Project
from perpetuum.harness.stories.stated_order import Lookup, order_words, unkept_order
from perpetuum.harness.stories.story import (
    ALWAYS_WRITTEN,
    KEYS,
    OPTIONAL,
    RESULT_KEYS,
    ROOM_TO_SETTLE,
    Priority,
    Status,
    Story,
    StoryKind,
    WaitingOn,
)

STORY_ID = re.compile(r"S-[A-Za-z0-9_-]{1,100}")
_ROOM_FOR_A_RUN = 64 * 1024  # bytes
_DEFAULTS = {name: getattr(Story, name, None) for name in Story.__annotations__}
_KNOWN = dict.fromkeys(KEYS)
_CUT_SHORT = re.compile(r"""\n(title|summary): ++[^"'|>\n][^#\n]* (#\w+)""")


def story_files(project: Project) -> list[str]:
    """Every Markdown file but a README. Editors' swap files and backups are hidden or end otherwise."""
    folder = project.stories_folder
    names = {path.name for path in journal.pending(project.folder) if path.parent == folder}
    names.update(os.listdir(folder) if folder.is_dir() else ())  # noqa: PTH208 (a Path for each name is slow)
    return sorted(n for n in names if n[-3:].lower() == ".md" and n[0] != "." and n.lower() != "readme.md")


def parse_story(path: Path, text: str) -> Story:
    id, _, suffix = path.name.rpartition(".")
    if not STORY_ID.fullmatch(id) or suffix != "md":
        raise Unreadable(
            path, "a Story's file is named S-, then letters, digits, _ or -, then .md. Rename it."
        )
    if (document := split_document(path, text)) is None:
        raise Unreadable(
            path, "it has no front matter. Start it with `---`, `title: …` and `---` on three lines."
        )
    fields = read_fields(path, document.head, _KNOWN)
    if (stated := fields.text("id", id)) != id and stated.lower() != id.lower():
        raise fields.error("id", f"it says {stated}, but the file is named {id}. Make the two agree.")
    if not (title := fields.text("title", "")):
        raise fields.error("title", "it is missing. Give the Story a title.")
    created_at, updated_at = fields.moment("created_at"), fields.moment("updated_at")
    created_at = created_at or updated_at or datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
    story = object.__new__(Story)  # A frozen class's __init__ would cost a fifth of this function.
    vars(story).update(
        _DEFAULTS,
        id=id,
        title=title,
        summary=fields.text("summary", ""),
        created_at=created_at,
        updated_at=updated_at or created_at,
        path=path,
        body=document.body,
        unknown=fields.unknown,
        source=text,
        **{key: _READERS[key](fields, key) for key in fields.given if key in _READERS},
    )
    return story


def split_ids(texts: Sequence[str]) -> tuple[str, ...]:
    """Ids from a list or from one line. `none` names none."""
    words = re.findall(r"[^\s,，、;]+", " ".join(texts))
    parts = (word.rpartition("/") for word in words if word.lower() != "none")  # as in api/S-1
    return tuple(dict.fromkeys(project + slash + id[:1].upper() + id[1:] for project, slash, id in parts))


def names_ids(text: str) -> bool:
    """Return whether a line holds nothing but ids."""
    return all(STORY_ID.fullmatch(id.rpartition("/")[2]) for id in split_ids([text]))


def story_warnings(story: Story, lookup: Lookup | None = None) -> tuple[str, ...]:
    """What is valid YAML, yet probably not what was meant: a key that is nearly ours, a text cut at #12.

    So is an order that only words state. `lookup` finds the other Stories, to tell whether it still matters.
    """
    warnings = Fields(story.path, story.unknown, _KNOWN).typos if story.unknown else ()
    head = story.head
    if "#" in head and (cut := _CUT_SHORT.search(head)):
        warnings += (
            f"{story.path}: `{cut[1]}` ends before {cut[2]}, which starts a comment. Put it in quotes.",
        )
    if is_full(story):
        warnings += (f"{story.path}: it is nearly 1 MiB, so no run takes it. Put the bulk in another file.",)
    warnings += unkept_order(story, lookup)
    return warnings + (_without_effect(story) if story.kind or story.repeat else ())


def is_full(story: Story) -> bool:
    """Whether the Story is open, and its file too near the limit to be claimed."""
    # Notes stop short of ROOM_TO_SETTLE, so a Story that was claimed can be claimed again.
    room = ROOM_TO_SETTLE // 2 if story.status is Status.IN_PROGRESS else _ROOM_FOR_A_RUN
    return len(story.source) > MIB // 5 and story.status.is_open and len(story.source.encode()) > MIB - room


def without_body(story: Story) -> Story:
    if is_full(story):  # Its size is what keeps it from running.
        return story
    return replace(story, body=order_words(story), source=story.head + "\n---")


def new_story_text(story: Story) -> str:
    from perpetuum.formats.yaml_edit import dump_yaml  # A listing does without PyYAML.

    return _within_limit(story, join_document(dump_yaml(story.metadata()), _rest(story.body)))


def edited_story_text(before: Story, after: Story) -> str:
    """The file's text with only the changed keys, and the body if it changed, written anew."""
    from perpetuum.formats.yaml_edit import edit_yaml

    document = split_document(before.path, before.source)
    assert document is not None
    # A Story typed without a date shows its file's time, which this write is about to move.
    undated = read_fields(before.path, document.head, _KNOWN).text("created_at", None) is None
    changes = {
        key: value if value or key in (*ALWAYS_WRITTEN, "target") else None
        for key in KEYS
        if (value := getattr(after, key)) != getattr(before, key) or (undated and key == "created_at")
    }
    changes |= {key: value for key, value in after.unknown.items() if value != before.unknown.get(key)}
    rest = document.rest if after.body == before.body else _rest(after.body)
    grows = after.status is Status.IN_PROGRESS and len(after.body) > len(before.body)
    text = join_document(edit_yaml(before.path, document.head, changes), rest)
    return _within_limit(after, text, spare=ROOM_TO_SETTLE if grows else 0)


def _without_effect(story: Story) -> tuple[str, ...]:
    """Such a value hides no Story, but whoever typed it would wait in vain."""
    from perpetuum.cron.lines import parse_cron

    warnings = []
    if story.kind and story.kind != StoryKind.DELIVERY and closest(story.kind, StoryKind):
        warnings.append(
            f"{story.path}: `kind: {story.kind}` has no effect. Did you mean `{StoryKind.DELIVERY}`?"
        )
    if story.repeat and story.status is not Status.CANCELLED:
        try:
            for line in story.repeat.split(";"):
                parse_cron(line)
        except Refused as error:
            warnings.append(f"{story.path}: `repeat` has no effect. {error}")
    return tuple(warnings)


def _rest(body: str) -> str:
    body = re.sub(r"\r\n?", "\n", body).rstrip().lstrip("\n")
    return f"\n\n{body}\n" if body else "\n"


def _within_limit(story: Story, text: str, *, spare: int = 0) -> str:
    if len(text.encode()) > MIB - spare:
        raise Refused(
            f"{story.id} would be larger than 1 MiB{' once it is settled' if spare else ''}. Put the bulk in "
            "another file, and name its path."
        )
    return text


def _names(fields: Fields, key: str) -> tuple[str, ...]:
    """A list, or `bug, ui` on one line."""
    names = fields.texts(key)
    if len(names) == 1 and not fields.is_list(key):
        return tuple(filter(None, map(str.strip, re.split("[,，、]", names[0]))))
    return names


def _result(fields: Fields, key: str) -> str | None:
    """Format 1 left these keys to the user, so one may hold a list or a mapping of theirs."""
    if isinstance(value := fields.raw(key), list | dict):
        fields.unknown[key] = value
        return None
    return fields.text(key)


def _improve(fields: Fields, key: str) -> str | None:
    """What is no name, such as `true`, is the user's own."""
    if fields.is_text(key):
        return fields.text(key)
    fields.unknown[key] = fields.raw(key)
    return None


def _target(fields: Fields, key: str) -> float | None:
    """Without `improve`, the key is the user's own."""
    if fields.is_text("improve"):
        return fields.parsed(key, parse_decimal)
    fields.unknown[key] = fields.raw(key)
    return None


# Only the keys that a file has are read: a large board has thousands of files with few keys each.
_READERS: dict[str, Callable[[Fields, str], Any]] = {
    **dict.fromkeys(OPTIONAL, Fields.text),  # unless it is named below
    "status": lambda fields, key: fields.choice(key, Status, Story.status),
    "priority": lambda fields, key: fields.choice(key, Priority, Story.priority),
    "labels": _names,
    "waiting_on": lambda fields, key: fields.choice(key, WaitingOn),
    "question_ids": lambda fields, key: split_ids(fields.texts(key)),
    "depends_on": lambda fields, key: split_ids(fields.texts(key)),
    "checks": Fields.texts,
    "kind": lambda fields, key: fields.parsed(key, plain_word),
    "improve": _improve,
    "target": _target,
    "recheck_at": Fields.moment,
    "done_at": Fields.moment,
    "rounds": Fields.number,
    **dict.fromkeys(RESULT_KEYS, _result),
}
