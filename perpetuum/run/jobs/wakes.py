"""The Stories that are owed a run, since their last job has ended."""

from datetime import UTC, datetime

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.harness.schedule import Schedule
from perpetuum.harness.stories.claim import stories_in_hand
from perpetuum.harness.stories.store import find_story
from perpetuum.harness.stories.story import Status

_AWAKE = (Status.READY, Status.IN_PROGRESS)  # The latter if the job ended just as its run closed.


def owe_wake(project: Project, id: str) -> None:
    with project.changing():
        if (story := find_story(project, id)) and story.status in _AWAKE:
            update_state(project, wakes=read_state(project).wakes | {id: datetime.now(UTC)})


def drop_wake(project: Project, id: str) -> None:
    with project.changing():
        if id in (wakes := read_state(project).wakes):
            update_state(project, wakes={each: at for each, at in wakes.items() if each != id})


def take_wake(project: Project, schedule: Schedule) -> datetime | None:
    """The time of the oldest that still calls for a run. It and those before it are forgotten.

    That of a Story whose last run is still exploring or closing is kept, since no other could take it yet.
    """
    in_hand = stories_in_hand(project)
    for id, at in read_state(project).wakes.items():
        if id in in_hand:
            continue
        drop_wake(project, id)
        if schedule.wake_on_job and (story := find_story(project, id)) and story.status in _AWAKE:
            return at
    return None
