"""A milestone delivery in the project's repository."""

from dataclasses import replace

from flask import Blueprint, Response

from perpetuum.delivery import progress
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.unattended import Away
from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Project
from perpetuum.web.frame import in_project, project_page
from perpetuum.web.task_graph import lay_out
from perpetuum.web.wording import language

routes = Blueprint("delivery", __name__)


@routes.get("/delivery")
@in_project
def page(project: Project) -> Response:
    try:
        away = Away.of(project)
        delivery = away.delivery if away else Delivery.at(project.config().path)
        overview, problem = delivery.overview(language()), ""
        overview = replace(overview, remarks=(*away.clashes, *overview.remarks)) if away else overview
    except PerpetuumError as error:
        overview, problem = None, str(error)
    return project_page(
        "delivery.html", project, overview=overview, problem=problem, progress=progress, lay_out=lay_out
    )
