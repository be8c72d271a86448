"""The Story board, one Story's page, and creating, editing and moving Stories."""

import re
from functools import partial
from typing import Any

from flask import Blueprint, Response, abort, jsonify, request, url_for
from msgspec.structs import asdict

from perpetuum.commands.stories import StaleStory, create_story, update_story
from perpetuum.errors import Refused, Unreadable
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import read_run, run_ids
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.stories.file import story_warnings
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Priority, Story, WaitingOn
from perpetuum.web.columns import ORDER, Filter, read_wall
from perpetuum.web.frame import Form, done, form, if_readable, in_project, project_page, unless_unchanged
from perpetuum.web.wording import words

routes = Blueprint("stories", __name__)
_CHOICES = {"statuses": ORDER, "priorities": tuple(Priority), "waiting_kinds": tuple(WaitingOn)}
_COMMAS = "[,，、]"
_STALE_EDIT = (
    "{} changed while you were editing, so nothing was saved. Your text is kept here. "
    'Compare it with "As it is saved now", then save your changes over it, or cancel.'
)
_STALE_CARD = "{} had just changed, so it was left as it is. Look at it, and try again."


class StoryForm(Form, frozen=True):
    """What is not sent is left as it is."""

    revision: str | None = None
    title: str | None = None
    summary: str | None = None
    status: str | None = None
    priority: str | None = None
    waiting_on: str | None = None
    labels: str | None = None
    depends_on: str | None = None
    checks: str | None = None
    repeat: str | None = None
    body: str | None = None

    def fields(self) -> dict[str, Any]:
        sent = {key: value for key, value in asdict(self).items() if value is not None}
        for key, between in (("labels", _COMMAS), ("depends_on", _COMMAS), ("checks", "\n")):
            if key in sent:
                sent[key] = tuple(filter(None, map(str.strip, re.split(between, sent[key]))))
        return sent


@routes.get("/")
@in_project
@unless_unchanged
def board(project: Project) -> Response:
    wanted = Filter(*(request.args.get(name, "") for name in ("q", "label", "priority")))
    wall = read_wall(project, wanted, whole="all" in request.args)
    return project_page(
        "board.html",
        project,
        board=wall.board,
        wanted=wanted,
        columns=wall.columns,
        revisions=wall.revisions,
        labels=sorted({label for story in wall.board.stories for label in story.labels}),
        stuck=dict(wall.board.dependency_problems()),
        **_CHOICES,
    )


@routes.get("/stories/<story>")
@in_project
@unless_unchanged
def show(project: Project, story: str) -> Response:
    found = _find(project, story)
    records = (read_run(project, run) for run in run_ids(project))  # one at a time: check output is large
    return project_page(
        "story.html",
        project,
        story=found,
        warnings=story_warnings(found),
        prerequisites={id: if_readable(partial(load_story, id=id), project) for id in found.depends_on},
        runs=[record for record in records if record and record.story == found.id],
        spent=read_usage(project).stories.get(found.id),
        items=[i for i in read_items(project)[0] if i.story == found.id or i.id in found.question_ids],
        **_CHOICES,
    )


@routes.get("/new-story")
@in_project
@unless_unchanged
def new(project: Project) -> Response:
    return project_page("story_form.html", project, story=None, **_CHOICES)


@routes.get("/stories/<story>/edit")
@in_project
@unless_unchanged
def edit(project: Project, story: str) -> Response:
    return project_page("story_form.html", project, story=_find(project, story), **_CHOICES)


@routes.post("/stories")
@in_project
def create(project: Project) -> Response:
    sent = {key: value for key, value in form(StoryForm).fields().items() if value}
    sent.pop("revision", None)
    story = create_story(project, **{"title": "", "summary": ""} | sent)
    return done(f"Created {story.id}.", location=url_for(".board", project=project.id))


@routes.post("/stories/<story>")
@in_project
def update(project: Project, story: str) -> Response | tuple[Response, int]:
    sent = form(StoryForm)
    try:
        saved = update_story(project, story, **sent.fields())
    except StaleStory:
        message = _STALE_EDIT if "from_editor" in request.args else _STALE_CARD
        return jsonify(error=message.format(story), revision=load_story(project, story).revision), 409
    if "from_editor" in request.args or not (sent.status or sent.priority):
        return done(f"Saved {saved.id}.", location=url_for(".show", project=project.id, story=saved.id))
    return done(f"{saved.id} is now {words(saved.status).lower() if sent.status else saved.priority}.")


def _find(project: Project, id: str) -> Story:
    try:
        return load_story(project, id)
    except Unreadable:
        raise
    except Refused as error:
        abort(404, str(error))
