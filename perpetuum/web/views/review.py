"""Reviewing: what a Story's page and the front page show of it, and the human's replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from flask import Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from perpetuum.commands.attachments import with_attachments
from perpetuum.commands.review.change import StoryChange, story_change
from perpetuum.commands.review.merging import awaits_merge, merge_story
from perpetuum.commands.review.queue import ToReview, to_review
from perpetuum.commands.review.replies import approve_story, reopen_story, unapprove_story
from perpetuum.commands.review.reverting import dependents_of, revert_by_story, revert_story
from perpetuum.errors import PerpetuumError, Refused, if_readable
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryRecord, read_record
from perpetuum.harness.stories.reviewing import unseen_ids
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.i18n import N_
from perpetuum.secrecy.known import known_secrets
from perpetuum.web.changes import ShownChange, split_comment
from perpetuum.web.frame import Form, ProjectRoutes, current_home, done, form, named, zone_of
from perpetuum.web.once import files_only, runs_checks
from perpetuum.web.story_log import entries_of
from perpetuum.web.wording import gettext, language
from perpetuum.work.by_hand import Landed

routes = ProjectRoutes("review", __name__)
_MOST_LISTED = 20
_CHANGED = N_("The Story has changed since this page was made. Look at it again.")


class ReplyForm(Form, frozen=True):
    """What the human says of a Story's work, or of a task's."""

    comment: str = ""
    lines: str = ""  # the comments on single lines
    reason: str = ""

    def all_comments(self) -> str:
        if comments := [part for part in (self.comment, self.lines) if part.strip()]:
            return "\n\n".join(comments)
        raise Refused(gettext("Say what should be different, here or on a line."))


class ReviewForm(ReplyForm, frozen=True):
    results: str | None = None  # how many the Story had when its page was made
    as_story: str = ""
    attach: str = ""
    remember: str = ""  # the comment on the whole, or the reason, becomes a lasting rule


@dataclass(frozen=True)
class ReviewState:
    """For a Story's page."""

    change: ShownChange
    results: int
    unseen: bool
    can_merge: bool
    can_revert: bool
    is_latest: bool | None  # whether `change` is only what is new. None: it does not answer a comment
    has_next: bool


def review_of(project: Project, story: Story, record: StoryRecord) -> ReviewState | None:
    """None for a Story that nobody has worked on."""
    if story.status.is_open and not (record.results or record.workplace or record.reversals):
        return None
    asked = answered_comments(record) if story.status is Status.DONE else []
    is_latest = "whole" not in request.args if asked and record.result and not record.is_unmoved else None
    comments = [each for text in asked for each in split_comment(text)[1]] if is_latest else []
    try:
        found = story_change(project, story, language(), latest=bool(is_latest))
        change = ShownChange(found, known_secrets(project), comments)
    except PerpetuumError as error:
        found = StoryChange(Repository(project.folder), gaps=(str(error),))
        change = ShownChange(found, known_secrets(project))
    return ReviewState(
        change,
        len(record.results),
        story.status is Status.DONE and story.id in unseen_ids(project),
        bool(if_readable(awaits_merge, project, story)),
        bool(change.commits or is_latest) and not story.status.is_open and not found.reverted,
        is_latest,
        len(list(islice(to_review(project.home.projects()), 2))) > 1,
    )


def answered_comments(record: StoryRecord) -> list[str]:
    """Return what the human sent it back with before its last result."""
    return [each.text for each in record.sent_back if each.results == len(record.results) - 1]


def waiting_review(projects: Sequence[Project]) -> tuple[list[ToReview], int]:
    """The first few, and how many there are. Those beyond are counted unread."""
    first = list(islice(to_review(projects), _MOST_LISTED))
    if len(first) < _MOST_LISTED:
        return first, len(first)
    return first, sum(len(unseen_ids(each)) for each in projects)


@routes.get("/stories/<story>/change")
def file(project: Project, story: str) -> str:
    found = story_change(project, load_story(project, story), latest="latest" in request.args)
    command = f"perpetuum story diff {project.id} {story}"
    return asked_file(ShownChange(found, known_secrets(project)), command, _CHANGED)


def asked_file(change: ShownChange, command: str, if_changed: str) -> str:
    """Return the lines of the file that the request names. `command` shows what is too much for a page."""
    if not (shown := change.one(request.args.get("of"), request.args.get("file", 0, type=int))):
        abort(404, gettext(if_changed))
    return render_template("story/lines.html", shown=shown, command=command)


@routes.get("/stories/<story>/log")
def turn(project: Project, story: str) -> str:
    launch, number = request.args.get("of", ""), request.args.get("turn", 0, type=int)
    if (entries := entries_of(project, load_story(project, story).id, launch, number)) is None:
        abort(404, gettext(_CHANGED))
    return render_template("story/entries.html", entries=entries, search="", zone=zone_of(project.id))


@routes.get("/stories/<story>/next")
def skip(project: Project, story: str) -> ResponseReturnValue:
    return redirect(_following(project, story) or url_for("overview.page"))


@routes.post("/stories/<story>/unapprove")
@files_only
def unapprove(project: Project, story: str) -> Response:
    id = unapprove_story(project, story).id
    location = url_for("stories.show", project=project.id, story=id)
    return done(gettext("{id} waits for your review again.", id=named(project, id)), location=location)


@routes.post("/stories/<story>/approve")
@files_only
def approve(project: Project, story: str) -> Response:
    _current_form(project, story)
    following, id = _following(project, story), approve_story(project, story).id
    undo = url_for(".unapprove", project=project.id, story=id)
    return _done_then(following, gettext("{id} is approved.", id=named(project, id)), undo=undo)


@routes.post("/stories/<story>/reopen")
@files_only
def reopen(project: Project, story: str) -> Response:
    sent = _current_form(project, story)
    comment = sent.all_comments()
    if sent.remember and not sent.comment.strip():
        raise Refused(gettext("Comments on lines make no rule. Write the rule in this box."))
    rule, following = sent.comment if sent.remember else None, _following(project, story)
    send_back = partial(reopen_story, project, story, comment, rule=rule)
    id = named(project, with_attachments(project, sent.attach, send_back).id)
    return _done_then(following, gettext("{id} is ready again, with your comments.", id=id))


@routes.post("/stories/<story>/merge")
@runs_checks
def merge(project: Project, story: str) -> Response:
    _current_form(project, story)
    following, landed = _following(project, story), merge_story(project, story)
    if landed.commit:
        return _landed(project, following, N_("{id} is merged into {target}: {commit}."), landed)
    return _landed(project, following, N_("{target} already holds the work of {id}."), landed)


@routes.post("/stories/<story>/revert")
@runs_checks
def revert(project: Project, story: str) -> Response:
    sent, following = _current_form(project, story), _following(project, story)
    if sent.as_story:
        job = revert_by_story(project, story, sent.reason, remember=bool(sent.remember))
        dependents = name_dependents(dependents_of(project, load_story(project, story)))
        return _done_then(following, gettext("{id} will take it out.", id=named(project, job.id)), dependents)
    landed = revert_story(project, story, sent.reason, remember=bool(sent.remember))
    if landed.commit:
        return _landed(project, following, N_("{id} is reverted on {target}: {commit}."), landed)
    return _landed(project, following, N_("{id} is cancelled. None of its work is on {target}."), landed)


def name_dependents(ids: Sequence[str]) -> str:
    return gettext("These depend on it: {ids}.", ids=", ".join(ids)) if ids else ""


def _current_form(project: Project, story: str) -> ReviewForm:
    """Refused if it is about work that has been done again since."""
    sent = form(ReviewForm)
    if sent.results not in (None, str(len(read_record(project, load_story(project, story).id).results))):
        abort(409, gettext(_CHANGED))
    return sent


def _landed(project: Project, following: str | None, message: str, landed: Landed) -> Response:
    id, commit = named(project, landed.story), (landed.commit or "")[:10]
    parts = [gettext(message, id=id, target=landed.target, commit=commit), name_dependents(landed.dependents)]
    if landed.still_on:
        still_on = N_("Your current branch, {branch}, has its work too, until you merge {target} into it.")
        parts.append(gettext(still_on, branch=landed.still_on, target=landed.target))
    if landed.behind:
        names = ", ".join(landed.behind)
        parts.append(gettext("Submodules are behind: {names}. Run `git submodule update`.", names=names))
    return _done_then(following, *parts)


def _following(project: Project, story: str) -> str | None:
    """Return the address of the Story to review after this one. Those that were skipped come round again."""
    first, is_past = None, story not in unseen_ids(project)
    for each in to_review(current_home().projects()):
        if (each.project.id, each.story.id) == (project.id, story):
            is_past = True
        elif is_past or not first:
            first = url_for("stories.show", project=each.project.id, story=each.story.id)
            if is_past:
                break
    return first


def _done_then(following: str | None, *said: str, undo: str = "") -> Response:
    """Reply with the way to the next Story to review, or else to the front page."""
    last = "" if following else gettext("Nothing is left to review.")
    return done(*said, last, location=following or url_for("overview.page"), undo=undo)
