"""A digest of all that could give an idle project something to do."""

from hashlib import sha256

from perpetuum.git.repository import head
from perpetuum.harness.desk import unabsorbed
from perpetuum.harness.project import Project
from perpetuum.harness.stories import load_board


def fingerprint(project: Project) -> str:
    board = load_board(project)
    parts = (
        project.read(project.goal_path, missing=""),
        project.read(project.team_path, missing=""),
        [story.revision for story in board.stories],
        [str(error) for error in board.broken],
        [(item.id, item.reply) for item in unabsorbed(project)],
        head(project.config().path),
    )
    return sha256(repr(parts).encode()).hexdigest()[:16]
