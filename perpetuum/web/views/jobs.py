"""A project's jobs, with the live log of one; and cancelling one."""

from flask import Response, abort

from perpetuum.commands.jobs import cancel_job
from perpetuum.harness.home import Project
from perpetuum.i18n import N_
from perpetuum.jobs.listing import listed_jobs
from perpetuum.jobs.logs import last_output
from perpetuum.jobs.wording import describe_job
from perpetuum.web.frame import ProjectRoutes, done, project_page
from perpetuum.web.wording import gettext, language

routes = ProjectRoutes("jobs", __name__)
_LINES, _SIZE = 200, 40_000


@routes.get("/jobs")
@routes.get("/jobs/<job>")
def page(project: Project, job: str | None = None) -> Response:
    jobs = listed_jobs(project, language())[::-1]
    first = [each for each in jobs if each.id == job] if job else sorted(jobs, key=lambda j: not j.is_open)
    if job and not first:
        message = N_("{project} has no job {id}. Only the newest jobs are kept.")
        abort(404, gettext(message, project=project.id, id=repr(job)))
    output = last_output(first[0].log.parent, _LINES, _SIZE) if first else ""
    return project_page("jobs.html", project, jobs=jobs, job=first[0] if first else None, output=output)


@routes.post("/jobs/<job>/cancel")
def cancel(project: Project, job: str) -> Response:
    return done(describe_job(cancel_job(project, job), language()))
