"""A milestone delivery: its page, its spec and plan, and each task with the replies to it."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Blueprint, Response, abort, render_template, request, url_for

from perpetuum.delivery import progress
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.overview import TaskView
from perpetuum.delivery.unattended import Away, delivery_of
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.files import read_text
from perpetuum.harness.home import Project
from perpetuum.secrecy.known import known_secrets
from perpetuum.web.changes import ShownChange, split_comment
from perpetuum.web.frame import Form, current_home, done, form, in_project, project_page
from perpetuum.web.task_graph import lay_out
from perpetuum.web.views.review import one_at_a_time
from perpetuum.web.wording import gettext, language

routes = Blueprint("delivery", __name__)


class TaskForm(Form, frozen=True):
    merges: str | None = None  # how many the task had when its page was made
    comment: str = ""
    lines: str = ""  # the comments on single lines
    reason: str = ""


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


@routes.get("/delivery/<any(spec, plan):name>")
@in_project
def document(project: Project, name: str) -> Response:
    delivery = delivery_of(project)
    delivery.state()  # That refuses a link in the place of a file.
    path = delivery.folder / f"{name}.md"
    text = known_secrets(project).mask(read_text(path)) if path.exists() else None
    return project_page("delivery/document.html", project, name=name, path=path, text=text)


@routes.get("/delivery/tasks/<id>")
@in_project
def task(project: Project, id: str) -> Response:
    state = delivery_of(project).state()
    sent = state.sent_back(id)
    is_answered = sent and any(each.delivers for each in state.merges_of(id)[sent[-1].merges :])
    is_latest = "whole" not in request.args if is_answered else None
    asked = [each.text for each in sent if is_latest and each.merges == sent[-1].merges]
    shown, change = _task(project, id, bool(is_latest), asked)
    return project_page(
        "delivery/task.html", project, task=shown, change=change, story_id=state.story, is_latest=is_latest
    )


@routes.get("/delivery/tasks/<id>/change")
@in_project
def file(project: Project, id: str) -> str:
    digest, number = request.args.get("of"), abs(request.args.get("file", 0, type=int))
    change = _task(project, id, "latest" in request.args)[1]
    if not (shown := change.one(min(number, len(change.files))) if digest == change.digest else None):
        abort(404, gettext("The task has changed since this page was made. Look at it again."))
    return render_template("story/lines.html", shown=shown, command=f"perpetuum deliver diff {id}")


@routes.post("/delivery/tasks/<id>/reopen")
@in_project
def reopen(project: Project, id: str) -> Response:
    from perpetuum.commands.deliver import reopen_task

    delivery, sent = _current_form(project, id)
    if not (comment := "\n\n".join(part for part in (sent.comment, sent.lines) if part.strip())):
        raise Refused(gettext("Say what should be different, here or on a line."))
    reply = reopen_task(project.home, delivery, id, comment)
    then = (
        gettext("The next run of {story} takes it up.", story=reply.story)
        if reply.story
        else gettext("Go on with its Orchestrator, or run `perpetuum deliver run`.")
    )
    said = gettext("Task {id} is sent back.", id=reply.task.id)
    return done(f"{said} {then}", location=url_for("delivery.page", project=project.id))


# It runs the checks, so it takes no turn among the project's other writes: Stop must not wait.
@routes.post("/delivery/tasks/<id>/revert")
def revert(project: str, id: str) -> Response:
    from perpetuum.commands.deliver import revert_task

    found = current_home().project(project)
    delivery, sent = _current_form(found, id)
    with one_at_a_time():
        reply = revert_task(found.home, delivery, id, sent.reason)
    said = [gettext("Task {id} is reverted on {target}.", id=reply.task.id, target=reply.target)]
    if reply.dependents:
        said.append(gettext("These depend on it: {ids}.", ids=", ".join(reply.dependents)))
    return done(" ".join(said), location=url_for("delivery.page", project=found.id))


def _task(project: Project, id: str, latest: bool, asked: Sequence[str] = ()) -> tuple[TaskView, ShownChange]:
    # Imported here and above, to keep a board with no delivery within its bound on memory.
    from perpetuum.commands.deliver import task_change

    try:
        shown, change = task_change(delivery_of(project), id, language(), latest=latest)
    except Refused as error:
        abort(404, str(error))
    secrets = known_secrets(project)
    shown = replace(shown, note=secrets.mask(shown.note), reports=tuple(map(secrets.mask, shown.reports)))
    return shown, ShownChange(change, secrets, [each for text in asked for each in split_comment(text)[1]])


def _current_form(project: Project, id: str) -> tuple[Delivery, TaskForm]:
    """Refused if it is about work that has been done again since."""
    delivery, sent = delivery_of(project), form(TaskForm)
    if sent.merges not in (None, str(delivery.overview().task(id).merges)):
        abort(409, gettext("The task has changed since this page was made. Look at it again."))
    return delivery, sent
