"""How the team works: team.md as a form, and as text."""

from flask import Response

from perpetuum.client_names import ClientName
from perpetuum.commands import configure
from perpetuum.errors import if_readable
from perpetuum.harness.home import Project
from perpetuum.harness.team.models import ANY_EFFORT
from perpetuum.health.doctor.lacks import lacks_of
from perpetuum.roles import Role
from perpetuum.web.edit_forms import edit_form
from perpetuum.web.frame import ProjectRoutes, done, file_text, form, project_page, unless_unchanged
from perpetuum.web.once import files_only
from perpetuum.web.wording import gettext, language

routes = ProjectRoutes("team", __name__)
_SPECIAL = ("text", "prose", configure.NO_PREPARE, configure.ALLOW_GPU)
_TEXTS = (*_SPECIAL, *configure.TEAM_VALUES, *configure.ROLE_FIELDS)
TeamForm = edit_form("TeamForm", _TEXTS, (*configure.TEAM_LISTS, *configure.ALLOW_LISTS))
_CHOICES = {"client": tuple(ClientName), "effort": ANY_EFFORT}


@routes.get("/team")
@unless_unchanged
def page(project: Project) -> Response:
    return project_page(
        "team.html",
        project,
        lacks=lacks_of(project, language()),
        fields=if_readable(configure.team_fields, project),
        text=file_text(project, project.team_path),
        config=if_readable(project.config),
        settings=configure.TEAM_FORM.values(),
        choices=_CHOICES,
        roles=tuple(Role),
        role_fields=configure.ROLE_FIELDS,
    )


@routes.post("/team")
@files_only
def save(project: Project) -> Response:
    warnings = configure.save_team(project, form(TeamForm).edit(), language())
    return done(gettext("Saved {file}.", file=project.team_path.name), warnings=warnings)
