"""What pages show of metrics, and a try's diff. A project without metrics loads nothing for them."""

from functools import partial
from typing import TYPE_CHECKING

from flask import Blueprint, Response, abort

from perpetuum.commands.review.change import try_change
from perpetuum.errors import Refused
from perpetuum.files import MIB
from perpetuum.formats.text import clipped
from perpetuum.git.diffs import patch_text
from perpetuum.harness.home import Project
from perpetuum.harness.stories.measurements import points_path
from perpetuum.harness.stories.record import StoryResult
from perpetuum.harness.stories.results import describe_metrics
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Story
from perpetuum.secrecy.known import mask_secrets
from perpetuum.web.frame import if_readable, in_project
from perpetuum.web.wording import language

if TYPE_CHECKING:
    from perpetuum.web.metric_charts import Drawing, ShownSearch

routes = Blueprint("metrics", __name__)


@routes.app_template_global()
def search_of(project: Project, story: Story) -> "ShownSearch | None":
    if not story.improve:
        return None
    from perpetuum.web.metric_charts import shown_search

    return if_readable(partial(shown_search, story=story, language=language()), project)


@routes.app_template_global()
def drawings_of(project: Project) -> "list[Drawing]":
    if not points_path(project).exists():
        return []
    from perpetuum.web.metric_charts import metric_drawings

    return if_readable(partial(metric_drawings, language=language()), project) or []


@routes.app_template_global()
def metric_names(project: Project) -> list[str]:
    team = if_readable(Project.team, project)
    return list(team.metrics) if team else []


@routes.app_template_global()
def measured(result: StoryResult) -> list[str]:
    return describe_metrics(result, language())


@routes.get("/stories/<story>/tries/<int:number>")
@in_project
def diff(project: Project, story: str, number: int) -> Response:
    try:
        change = try_change(project, load_story(project, story), number)
    except Refused as error:
        abort(404, str(error))
    patch = mask_secrets(project, patch_text(change.checkout, change.spans))
    return Response(clipped("\n".join([*change.gaps, patch]), MIB), mimetype="text/plain")
