"""A digest of all that could give an idle project something to do."""

from hashlib import sha256

from perpetuum.git.repository import head
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.home import Project
from perpetuum.harness.stories.index import CurrentBacklog, load_current


def fingerprint(project: Project, backlog: CurrentBacklog | None = None) -> str:
    backlog = backlog or load_current(project)
    parts = (
        project.read(project.goal_path, missing=""),
        project.read(project.team_path, missing=""),
        backlog.revisions(),
        [str(error) for error in backlog.broken],
        [(item.id, item.reply) for item in unabsorbed(project)],
        head(project.config().path),
    )
    return sha256(repr(parts).encode()).hexdigest()[:16]
