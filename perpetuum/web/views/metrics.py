"""The diff of one try at a metric."""

from flask import Response, abort

from perpetuum.commands.review.change import try_change
from perpetuum.errors import Refused
from perpetuum.files import MIB
from perpetuum.formats.text import clipped
from perpetuum.git.diffs import patch_text
from perpetuum.harness.home import Project
from perpetuum.harness.stories.store import load_story
from perpetuum.secrecy.known import mask_secrets
from perpetuum.web.frame import ProjectRoutes

routes = ProjectRoutes("metrics", __name__)


@routes.get("/stories/<story>/tries/<int:number>")
def diff(project: Project, story: str, number: int) -> Response:
    try:
        change = try_change(project, load_story(project, story), number)
    except Refused as error:
        abort(404, str(error))
    patch = mask_secrets(project, patch_text(change.checkout, change.spans))
    return Response(clipped("\n".join([*change.gaps, patch]), MIB), mimetype="text/plain")
