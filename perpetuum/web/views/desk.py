"""The inbox: instructing the team, answering its questions and resolving its escalations."""

from datetime import UTC, datetime

from flask import Response

from perpetuum.commands import desk
from perpetuum.harness.desk.items import Item, ItemState
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.home import Project
from perpetuum.health.replies import untaken_replies
from perpetuum.i18n import N_
from perpetuum.web.frame import Form, ProjectRoutes, done, form, named, project_page, unless_unchanged
from perpetuum.web.once import files_only
from perpetuum.web.views.notes import notes_of
from perpetuum.web.wording import gettext, language

routes = ProjectRoutes("desk", __name__)
CLOSED_SHOWN = 50


class TextForm(Form, frozen=True):
    text: str = ""


class TellForm(TextForm, frozen=True):
    remember: str = ""


@routes.get("/inbox")
@unless_unchanged
def page(project: Project) -> Response:
    items, unreadable = read_items(project)
    closed = sorted((item for item in items if item.state is not ItemState.OPEN), key=_recency)
    return project_page(
        "inbox.html",
        project,
        open_items=[item for item in items if item.state is ItemState.OPEN],
        closed=closed[::-1][:CLOSED_SHOWN],
        older=max(0, len(closed) - CLOSED_SHOWN),
        unreadable=unreadable,
        notes=notes_of([project]),
        untaken=list(untaken_replies(project, items, language())),
    )


@routes.post("/inbox")
@files_only
def tell(project: Project) -> Response:
    sent = form(TellForm)
    desk.tell(project, sent.text, always=bool(sent.remember))
    if sent.remember:
        return done(gettext("Your instruction is in the inbox, and among the rules."))
    return done(gettext("Your instruction is in the inbox."))


@routes.post("/questions/<item>")
@files_only
def answer(project: Project, item: str) -> Response:
    return _closed(project, N_("Answered {id}."), desk.answer(project, item, form(TextForm).text))


@routes.post("/escalations/<item>")
@files_only
def resolve(project: Project, item: str) -> Response:
    return _closed(project, N_("Resolved {id}."), desk.resolve(project, item, form(TextForm).text))


def _closed(project: Project, message: str, closed: desk.Closed) -> Response:
    ready = [gettext("{id} is ready again.", id=id) for id in closed.ready]
    if closed.rule is not None:
        ready.append(gettext("It is a rule now.") if closed.rule else gettext("No rule was added."))
    return done(gettext(message, id=named(project, closed.item.id)), *ready)


def _recency(item: Item) -> tuple[bool, datetime]:
    undated = datetime.min.replace(tzinfo=UTC)
    return item.state is ItemState.ANSWERED, item.closed_at or item.opened_at or undated
