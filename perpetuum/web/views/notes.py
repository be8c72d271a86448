"""What agents noticed: making a Story of a note, or dismissing it."""

from collections.abc import Sequence

from flask import Response

from perpetuum.commands.review.notes import dismiss_notes, story_from_note
from perpetuum.errors import if_readable
from perpetuum.harness.home import Project
from perpetuum.harness.noticed import Note, read_noticed
from perpetuum.web.frame import Form, ProjectRoutes, done, form
from perpetuum.web.once import files_only
from perpetuum.web.wording import gettext

routes = ProjectRoutes("notes", __name__)


def notes_of(projects: Sequence[Project], story: str | None = None) -> list[tuple[str, Note]]:
    """Each with its project's id. A file that cannot be read is named among the needs."""
    notes = ((project.id, note) for project in projects for note in if_readable(read_noticed, project) or ())
    return [(id, note) for id, note in notes if story in (None, note.story)]


@routes.post("/notes/<note>/story")
@files_only
def make_story(project: Project, note: str) -> Response:
    form(Form)
    return done(gettext("The note is now {id}, which is ready.", id=story_from_note(project, note).id))


@routes.post("/notes/<note>/dismiss")
@files_only
def dismiss(project: Project, note: str) -> Response:
    form(Form)
    dismiss_notes(project, [note])
    return done(gettext("The note is dismissed."))
