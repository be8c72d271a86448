"""The schedule and its budgets, with a preview of what an edit would do; and pausing and resuming."""

from datetime import UTC, datetime
from functools import cache
from itertools import islice
from zoneinfo import available_timezones

from flask import Response, request

from perpetuum.commands import configure
from perpetuum.commands import schedule as commands
from perpetuum.commands.edits import Edit
from perpetuum.errors import PerpetuumError, if_readable
from perpetuum.harness.home import Project
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.run.forecast import ComingTick, coming_ticks
from perpetuum.web.edit_forms import edit_form
from perpetuum.web.frame import ProjectRoutes, done, file_text, form, project_page, unless_unchanged
from perpetuum.web.status import shared_spending
from perpetuum.web.wording import gettext, language

routes = ProjectRoutes("schedule", __name__)
PREVIEWED = 6
_FIELDS = ("when", "timezone", *configure.SCHEDULE_LIMITS)
ScheduleForm = edit_form("ScheduleForm", ("text", *_FIELDS))


@routes.get("/schedule")
@unless_unchanged
def page(project: Project) -> Response:
    now, draft = datetime.now(UTC), {name: request.args[name] for name in _FIELDS if name in request.args}
    preview: Schedule | None = None
    coming: list[ComingTick] = []
    problem = ""
    try:
        preview = configure.preview_schedule(project, Edit(draft)) if draft else read_schedule(project)
        coming = list(islice(coming_ticks(project, preview, now, language()), PREVIEWED))
    except (PerpetuumError, OSError) as error:
        problem = str(error)
    return project_page(
        "schedule.html",
        project,
        fields=if_readable(configure.schedule_fields, project),
        text=file_text(project, project.schedule_path),
        limits=configure.SCHEDULE_LIMITS,
        preview=preview,
        is_draft=bool(draft),
        problem=problem,
        coming=coming,
        shared=shared_spending(project.home, now),
        zones=_zones(),
    )


@routes.post("/schedule")
def save(project: Project) -> Response:
    warnings = configure.save_schedule(project, form(ScheduleForm).edit())
    words = read_schedule(project).in_words(language())
    return done(gettext("Saved: {schedule}.", schedule=words), warnings=warnings)


@routes.post("/pause")
def pause(project: Project) -> Response:
    return done(gettext("Paused. No new run starts until you resume."), warnings=commands.pause(project))


@routes.post("/resume")
def resume(project: Project) -> Response:
    return done(gettext("Resumed."), warnings=commands.resume(project))


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
