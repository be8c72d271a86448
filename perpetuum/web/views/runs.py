"""A run's agents and their terminals, live or as they ended; and starting and stopping a run."""

from contextlib import suppress
from dataclasses import replace

from flask import Blueprint, Response, abort

from perpetuum.commands.runs import agent_screen, run_now, stop_run
from perpetuum.errors import Refused
from perpetuum.files import read_tail
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import job_ids, open_jobs
from perpetuum.harness.runtime.records import AgentRecord, RunRecord, read_run, run_folder, run_ids
from perpetuum.i18n import N_
from perpetuum.run.liveness import live_run
from perpetuum.web.frame import done, if_readable, in_project, project_page
from perpetuum.web.status import interrupted_if_dead
from perpetuum.web.wording import gettext

routes = Blueprint("runs", __name__)


@routes.get("/runs")
@routes.get("/runs/<run>")
@in_project
def page(project: Project, run: str | None = None) -> Response:
    if run and run not in run_ids(project):
        message = N_("{project} has no run {id}. Only the newest runs are kept.")
        abort(404, gettext(message, project=project.id, id=repr(run)))
    records = (read_run(project, id) for id in run_ids(project))
    runs = [replace(record, agents=(), verdicts=()) for record in records if record]  # for the list only
    shown = read_run(project, run or runs[0].id) if runs else None
    live = live_run(project)
    screens = {agent.name: _screen(project, shown, agent) for agent in shown.agents} if shown else {}
    return project_page(
        "runs.html",
        project,
        runs=[interrupted_if_dead(record, live) for record in runs],
        run=shown and interrupted_if_dead(shown, live),
        live=live and live.id,
        screens=screens,
    )


@routes.post("/run")
@in_project
def start(project: Project) -> Response:
    under_way = live_run(project)
    run_now(project)
    return done(gettext("A run is under way already.") if under_way else gettext("A run is requested."))


@routes.post("/stop")
@in_project
def stop(project: Project) -> Response:
    stopped = stop_run(project)
    said = gettext("The run has stopped. Its work is kept.") if stopped else gettext("No run is alive.")
    ids = job_ids(if_readable(open_jobs, project) or ())
    return done(said, warnings=[gettext("Its jobs go on: {ids}.", ids=ids)] if ids else ())


def _screen(project: Project, run: RunRecord, agent: AgentRecord) -> str:
    if not run.outcome and agent.state != "ended":
        with suppress(Refused):  # The run has just ended, and another has begun.
            return agent_screen(project, agent.name)
    path = run_folder(project, run.id) / "agents" / agent.name / "screen.txt"
    return read_tail(path).decode(errors="replace")
