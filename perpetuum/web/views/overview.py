"""The front page: what needs the human, what runs, and how every project stands."""

from datetime import UTC, datetime

from flask import Blueprint, render_template

from perpetuum.health.survey import needs_of
from perpetuum.web.charts import FinishedStories, tokens_chart
from perpetuum.web.frame import current_home, unless_unchanged
from perpetuum.web.status import board_status, machine, shared_spending, urgency
from perpetuum.web.views.notes import notes_of
from perpetuum.web.views.review import waiting_review
from perpetuum.web.wording import language

routes = Blueprint("overview", __name__)


@routes.get("/")
@unless_unchanged
def page() -> str:
    home, now = current_home(), datetime.now(UTC)
    projects, surveyed = home.projects(), machine(home)
    statuses = [board_status(project, now, surveyed) for project in projects]
    finished = FinishedStories(now)
    pending = needs_of(projects, surveyed, language(), load=finished.load)
    to_review, unseen = waiting_review(projects)
    lately, finished_lately = finished.lately(but={(each.project, each.story.id) for each in to_review})
    return render_template(
        "overview.html",
        statuses=sorted(statuses, key=urgency),
        project_names={status.id: status.name for status in statuses},
        timers_off=surveyed.off if projects else None,
        pending=pending,
        shared=shared_spending(home, now),
        tokens=tokens_chart(projects, now),
        finished=finished.chart(),
        to_review=to_review,
        unseen=unseen,
        notes=notes_of(projects),
        lately=lately,
        finished_lately=finished_lately,
    )
