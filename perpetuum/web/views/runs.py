"""A run's agents and their terminals, live or as they ended; and starting and stopping a run."""

from contextlib import suppress
from dataclasses import replace

from flask import Blueprint, Response, abort

from perpetuum.commands.runs import agent_screen, run_now, stop_run
from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import AgentRecord, RunRecord, read_run, run_folder, run_ids
from perpetuum.run.liveness import live_run
from perpetuum.web.frame import done, in_project, project_page

routes = Blueprint("runs", __name__)


@routes.get("/runs")
@routes.get("/runs/<run>")
@in_project
def page(project: Project, run: str | None = None) -> Response:
    if run and run not in run_ids(project):
        abort(404, f"{project.id} has no run {run!r}. Only the newest runs are kept.")
    records = (read_run(project, id) for id in run_ids(project))
    runs = [replace(record, agents=(), verdicts=()) for record in records if record]  # for the list only
    shown = read_run(project, run or runs[0].id) if runs else None
    live = live_run(project)
    return project_page(
        "runs.html",
        project,
        runs=runs,
        run=shown,
        live=live and live.id,
        screens={agent.name: _screen(project, shown, agent) for agent in shown.agents} if shown else {},
    )


@routes.post("/run")
@in_project
def start(project: Project) -> Response:
    return done(run_now(project))


@routes.post("/stop")
@in_project
def stop(project: Project) -> Response:
    return done("The run has stopped. Its work is kept." if stop_run(project) else "No run is alive.")


def _screen(project: Project, run: RunRecord, agent: AgentRecord) -> str:
    if not run.outcome and agent.state != "ended":
        with suppress(Refused):  # The run has just ended, and another has begun.
            return agent_screen(project, agent.name)
    return project.read(run_folder(project, run.id) / "agents" / agent.name / "screen.txt", missing="")
