"""A Story's attachments: serving them, adding them and removing them."""

from flask import Response, abort, send_file

from perpetuum.commands.attachments import detach, find_attachments, with_attachments
from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.stories.attachments import attachments_of
from perpetuum.harness.stories.store import load_story
from perpetuum.web.frame import Form, ProjectRoutes, done, form
from perpetuum.web.once import files_only
from perpetuum.web.wording import gettext

routes = ProjectRoutes("attachments", __name__)


class AttachForm(Form, frozen=True):
    attach: str = ""
    detach: str = ""


@routes.get("/stories/<story>/attachments/<path:name>")
def file(project: Project, story: str, name: str) -> Response:
    """Only a picture is shown. Anything else is a download, since a page of ours could read the token."""
    own = attachments_of(project, load_story(project, story))
    if not (found := next((each for each in own if each.path == project.attachments_folder / name), None)):
        abort(404, gettext("The board has no such page."))
    kind = found.picture_type
    return send_file(found.path, kind or "application/octet-stream", as_attachment=not kind)


@routes.post("/stories/<story>/attachments")
@files_only
def change(project: Project, story: str) -> Response:
    sent, found = form(AttachForm), load_story(project, story)
    if not sent.attach and not sent.detach:
        raise Refused(gettext("Paste, drop or choose a file first."))
    unwanted = find_attachments(project, found, [sent.detach] if sent.detach else [])
    with_attachments(project, sent.attach, lambda: found)
    detach(project, unwanted)
    return done(gettext("Saved {id}.", id=found.id))
