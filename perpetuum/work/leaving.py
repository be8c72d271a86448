"""Leaving a Story's workspace when its run ends, so that the user and the next Story find their own state."""

import time
from contextlib import suppress
from hashlib import sha256

from perpetuum.errors import PerpetuumError
from perpetuum.files import locked
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import open_jobs, read_jobs
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import read_runs
from perpetuum.harness.stories.claim import stories_in_hand
from perpetuum.harness.stories.record import change_record, read_record
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import BY_HAND, Status, Story, WaitingOn
from perpetuum.jobs.occupancy import jobs_in
from perpetuum.work.workspaces import open_workspace, return_delivery
from perpetuum.work.workspaces.base import Workspace

# The agents of a keeper that died may have gone on for a moment.
_AFTERMATH_SECONDS = 15


def leave(project: Project, id: str, ended: float | None = None) -> None:
    """It is safe to repeat, and a fault only warns. `ended` is when a run whose keeper died was last seen."""
    try:
        return_delivery(project, only=id)
        if workspace := open_workspace(project, id):
            _leave(workspace, load_story(project, id), ended)
    except (PerpetuumError, OSError) as error:
        say(project, f"warning: the workplace of {id} was not tidied: {error}")


def leave_earlier(project: Project, current: str | None) -> None:
    """The last Story to be worked on may have been cancelled or put back since, with its work lying about.

    So may one that was left as it stood, for its jobs.
    """
    runs = read_runs(project, 10)
    at_once = max((run.slot or 1 for run in runs), default=1)
    ids = [run.story for run in runs if run.story and run.story != current][:at_once]
    with suppress(PerpetuumError):
        ids += [job.story for job in read_jobs(project) if job.story != current]
    for id in dict.fromkeys(ids):
        with suppress(PerpetuumError), locked(project.runtime / "leaving.lock"):
            record = read_record(project, id).workplace
            if not record or record.put_away or load_story(project, id).status is Status.IN_PROGRESS:
                continue
            if not open_jobs(project, id) and id not in stories_in_hand(project):
                leave(project, id)


def team_digest(project: Project) -> str:
    return sha256(project.read(project.team_path, missing="").encode()).hexdigest()[:16]


def _leave(workspace: Workspace, story: Story, ended: float | None) -> None:
    project = workspace.project
    last = min(time.time(), ended + _AFTERMATH_SECONDS) if ended else time.time()
    # Once the human has been asked, team.md as they leave it is their word.
    asked = story.status is Status.WAITING and story.waiting_on is not WaitingOn.EXTERNAL
    turns = tuple((start, end or last) for start, end in workspace.record.turns)
    workspace.change(turns=turns, team_digest="" if asked else team_digest(project))
    status = Status.DONE if workspace.record.accepted else story.status
    occupied = bool(open_jobs(project, story.id) or jobs_in(project.home, workspace.top.path))
    if workspace.users_folder.is_dir():
        workspace.leave(status, occupied=occupied)
    if occupied:  # `leave_earlier` comes back to it.
        return
    if status is Status.DONE:
        workspace.remove()
    if status is Status.DONE and story.verdict != BY_HAND:  # The human may yet take their own word back.
        change_record(project, story.id, workplace=None)
    else:
        workspace.change(put_away=status is not Status.IN_PROGRESS)
