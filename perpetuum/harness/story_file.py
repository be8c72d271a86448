"""A Story as the text of its file."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB
from perpetuum.harness.front_matter import join_document, split_document
from perpetuum.harness.settings_file import Fields, read_fields
from perpetuum.harness.story import ALWAYS_WRITTEN, KEYS, Priority, Status, Story, WaitingOn
from perpetuum.harness.values import plain_word
from perpetuum.harness.yaml_edit import dump_yaml, edit_yaml

STORY_ID = re.compile(r"S-[A-Za-z0-9_-]{1,100}")
_KNOWN = dict.fromkeys(KEYS)
_COMMAS = re.compile(r"\s*[,，、]\s*")


def parse_story(path: Path, text: str) -> Story:
    id = path.stem
    if not STORY_ID.fullmatch(id) or path.suffix != ".md":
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
    created_at = created_at or updated_at or _modified(path)
    return Story(
        id=id,
        title=title,
        summary=fields.text("summary", ""),
        created_at=created_at,
        updated_at=updated_at or created_at,
        path=path,
        status=fields.choice("status", Status, Status.READY),
        priority=fields.choice("priority", Priority, Priority.P1),
        labels=_names(fields, "labels"),
        waiting_on=fields.choice("waiting_on", WaitingOn, None),
        question_ids=split_ids(fields.texts("question_ids")),
        depends_on=split_ids(fields.texts("depends_on")),
        checks=fields.texts("checks"),
        repeat=fields.text("repeat", None),
        kind=fields.parsed("kind", plain_word, None),
        recheck_at=fields.moment("recheck_at"),
        done_at=fields.moment("done_at"),
        verdict=fields.text("verdict", None),
        rounds=fields.number("rounds", None),
        repeat_of=fields.text("repeat_of", None),
        body=document.body,
        unknown=fields.unknown,
        source=text,
    )


def split_ids(texts: Sequence[str]) -> tuple[str, ...]:
    """Ids from a list or from one line. `none` names none."""
    if not texts:
        return ()
    words = re.findall(r"[^\s,，、;]+", " ".join(texts))
    return tuple(dict.fromkeys(word[0].upper() + word[1:] for word in words if word.lower() != "none"))


def story_warnings(story: Story) -> tuple[str, ...]:
    """Other keys are welcome in a Story, but one that is nearly ours is probably a typo."""
    return Fields(story.path, story.unknown, _KNOWN).typos


def new_story_text(story: Story) -> str:
    return _within_limit(story, join_document(dump_yaml(story.metadata()), _rest(story.body)))


def edited_story_text(before: Story, after: Story) -> str:
    """The file's text with only the changed keys, and the body if it changed, written anew."""
    document = split_document(before.path, before.source)
    assert document is not None
    # A Story typed without a date shows its file's time, which this write is about to move.
    undated = read_fields(before.path, document.head, _KNOWN).text("created_at", None) is None
    changes = {
        key: value if value or key in ALWAYS_WRITTEN else None
        for key in KEYS
        if (value := getattr(after, key)) != getattr(before, key) or (undated and key == "created_at")
    }
    rest = document.rest if after.body == before.body else _rest(after.body)
    return _within_limit(after, join_document(edit_yaml(before.path, document.head, changes), rest))


def _rest(body: str) -> str:
    body = re.sub(r"\r\n?", "\n", body).rstrip().lstrip("\n")
    return f"\n\n{body}\n" if body else "\n"


def _within_limit(story: Story, text: str) -> str:
    if len(text.encode()) > MIB:
        raise Refused(
            f"{story.id} would be larger than 1 MiB. Put the bulk in another file, and name its path."
        )
    return text


def _names(fields: Fields, key: str) -> tuple[str, ...]:
    """A list, or `bug, ui` on one line."""
    names = fields.texts(key)
    if len(names) == 1 and not fields.is_list(key):
        return tuple(filter(None, _COMMAS.split(names[0])))
    return names


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
