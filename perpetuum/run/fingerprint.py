"""A digest of all that could give an idle project something to do."""

from hashlib import sha256

from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Status


def fingerprint(project: Project, backlog: Backlog | None = None) -> str:
    backlog = backlog or load_backlog(project, history=False)
    parts = (
        project.read(project.goal_path, missing=""),
        project.read(project.team_path, missing=""),
        backlog.revisions(),
        [str(error) for error in backlog.broken],
        [(item.id, item.reply) for item in unabsorbed(project)],
        latest_commit(project),
        *_awaited_elsewhere(project, backlog),
    )
    return sha256(repr(parts).encode()).hexdigest()[:16]


def _awaited_elsewhere(project: Project, backlog: Backlog) -> list[str]:
    """Return the dependencies in other projects that are not met yet."""
    if not (names := backlog.named_elsewhere):
        return []
    from perpetuum.work.unmerged import unmerged_elsewhere

    undone = [name for name in names if not (story := backlog.get(name)) or story.status is not Status.DONE]
    return [*undone, *unmerged_elsewhere(project, backlog)]


def latest_commit(project: Project) -> str | None:
    """Return the commit that a Story would start from. A repository that fails has changed too."""
    try:
        checkout, target = Repository.of(project), project.team().target
        return (checkout.tip(target) if target else checkout.head()) if checkout else None
    except GitFailed as error:
        return str(error)
