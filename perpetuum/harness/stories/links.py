"""A Story's `source` and `pull_request`. Format 1 left both keys to the user, so they may hold anything."""

from dataclasses import replace

from perpetuum.harness.stories.story import Story

SOURCE, PULL_REQUEST = "source", "pull_request"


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
