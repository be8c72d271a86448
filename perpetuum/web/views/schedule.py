"""The schedule editor with its preview, and pausing and resuming."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import available_timezones

from flask import Blueprint, Response, request

from perpetuum.commands import schedule as commands
from perpetuum.cron.plain_words import read_plain
from perpetuum.errors import Refused
from perpetuum.formats.values import parse_zone
from perpetuum.harness.home import Project
from perpetuum.harness.schedule import Schedule, parse_crons, read_schedule
from perpetuum.web.frame import Form, done, form, in_project, project_page, unless_unchanged

routes = Blueprint("schedule", __name__)
PREVIEWED = 6


class ScheduleForm(Form, frozen=True):
    when: str = ""
    timezone: str = ""

    def crons(self) -> list[str]:
        return read_plain(self.when)


@routes.get("/schedule")
@in_project
@unless_unchanged
def page(project: Project) -> Response:
    saved, preview, problem = None, None, ""
    try:
        preview = saved = read_schedule(project)
    except Refused as error:
        problem = str(error)
    if is_draft := "when" in request.args or "timezone" in request.args:
        try:
            draft = ScheduleForm(request.args.get("when", ""), request.args.get("timezone", "").strip())
            preview, problem = _preview(project, draft, saved), ""
        except Refused as error:
            preview, problem = None, str(error)
    return project_page(
        "schedule.html",
        project,
        saved=saved,
        preview=preview,
        is_draft=is_draft,
        problem=problem,
        coming=preview.next_runs(datetime.now(UTC), PREVIEWED) if preview else [],
        zones=_zones(),
    )


@routes.post("/schedule")
@in_project
def save(project: Project) -> Response:
    sent = form(ScheduleForm)
    warnings = commands.set_schedule(project, sent.crons(), sent.timezone.strip() or None)
    return done(f"Saved: {read_schedule(project).in_words()}.", warnings=warnings)


@routes.post("/pause")
@in_project
def pause(project: Project) -> Response:
    return done("Paused. No new run starts until you resume.", warnings=commands.pause(project))


@routes.post("/resume")
@in_project
def resume(project: Project) -> Response:
    return done("Resumed.", warnings=commands.resume(project))


def _preview(project: Project, draft: ScheduleForm, saved: Schedule | None) -> Schedule:
    zone = parse_zone(draft.timezone) if draft.timezone else (saved or project.home.settings()).timezone
    return Schedule(timezone=zone, crons=parse_crons(draft.crons()))


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
