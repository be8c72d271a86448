"""What the rules need to know of the Stories, and whether an Explorer would find anything new."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import write_atomic
from perpetuum.harness.home import Project
from perpetuum.harness.noticed import noticed_for_explorer
from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.file import story_files
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Status, StoryKind
from perpetuum.run.fingerprint import latest_commit
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.rules.events import BacklogSummary
from perpetuum.work.unmerged import workable_backlog


def survey(context: RunContext) -> BacklogSummary:
    project = context.project
    backlog = workable_backlog(project)
    runnable, with_jobs = backlog.runnable, {job.story for job in read_jobs(project)}
    return BacklogSummary(
        runnable=tuple(story.id for story in runnable),
        deliveries=tuple(story.id for story in runnable if story.kind == StoryKind.DELIVERY),
        rejections={
            s.id: s.rounds or 0 for s in runnable if s.status is Status.IN_PROGRESS or s.id in with_jobs
        },
        prepares=context.prepares_slowly,
        unabsorbed=context.lean and bool(context.lead.inputs()),
        changed=context.lean and not runnable and _has_changed(project, backlog),
    )


def note_explored(project: Project) -> None:
    with suppress(Refused):  # Then the next run explores again.
        write_atomic(_mark(project), _digest(project, load_backlog(project, history=False)))


def _has_changed(project: Project, backlog: Backlog) -> bool:
    explored = project.read(_mark(project), missing="")
    return explored != _digest(project, backlog) or bool(noticed_for_explorer(project))


def _digest(project: Project, backlog: Backlog) -> str:
    """Not of the Stories' texts: one that is tried again and waits again has brought nothing new."""
    parts = (
        project.read(project.goal_path, missing=""),
        project.read(project.team_path, missing=""),
        latest_commit(project),
        sorted((story.id, str(story.status)) for story in backlog.open),
        len(story_files(project)),
    )
    return sha256(repr(parts).encode()).hexdigest()[:16]


def _mark(project: Project) -> Path:
    return project.runtime / "explored"
