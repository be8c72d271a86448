"""A run's agents and their terminals, live or as they ended; and starting and stopping a run."""

from dataclasses import replace

from flask import Response, abort, jsonify

from perpetuum.commands.runs import (
    agent_screen,
    has_room,
    run_cautions,
    run_now,
    stop_for_the_night,
    stop_run,
    stop_story,
    withdraw_run,
)
from perpetuum.errors import if_readable
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import job_ids, open_jobs
from perpetuum.harness.runtime.records import read_run, run_ids
from perpetuum.i18n import N_
from perpetuum.run.liveness import live_runs
from perpetuum.web.frame import Form, ProjectRoutes, done, form, project_page, zone_of
from perpetuum.web.status import interrupted_if_dead
from perpetuum.web.wording import clock, gettext, language

routes = ProjectRoutes("runs", __name__)


class RunForm(Form, frozen=True):
    ask_first: str | None = None  # if the run would pass a budget, or must wait


@routes.get("/runs")
@routes.get("/runs/<run>")
def page(project: Project, run: str | None = None) -> Response:
    if run and run not in run_ids(project):
        message = N_("{project} has no run {id}. Only the newest runs are kept.")
        abort(404, gettext(message, project=project.id, id=repr(run)))
    records = (read_run(project, id) for id in run_ids(project))
    runs = [replace(record, agents=(), verdicts=()) for record in records if record]  # for the list only
    live = [record.id for record in live_runs(project)]
    shown = read_run(project, run or (live[-1] if live else runs[0].id)) if runs else None
    screens = shown and {agent.name: agent_screen(project, shown, agent.name) for agent in shown.agents}
    return project_page(
        "runs.html",
        project,
        runs=[interrupted_if_dead(record, live) for record in runs],
        run=shown and interrupted_if_dead(shown, live),
        live=live,
        screens=screens,
    )


@routes.post("/run")
def start(project: Project) -> Response | tuple[Response, int]:
    if (runs := live_runs(project)) and not has_room(project, runs):
        return done(gettext("A run is under way already."))
    cautions = run_cautions(project, language())
    if cautions and form(RunForm).ask_first:
        question = " ".join([*cautions, gettext("Ask for the run all the same?")])
        return jsonify(error=question, confirm=question), 409
    run_now(project)
    return done(gettext("A run is requested."), warnings=cautions)


@routes.post("/withdraw")
def withdraw(project: Project) -> Response:
    was_waiting = withdraw_run(project)
    return done(gettext("The waiting run is cancelled.") if was_waiting else gettext("No run is waiting."))


@routes.post("/stop-night")
def stop_night(project: Project) -> Response:
    if not (until := stop_for_the_night(project)):
        return stop(project)
    time = clock(until, zone_of(project.id))
    return stop(project, gettext("No tick starts a run until {time}.", time=time))


@routes.post("/stop")
def stop(project: Project, rest: str = "") -> Response:
    said = _say_stopped(stop_run(project))
    ids = job_ids(if_readable(open_jobs, project) or ())
    return done(said, rest, warnings=[gettext("Its jobs go on: {ids}.", ids=ids)] if ids else ())


@routes.post("/stories/<story>/stop")
def stop_one(project: Project, story: str) -> Response:
    return done(_say_stopped(stop_story(project, story)))


def _say_stopped(stopped: bool) -> str:
    return gettext("The run has stopped. Its work is kept.") if stopped else gettext("No run is alive.")
