"""Forms that edit what is saved: how their fields are posted, and how lists are typed into them."""

import re
from collections.abc import Iterable, Sequence

import msgspec

from perpetuum.commands.edits import Edit, FieldValue, Keep
from perpetuum.harness.stories.file import names_ids, split_ids
from perpetuum.harness.stories.story import Story
from perpetuum.web.frame import Form

Sent = str | list[str]  # a field, or the rows of a list
_COMMAS = ",，、"
_LABEL = re.compile(rf'\s*(?:"((?:[^"]|"")*)"\s*(?=[{_COMMAS}]|$)|([^{_COMMAS}]+))')
_BEFORE_TITLE = " · "


class EditForm(Form, frozen=True):
    """A field that is not sent is left as it is."""

    base: dict[str, Sent] = msgspec.field(default_factory=dict)  # the edited fields, as the page got them
    choices: dict[str, Keep] = msgspec.field(default_factory=dict)

    def edit(self, *others: str) -> Edit:
        """`others` are the fields that edit nothing."""
        sent = msgspec.to_builtins(self)
        edited = [
            name for name in sent if sent[name] is not None and name not in ("base", "choices", *others)
        ]
        values = {name: _read(name, sent[name]) for name in edited}
        return Edit(values, {name: _read(name, value) for name, value in self.base.items()}, self.choices)


def edit_form(name: str, texts: Iterable[str], lists: Iterable[str] = ()) -> type[EditForm]:
    """For fields that a table names, and whose names need not be Python's."""
    kinds: dict[str, object] = dict.fromkeys(texts, str | None) | dict.fromkeys(lists, list[str] | None)
    names = {f"field_{number}": field for number, field in enumerate(kinds)}
    fields = [(attribute, kinds[field], None) for attribute, field in names.items()]
    return msgspec.defstruct(name, fields, bases=(EditForm,), rename=names, frozen=True)  # type: ignore[return-value]


def labels_line(labels: Sequence[str]) -> str:
    """One that holds a comma stands in quotes."""
    return ", ".join(
        '"{}"'.format(label.replace('"', '""')) if re.search(f'[{_COMMAS}"]', label) else label
        for label in labels
    )


def dependency_line(story: Story) -> str:
    """What the list of suggestions offers, so that a Story is found by its title."""
    return f"{story.id}{_BEFORE_TITLE}{' '.join(story.title.split())}"


def _read(name: str, value: Sent) -> FieldValue:
    rows = [value] if isinstance(value, str) else value
    if name == "depends_on":
        # What names no ids stays whole: it may be a title.
        heads = [(row.partition(_BEFORE_TITLE)[0], row.strip()) for row in rows]
        return tuple(
            each for head, row in heads for each in (split_ids([head]) if names_ids(head) else [row])
        )
    if name == "labels":
        rows = [quoted.replace('""', '"') or bare for row in rows for quoted, bare in _LABEL.findall(row)]
    elif isinstance(value, str) and name == "checks":
        rows = value.split("\n")
    elif isinstance(value, str):
        return value
    return tuple(filter(None, map(str.strip, rows)))
