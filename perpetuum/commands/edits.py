"""An edit that was begun on an older state, and its merge with what has been saved since."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from hashlib import sha256
from typing import Any

from perpetuum.commands.stories import update_story
from perpetuum.errors import Refused
from perpetuum.formats.merge import Clash, merge_list, merge_text
from perpetuum.harness.home import Project
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Story

FieldValue = str | tuple[str, ...]
_PROSE = ("body", "summary", "prose", "text")  # merged line by line; any other text is one value


class Keep(StrEnum):
    MINE = "mine"
    THEIRS = "theirs"
    BOTH = "both"


@dataclass(frozen=True)
class Overlap:
    """One place that both sides changed."""

    id: str  # of these very words, so that a choice never applies to a text that was not seen
    field: str
    mine: str
    theirs: str
    can_keep_both: bool


class Overlapping(Refused):
    def __init__(self, overlaps: list[Overlap]) -> None:
        names = ", ".join(dict.fromkeys(overlap.field for overlap in overlaps))
        super().__init__(f"Someone else changed the same part of {names}. Choose what stays.")
        self.overlaps = overlaps


@dataclass(frozen=True)
class Edit:
    values: Mapping[str, FieldValue]  # the fields that were edited
    base: Mapping[str, FieldValue] = field(default_factory=dict)  # as they stood; one left out is overwritten
    choices: Mapping[str, Keep] = field(default_factory=dict)  # by the id of an overlap

    def onto(self, saved: Mapping[str, FieldValue]) -> dict[str, FieldValue]:
        """The edited fields with both sides' changes. An overlap that has no choice raises Overlapping."""
        undecided: list[Overlap] = []
        merged = {name: self._merged(name, saved[name], undecided) for name in self.values}
        if undecided:
            raise Overlapping(undecided)
        return merged

    def _merged(self, name: str, theirs: FieldValue, undecided: list[Overlap]) -> FieldValue:
        def chosen(mine: str, theirs: str, can_keep_both: bool) -> Keep:
            id = sha256(repr((name, mine, theirs)).encode()).hexdigest()[:16]
            choice = self.choices.get(id)
            if choice is None or (choice is Keep.BOTH and not can_keep_both):
                undecided.append(Overlap(id, name, mine, theirs, can_keep_both))
            return choice or Keep.MINE

        mine, base = self.values[name], self.base.get(name, theirs)
        if theirs in (base, mine):
            return mine
        if mine == base:
            return theirs
        if not isinstance(mine, str):
            if (items := merge_list(base, theirs, mine)) is not None:
                return tuple(items)
            both = tuple(dict.fromkeys((*theirs, *mine)))
            lists = {Keep.MINE: mine, Keep.THEIRS: theirs, Keep.BOTH: both}
            return lists[chosen("\n".join(mine), "\n".join(theirs), True)]
        if name not in _PROSE:
            return mine if chosen(mine, str(theirs), False) is Keep.MINE else theirs
        pieces = merge_text(str(base), str(theirs), mine)
        return "".join(
            piece if isinstance(piece, str) else _kept(piece, chosen(piece.ours, piece.theirs, True))
            for piece in pieces
        )


def edit_story(project: Project, id: str, edit: Edit, *, revision: str | None = None) -> Story:
    """`update_story`, keeping what others have written since the edit began."""
    with project.changing():
        story = load_story(project, id)
        values = {name: getattr(story, name) for name in edit.values}
        values["target"] = None if story.target is None else str(story.target)  # as its field shows it
        merged: dict[str, Any] = edit.onto({name: "" if v is None else v for name, v in values.items()})
        return update_story(project, id, revision=revision, **merged)


def _kept(clash: Clash, choice: Keep) -> str:
    return {Keep.MINE: clash.ours, Keep.THEIRS: clash.theirs, Keep.BOTH: clash.theirs + clash.ours}[choice]
