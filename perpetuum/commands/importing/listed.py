"""One item of a backlog, and the words that backlogs have for status and priority."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from perpetuum.formats.values import plain_word
from perpetuum.harness.stories.links import named_priority
from perpetuum.harness.stories.story import Priority, Status

_READY = ("", "to_do", "todo", "open", "ready", "pending", "new", "not_started")
_DONE = ("done", "completed", "complete", "closed", "merged", "resolved", "finished", "passed")
_CANCELLED = ("cancelled", "canceled", "won't_do", "wontfix", "archived", "tombstone", "not_planned")
_BEGUN = ("in_progress", "doing", "started", "active", "wip")
_PLANNING_KEY = re.compile(
    r"status|state|prior|order|rank|sequence|depend|block|prereq|parent|child|epic|phase|defer|sub_?issues"
    r"|sub_?tasks|skip|^(after|before|requires|needs)$",
    re.I,
)


@dataclass(frozen=True)
class ListedWork:
    """One item of a backlog. `after` and `parent` hold the sources of other items."""

    source: str
    title: str
    body: str = ""
    status: Status = Status.READY
    priority: Priority = Priority.P1
    labels: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    parent: str = ""
    is_history: bool = False  # finished, and of use as a Story only if open work depends on it
    has_open_parts: bool = False  # boxes or subtasks
    summary: str = ""
    odd_status: str = ""  # as the file words it, if a Story has no such status
    doubts: tuple[str, ...] = ()  # what else did not arrive as the file has it

    def doubting(self, *doubts: str) -> "ListedWork":
        return replace(self, doubts=(*self.doubts, *doubts))

    def with_status(self, text: str) -> "ListedWork":
        """Return it with the status that `text` names. One that we lack makes a candidate."""
        word = plain_word(text)
        if word in _READY:
            return replace(self, status=Status.READY)
        if word in _DONE or word in _CANCELLED:
            return replace(self, status=Status.DONE if word in _DONE else Status.CANCELLED)
        return replace(self, status=Status.READY if word in _BEGUN else Status.CANDIDATE, odd_status=text)

    def with_priority(self, text: str) -> "ListedWork":
        """Return it with the priority that `text` names, or else with the one that a label names."""
        if not text:
            labels = [each for each in self.labels if named_priority(each)]
            labels += (each for each in self.labels if re.match(r"(?i)p\d+$|priority\b", each))
            return self.with_priority(labels[0]) if labels else self
        if named := named_priority(f"P{text}" if text.isdecimal() else text):
            return replace(self, priority=named)
        lowest = re.fullmatch(r"(?i)p?\d+|lowest|backlog|trivial|🔽|⏬", text)
        nearest = Priority.P3 if lowest else self.priority
        return replace(self, priority=nearest).doubting(f"The priority `{text}` became {nearest}")


def unread_keys(keys: Iterable[str]) -> Iterator[str]:
    """Return a doubt for each of these keys that may speak of status, priority, order or parentage."""
    return (f"`{key}` was not acted on" for key in keys if _PLANNING_KEY.search(key))
