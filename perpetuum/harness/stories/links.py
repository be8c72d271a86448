"""A Story's `source` and `pull_request`. Format 1 left both keys to the user, so they may hold anything."""

import re
from collections.abc import Iterable
from dataclasses import replace

from perpetuum.harness.stories.story import Priority, Story

SOURCE, PULL_REQUEST = "source", "pull_request"
_PRIORITIES = {"critical": "P0", "urgent": "P0", "high": "P1", "medium": "P2", "low": "P3"}
_AFTER = re.compile(r"(?i)\b(?:depends on|blocked by):? ((?:#\d+(?:, and |, | and | )?)+)")


def named_priority(label: str) -> Priority | None:
    """Return the priority that a label at the source names, as `P0` and `priority: high` do."""
    word = re.sub(r"^priority\W*|\W*priority$", "", label.strip().lower())
    return Priority.__members__.get(_PRIORITIES.get(word, word.upper()))


def priority_among(labels: Iterable[str]) -> Priority:
    """Return the priority of the first label that names one."""
    return next(filter(None, map(named_priority, labels)), Priority.P1)


def issues_needed(text: str) -> list[str]:
    """Return the numbers after `Depends on` or `Blocked by` in an issue's text."""
    return re.findall(r"\d+", " ".join(_AFTER.findall(text)))


def link_of(story: Story, key: str) -> str:
    """Empty unless the key holds a text."""
    return value.strip() if isinstance(value := story.unknown.get(key), str) else ""


def with_pull_request(story: Story, url: str) -> Story:
    """A value of the user's own stays."""
    if story.unknown.get(PULL_REQUEST) and not link_of(story, PULL_REQUEST).startswith("http"):
        return story
    return replace(story, unknown={**story.unknown, PULL_REQUEST: url})


def without_pull_request(story: Story) -> dict[str, object]:
    """The keys that a copy inherits."""
    ours = link_of(story, PULL_REQUEST).startswith("http")
    return {key: value for key, value in story.unknown.items() if not (ours and key == PULL_REQUEST)}
