"""The front page: what needs the human, what runs, and how every project stands."""

from datetime import datetime

from flask import Blueprint, render_template

from perpetuum.errors import Unreadable
from perpetuum.formats.values import local_zone
from perpetuum.health.status import project_status
from perpetuum.health.survey import needs_of, survey_machine
from perpetuum.web.charts import FinishedStories, tokens_chart
from perpetuum.web.frame import current_home, unless_unchanged

routes = Blueprint("overview", __name__)


@routes.get("/")
@unless_unchanged
def page() -> str:
    home = current_home()
    try:
        now = datetime.now(home.settings().timezone)
    except Unreadable:
        now = datetime.now(local_zone())  # The file itself is among what is pending.
    projects = home.projects()
    statuses = [project_status(project, now) for project in projects]
    finished = FinishedStories(now)
    pending = needs_of(projects, survey_machine(home), load=finished.load)
    return render_template(
        "overview.html",
        statuses=statuses,
        project_names={status.id: status.name for status in statuses},
        pending=pending,
        tokens=tokens_chart(projects, now),
        finished=finished.chart(),
    )
