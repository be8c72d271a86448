"""runtime/review.json: the results that the human has yet to see, and what they took out or objected to.

It names only those, so reading it costs nothing for a long history, and an upgraded home starts with none.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryResult, change_record, read_record
from perpetuum.harness.stories.store import each_story
from perpetuum.harness.stories.story import Story

_KEPT_REVERTS = 20
_KEPT_OBJECTIONS = 10
_MOST_READ = 20


@dataclass(frozen=True)
class Unwanted:
    """A reverted Story, which no Explorer should propose again."""

    id: str
    title: str
    reason: str = ""


@dataclass(frozen=True)
class _Lists:
    unseen: tuple[str, ...] = ()  # oldest first
    reverted: tuple[Unwanted, ...] = ()
    objections: tuple[str, ...] = ()


def add_result(project: Project, story: str, result: StoryResult) -> None:
    """Record what an acceptance made of a Story, for the human to review."""
    with project.changing():
        change_record(project, story, results=(*read_record(project, story).results, result))
        lists = _without(_read(project), story)
        project.store(_path(project), replace(lists, unseen=(*lists.unseen, story)))


def mark_seen(project: Project, *stories: str) -> None:
    with project.changing():
        lists = _read(project)
        if seen := set(stories).intersection(lists.unseen):
            unseen = tuple(id for id in lists.unseen if id not in seen)
            project.store(_path(project), replace(lists, unseen=unseen))


def mark_unseen(project: Project, story: Story) -> None:
    """Put it back at its place among the unseen."""
    with project.changing():
        lists, done_at = _without(_read(project), story.id), story.finished_at
        later = (s.id for s in _stories(project, lists.unseen) if s.finished_at >= done_at)
        place = lists.unseen.index(id) if (id := next(later, None)) else len(lists.unseen)
        unseen = (*lists.unseen[:place], story.id, *lists.unseen[place:])
        project.store(_path(project), replace(lists, unseen=unseen))


def mark_reverted(project: Project, story: Story, reason: str) -> None:
    with project.changing():
        lists = _without(_read(project), story.id)
        reverted = (*lists.reverted, Unwanted(story.id, story.title, reason))[-_KEPT_REVERTS:]
        project.store(_path(project), replace(lists, reverted=reverted))


def add_objection(project: Project, story: str, words: str) -> None:
    """Keep why the human sent a Story back or took it out, so that an Explorer can see what comes twice."""
    if line := clipped(one_line(words), 300):
        with project.changing():
            lists = _read(project)
            objections = (*lists.objections, f"{story}: {line}")[-_KEPT_OBJECTIONS:]
            project.store(_path(project), replace(lists, objections=objections))


def latest_objections(project: Project) -> tuple[str, ...]:
    """Oldest first, each after its Story's id."""
    return _read(project).objections


def unseen_ids(project: Project) -> tuple[str, ...]:
    """Oldest first. Some may have been moved or deleted since."""
    return _read(project).unseen


def unseen_stories(project: Project) -> Iterator[Story]:
    """Oldest first, read as they are asked for."""
    return (story for story in _stories(project, unseen_ids(project)) if story.is_done_by_agents)


def count_unseen(project: Project) -> int:
    """Beyond the first few they are counted unread, so that a long list costs no more."""
    ids = unseen_ids(project)
    return sum(each.is_done_by_agents for each in _stories(project, ids[:_MOST_READ])) + len(ids[_MOST_READ:])


def is_unwanted(project: Project, story: str) -> bool:
    return bool(read_record(project, story).reversals) or any(e.id == story for e in _read(project).reverted)


def reverted_stories(project: Project) -> list[Unwanted]:
    """The latest, unless the human has taken them up again."""
    reverted = _read(project).reverted
    again = {s.id for s in _stories(project, tuple(each.id for each in reverted)) if s.status.is_open}
    return [each for each in reverted if each.id not in again]


def _stories(project: Project, ids: tuple[str, ...]) -> Iterator[Story]:
    found = each_story(project, names=[f"{id}.md" for id in ids]) if ids else ()
    return (story for story in found if isinstance(story, Story))


def _without(lists: _Lists, story: str) -> _Lists:
    return replace(
        lists,
        unseen=tuple(id for id in lists.unseen if id != story),
        reverted=tuple(each for each in lists.reverted if each.id != story),
    )


def _read(project: Project) -> _Lists:
    try:
        return project.load(_path(project), _Lists, _Lists())
    except Unreadable:  # A reminder must not keep a Story from being done.
        return _Lists()


def _path(project: Project) -> Path:
    return project.runtime / "review.json"
