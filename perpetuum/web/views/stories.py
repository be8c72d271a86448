"""The Story board, one Story's page, and creating, editing and moving Stories."""

from functools import partial
from typing import Any

from flask import Response, abort, jsonify, request, url_for

from perpetuum.commands.attachments import with_attachments
from perpetuum.commands.edits import Edit, edit_story
from perpetuum.commands.stories import StaleStory, create_story
from perpetuum.errors import Refused, Unreadable, if_readable
from perpetuum.forge import may_have_forge
from perpetuum.forge.pull_status import pull_of, unsettled_pulls
from perpetuum.harness.desk.store import concerns, read_items
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import Verdict, read_run, run_ids
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.stories import proved
from perpetuum.harness.stories.attachments import attachments_of
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.credits import describe_credits
from perpetuum.harness.stories.file import story_warnings
from perpetuum.harness.stories.measurements import describe_figures, points_path
from perpetuum.harness.stories.record import StoryRecord, StoryResult, read_record
from perpetuum.harness.stories.results import describe_metrics
from perpetuum.harness.stories.store import find_story, load_story, locate_story
from perpetuum.harness.stories.story import BY_HAND, Priority, Status, Story, WaitingOn
from perpetuum.harness.stories.tries import VERDICT_WORDS
from perpetuum.health.spending import Grouping, usage_rows
from perpetuum.i18n import N_
from perpetuum.jobs.listing import listed_jobs
from perpetuum.run.liveness import live_run
from perpetuum.run.spending.prices import Cost
from perpetuum.run.spending.story_bound import story_bound
from perpetuum.web.columns import ORDER, Filter, read_columns
from perpetuum.web.edit_forms import EditForm, Sent, dependency_line
from perpetuum.web.frame import ProjectRoutes, done, form, project_page, unless_unchanged
from perpetuum.web.metric_charts import metric_drawings, shown_search
from perpetuum.web.once import files_only
from perpetuum.web.status import interrupted_if_dead
from perpetuum.web.story_log import shown_log
from perpetuum.web.views.notes import notes_of
from perpetuum.web.views.review import answered_comments, review_of
from perpetuum.web.wording import gettext, language, words
from perpetuum.work.unmerged import workable_backlog

routes = ProjectRoutes("stories", __name__)
_CHOICES = {"statuses": ORDER, "priorities": tuple(Priority), "waiting_kinds": tuple(WaitingOn)}


class StoryForm(EditForm, frozen=True):
    revision: str | None = None  # of a card, which is moved only as it was seen
    ask_first: str | None = None  # before agents are ended
    title: str | None = None
    summary: str | None = None
    status: str | None = None
    priority: str | None = None
    waiting_on: str | None = None
    labels: Sent | None = None
    depends_on: Sent | None = None
    checks: Sent | None = None
    repeat: str | None = None
    improve: str | None = None
    target: str | None = None
    body: str | None = None
    attach: str = ""

    def story_edit(self) -> Edit:
        return self.edit("revision", "ask_first", "attach")


@routes.get("/")
@unless_unchanged
def board(project: Project) -> Response:
    wanted = Filter(*(request.args.get(name, "") for name in ("q", "label", "priority")))
    found = read_columns(project, wanted, whole="all" in request.args)
    board, pulls = found.board, {}
    if if_readable(may_have_forge, project):
        board = if_readable(workable_backlog, project, board) or board
        pulls = {pull.story: pull for pull in if_readable(unsettled_pulls, project) or ()}
    labels = {label for story in found.board.stories for label in story.labels} | {wanted.label} - {""}
    return project_page(
        "board.html",
        project,
        board=board,
        pulls=pulls,
        wanted=wanted,
        columns=found.columns,
        revisions=found.revisions,
        labels=sorted(labels),
        drawings=points_path(project).exists() and if_readable(metric_drawings, project, language()),
        stuck=dict(found.board.dependency_problems()),
        **_CHOICES,
    )


@routes.get("/stories/<story>")
@unless_unchanged
def show(project: Project, story: str) -> Response:
    found = _find(project, story)
    records = (read_run(project, run) for run in run_ids(project))  # one at a time: check output is large
    live, usage = live_run(project, found.id), if_readable(read_usage, project)
    alive = [live.id] if live else []
    runs = [interrupted_if_dead(run, alive) for run in records if run and run.story == found.id]
    record = if_readable(read_record, project, found.id) or StoryRecord()
    # A Story that an earlier release worked on has these only in its runs.
    verdicts = [*reversed(record.verdicts)] or [each for run in runs for each in reversed(run.verdicts)]
    earned = found.status is Status.DONE and found.verdict not in (None, BY_HAND)
    result = record.to_review if earned else None
    spent = usage.stories.get(found.id) if usage else None
    return project_page(
        "story.html",
        project,
        story=found,
        warnings=story_warnings(found, partial(find_story, project)),
        prerequisites={id: locate_story(project, id) for id in found.depends_on},
        runs=runs,
        attachments=attachments_of(project, found),
        jobs=if_readable(listed_jobs, project, language(), lambda job: job.story == found.id),
        verdicts=verdicts,
        result=result,
        measured=describe_metrics(result, language()) if result else [],
        search=found.improve and if_readable(shown_search, project, found, language()),
        verdict_words=VERDICT_WORDS,
        describe_figures=describe_figures,
        proved=proved,
        describe_credits=describe_credits,
        pull=if_readable(pull_of, project, found),
        log=shown_log(project, found.id, request.args.get("q", ""), request.args.get("task", "")),
        notes=notes_of([project], found.id),
        unmoved=record.is_unmoved,
        review=review_of(project, found, record),
        asked=answered_comments(record),
        ran=_checks_that_ran(result, verdicts) if earned else None,
        run_checks=_run_checks(project, found),
        spent=spent,
        most=if_readable(_most_tokens, project, found) if found.status.is_open else None,
        cost=if_readable(_cost, project, found) if spent is not None else None,
        items=[item for item in read_items(project)[0] if concerns(item, found)],
        **_CHOICES,
    )


def _most_tokens(project: Project, story: Story) -> int:
    return story_bound(project, project.team(), story.id).most


@routes.get("/new-story")
@unless_unchanged
def new(project: Project) -> Response:
    return _form_page(project, None)


@routes.get("/stories/<story>/edit")
@unless_unchanged
def edit(project: Project, story: str) -> Response:
    return _form_page(project, _find(project, story))


@routes.post("/stories")
@files_only
def create(project: Project) -> Response:
    sent = form(StoryForm)
    fields: dict[str, Any] = {key: value for key, value in sent.story_edit().values.items() if value}
    story = with_attachments(project, sent.attach, partial(create_story, project, **{"title": ""} | fields))
    location = url_for(".board", project=project.id, _anchor=f"title-{story.id}")
    return done(gettext("Created {id}.", id=story.id), location=location)


@routes.post("/stories/<story>")
@files_only
def update(project: Project, story: str) -> Response | tuple[Response, int]:
    sent, saved = form(StoryForm), load_story(project, story)
    edit = sent.story_edit()
    if sent.ask_first and sent.status not in (None, Status.IN_PROGRESS) and _is_live(project, saved):
        question = gettext("Agents are working on {id}. Changing its status ends them. Go on?", id=saved.id)
        return jsonify(error=question, confirm=question), 409
    save = partial(edit_story, project, story, edit, revision=sent.revision)
    try:
        saved = with_attachments(project, sent.attach, save)
    except StaleStory:
        if any(getattr(saved, name) != value for name, value in edit.values.items()):
            stale = N_("{id} had just changed, so it was left as it is. Look at it, and try again.")
            return jsonify(error=gettext(stale, id=saved.id), revision=saved.revision), 409
    if "from_editor" in request.args or not (sent.status or sent.priority):
        location = url_for(".show", project=project.id, story=saved.id)
        return done(gettext("Saved {id}.", id=saved.id), location=location)
    state = words(saved.status).lower() if sent.status else saved.priority
    return done(gettext("{id} is now {state}.", id=saved.id, state=state))


def _form_page(project: Project, story: Story | None) -> Response:
    board = read_columns(project, Filter(), whole=False).board
    needed, team = story.depends_on if story else (), if_readable(project.team)
    offered = (other for other in board.stories if other.status is not Status.CANCELLED)
    return project_page(
        "story_form.html",
        project,
        story=story,
        needs=[dependency_line(other) if (other := board.get(id)) else id for id in needed],
        metric_names=list(team.metrics) if team else [],
        offered=[dependency_line(other) for other in offered if not story or other.id != story.id],
        is_live=bool(story and _is_live(project, story)),
        **_CHOICES,
    )


def _checks_that_ran(result: StoryResult | None, verdicts: list[Verdict]) -> list[str] | None:
    """None if that is no longer known."""
    last = result or next((verdict for verdict in verdicts if verdict.accepted), None)
    return [check.command for check in last.checks] if last else None


def _cost(project: Project, story: Story) -> Cost | None:
    rows = usage_rows([project], Grouping.STORY)
    return next((row.amount.cost for row in rows if row.key == story.id), None)


def _is_live(project: Project, story: Story) -> bool:
    at_work = story.status is Status.IN_PROGRESS and live_run(project, story.id) is not None
    return at_work or _run_checks(project, story) is not None


def _run_checks(project: Project, story: Story) -> tuple[str, ...] | None:
    """The checks that a live run took with its claim on this Story."""
    claim = if_readable(read_claim, project, story.id)
    return claim.checks if claim and live_run(project) else None


def _find(project: Project, id: str) -> Story:
    try:
        return load_story(project, id)
    except Unreadable:
        raise
    except Refused as error:
        abort(404, str(error))
