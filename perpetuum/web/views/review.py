"""Reviewing: what a Story's page and the front page show of it, and the human's replies."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from flask import Blueprint, Response, abort, render_template, request, url_for

from perpetuum.commands.attachments import with_attachments
from perpetuum.commands.review.change import StoryChange, story_change
from perpetuum.commands.review.merging import awaits_merge, merge_story
from perpetuum.commands.review.queue import ToReview, to_review
from perpetuum.commands.review.replies import approve_story, reopen_story
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryRecord, read_record
from perpetuum.harness.stories.reviewing import unseen_ids
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.i18n import N_
from perpetuum.secrecy.known import known_secrets
from perpetuum.web.changes import ShownChange
from perpetuum.web.frame import Form, current_home, done, form, if_readable, in_project, zone_of
from perpetuum.web.once import files_only
from perpetuum.web.story_log import entries_of
from perpetuum.web.wording import gettext, language
from perpetuum.work.by_hand import Landed

routes = Blueprint("review", __name__)
_MOST_LISTED = 20
_checking = threading.Lock()


class ReviewForm(Form, frozen=True):
    results: str | None = None  # how many the Story had when its page was made
    comment: str = ""
    lines: str = ""  # the comments on single lines
    reason: str = ""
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


def review_of(project: Project, story: Story, record: StoryRecord) -> ReviewState | None:
    """None for a Story that nobody has worked on."""
    if story.status.is_open and not (record.results or record.workplace or record.reversals):
        return None
    try:
        found = story_change(project, story, language())
        change = ShownChange(found, known_secrets(project))
    except PerpetuumError as error:
        found = StoryChange(Repository(project.folder), gaps=(str(error),))
        change = ShownChange(found, known_secrets(project))
    return ReviewState(
        change,
        len(record.results),
        story.status is Status.DONE and story.id in unseen_ids(project),
        bool(if_readable(lambda _: awaits_merge(project, story), project)),
        bool(change.commits) and not story.status.is_open and not found.reverted,
    )


def waiting_review(projects: Sequence[Project]) -> tuple[list[ToReview], int]:
    """The first few, and how many there are. Those beyond are counted unread."""
    first = list(islice(to_review(projects), _MOST_LISTED))
    if len(first) < _MOST_LISTED:
        return first, len(first)
    return first, sum(len(unseen_ids(each)) for each in projects)


@routes.get("/stories/<story>/change")
@in_project
def file(project: Project, story: str) -> str:
    digest, number = request.args.get("of"), abs(request.args.get("file", 0, type=int))
    change = ShownChange(story_change(project, load_story(project, story)), known_secrets(project))
    shown = change.one(min(number, len(change.files))) if digest == change.digest else None
    if not shown:
        abort(404, gettext("The Story has changed since this page was made. Look at it again."))
    return render_template(
        "story/lines.html", shown=shown, command=f"perpetuum story diff {project.id} {story}"
    )


@routes.get("/stories/<story>/log")
@in_project
def turn(project: Project, story: str) -> str:
    launch, number = request.args.get("of", ""), request.args.get("turn", 0, type=int)
    if (entries := entries_of(project, load_story(project, story).id, launch, number)) is None:
        abort(404, gettext("The Story has changed since this page was made. Look at it again."))
    return render_template("story/entries.html", entries=entries, search="", zone=zone_of(project.id))


@routes.post("/stories/<story>/approve")
@in_project
@files_only
def approve(project: Project, story: str) -> Response:
    _current_form(project, story)
    return _done_then_next(gettext("{id} is approved.", id=approve_story(project, story).id))


@routes.post("/stories/<story>/reopen")
@in_project
@files_only
def reopen(project: Project, story: str) -> Response:
    sent = _current_form(project, story)
    comment = "\n\n".join(part for part in (sent.comment, sent.lines) if part.strip())
    if not comment:
        raise Refused(gettext("Say what should be different, here or on a line."))
    if sent.remember and not sent.comment.strip():
        raise Refused(gettext("Comments on lines make no rule. Write the rule in this box."))
    rule = sent.comment if sent.remember else None
    reopened = with_attachments(
        project, sent.attach, lambda: reopen_story(project, story, comment, rule=rule)
    )
    return _done_then_next(gettext("{id} is ready again, with your comments.", id=reopened.id))


# These two run the checks, so they take no turn among the project's other writes: Stop must not wait.
# A repeat finds its work done, and says so.
@routes.post("/stories/<story>/merge")
def merge(project: str, story: str) -> Response:
    found = current_home().project(project)
    _current_form(found, story)
    with one_at_a_time():
        landed = merge_story(found, story)
    if landed.commit:
        return _landed(N_("{id} is merged into {target}: {commit}."), landed)
    return _landed(N_("{target} already holds the work of {id}."), landed)


@routes.post("/stories/<story>/revert")
def revert(project: str, story: str) -> Response:
    # Imported here, to keep a board that never does this within its bound on memory.
    from perpetuum.commands.review.reverting import dependents_of, revert_by_story, revert_story

    found = current_home().project(project)
    sent = _current_form(found, story)
    with one_at_a_time():
        if sent.as_story:
            job = revert_by_story(found, story, sent.reason, remember=bool(sent.remember))
            said = gettext("{id} will take it out.", id=job.id)
            ids = ", ".join(dependents_of(found, load_story(found, story)))
            return _done_then_next(
                " ".join([said, gettext("These depend on it: {ids}.", ids=ids)]) if ids else said
            )
        landed = revert_story(found, story, sent.reason, remember=bool(sent.remember))
    if landed.commit:
        return _landed(N_("{id} is reverted on {target}: {commit}."), landed)
    return _landed(N_("{id} is cancelled. None of its work is on {target}."), landed)


def _current_form(project: Project, story: str) -> ReviewForm:
    """Refused if it is about work that has been done again since."""
    sent = form(ReviewForm)
    if sent.results not in (None, str(len(read_record(project, load_story(project, story).id).results))):
        abort(409, gettext("The Story has changed since this page was made. Look at it again."))
    return sent


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """The server has few threads, and pages need the others."""
    if not _checking.acquire(blocking=False):
        abort(409, gettext("The checks of a merge or revert are still running. Try again after them."))
    try:
        yield
    finally:
        _checking.release()


def _landed(message: str, landed: Landed) -> Response:
    parts = [gettext(message, id=landed.story, target=landed.target, commit=(landed.commit or "")[:10])]
    if landed.dependents:
        parts.append(gettext("These depend on it: {ids}.", ids=", ".join(landed.dependents)))
    if landed.still_on:
        still_on = N_("Your current branch, {branch}, has its work too, until you merge {target} into it.")
        parts.append(gettext(still_on, branch=landed.still_on, target=landed.target))
    if landed.behind:
        names = ", ".join(landed.behind)
        parts.append(gettext("Submodules are behind: {names}. Run `git submodule update`.", names=names))
    return _done_then_next(" ".join(parts))


def _done_then_next(message: str) -> Response:
    """To the next Story to review, or else to the front page."""
    if following := next(to_review(current_home().projects()), None):
        return done(
            message, location=url_for("stories.show", project=following.project.id, story=following.story.id)
        )
    return done(f"{message} {gettext('Nothing is left to review.')}", location=url_for("overview.page"))
