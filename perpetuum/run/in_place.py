"""The one note that says why the last Story was checked in place, and how to do better."""

from dataclasses import dataclass
from pathlib import Path

from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryResult
from perpetuum.harness.stories.story import FRESH


@dataclass(frozen=True)
class InPlace:
    story: str
    why: str
    borrowed: str
    team: str  # the settings that matter, as they stood


def note_where_checked(project: Project, story: str, result: StoryResult) -> None:
    if result.why_in_place:
        note = InPlace(story, result.why_in_place, result.borrowed, project.team().checking)
        project.store(_path(project), note)
    elif result.checked_in == FRESH and _path(project).exists():
        project.delete(_path(project))


def in_place_note(project: Project) -> InPlace | None:
    """None once a Story has been checked afresh, or the human has changed how the checks run."""
    note = project.load(_path(project), InPlace, None)
    return note if note and note.team == project.team().checking else None


def _path(project: Project) -> Path:
    return project.runtime / "in-place.json"
