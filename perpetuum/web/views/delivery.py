"""A milestone delivery: its page, its spec and plan, and each task with the replies to it."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Response, abort, request, url_for

from perpetuum.delivery import progress
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.overview import TaskView
from perpetuum.delivery.unattended import Away, delivery_of
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.files import read_text
from perpetuum.harness.home import Project
from perpetuum.i18n import N_
from perpetuum.secrecy.known import known_secrets
from perpetuum.web.changes import ShownChange, split_comment
from perpetuum.web.frame import ProjectRoutes, done, form, project_page
from perpetuum.web.once import runs_checks
from perpetuum.web.task_graph import lay_out
from perpetuum.web.views.review import ReplyForm, asked_file, name_dependents
from perpetuum.web.wording import gettext, language

routes = ProjectRoutes("delivery", __name__)
_CHANGED = N_("The task has changed since this page was made. Look at it again.")


class TaskForm(ReplyForm, frozen=True):
    merges: str | None = None  # how many the task had when its page was made


@routes.get("/delivery")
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
def document(project: Project, name: str) -> Response:
    delivery = delivery_of(project)
    delivery.state()  # That refuses a link in the place of a file.
    path = delivery.folder / f"{name}.md"
    text = known_secrets(project).mask(read_text(path)) if path.exists() else None
    return project_page("delivery/document.html", project, name=name, path=path, text=text)


@routes.get("/delivery/tasks/<id>")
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
def file(project: Project, id: str) -> str:
    _, change = _task(project, id, "latest" in request.args)
    return asked_file(change, f"perpetuum deliver diff {id}", _CHANGED)


@routes.post("/delivery/tasks/<id>/reopen")
def reopen(project: Project, id: str) -> Response:
    from perpetuum.commands.deliver import reopen_task

    delivery, sent = _current_form(project, id)
    reply = reopen_task(project.home, delivery, id, sent.all_comments())
    then = (
        gettext("The next run of {story} takes it up.", story=reply.story)
        if reply.story
        else gettext("Go on with its Orchestrator, or run `perpetuum deliver run`.")
    )
    said = gettext("Task {id} is sent back.", id=reply.task.id)
    return done(said, then, location=url_for(".page", project=project.id))


@routes.post("/delivery/tasks/<id>/revert")
@runs_checks
def revert(project: Project, id: str) -> Response:
    from perpetuum.commands.deliver import revert_task

    delivery, sent = _current_form(project, id)
    reply = revert_task(project.home, delivery, id, sent.reason)
    said = gettext("Task {id} is reverted on {target}.", id=reply.task.id, target=reply.target)
    return done(said, name_dependents(reply.dependents), location=url_for(".page", project=project.id))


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
        abort(409, gettext(_CHANGED))
    return delivery, sent
