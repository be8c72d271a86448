"""A milestone delivery in the project's repository."""

from flask import Blueprint, Response

from perpetuum.delivery import progress
from perpetuum.delivery.delivery import Delivery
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
        overview, problem = Delivery.at(project.config().path).overview(language()), ""
    except PerpetuumError as error:
        overview, problem = None, str(error)
    return project_page(
        "delivery.html", project, overview=overview, problem=problem, progress=progress, lay_out=lay_out
    )
