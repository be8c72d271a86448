"""Taking a Story from the agents, and giving it back."""

from flask import Response

from perpetuum.commands.stepping_in import give_story, take_story
from perpetuum.harness.home import Project
from perpetuum.harness.stories.store import load_story
from perpetuum.i18n import N_
from perpetuum.web.frame import Form, ProjectRoutes, done, form
from perpetuum.web.wording import gettext

routes = ProjectRoutes("stepping_in", __name__)


class GiveForm(Form, frozen=True):
    comment: str = ""


@routes.post("/stories/<story>/take")
def take(project: Project, story: str) -> Response:
    id = load_story(project, story).id
    return done(gettext("{id} is yours, in `{folder}`.", id=id, folder=take_story(project, id)))


@routes.post("/stories/<story>/give")
def give(project: Project, story: str) -> Response:
    id = load_story(project, story).id
    work = give_story(project, id, form(GiveForm).comment)
    warnings = []
    if work.uncommitted:
        warnings.append(gettext("Only commits count, and your folder has uncommitted changes."))
    if work.left_behind:
        left = N_("These branches were not given, and only your clone has them: {names}")
        warnings.append(gettext(left, names=", ".join(work.left_behind)))
    return done(gettext("{id} is back with the team.", id=id), warnings=warnings)
