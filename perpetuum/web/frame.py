"""What every view shares: finding its project, the frame around its page, and reading its form."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, wraps
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import msgspec
from flask import Blueprint, Response, abort, current_app, g, jsonify, request, stream_template, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from werkzeug.wsgi import wrap_file

from perpetuum.errors import Refused, if_readable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.schedule import read_schedule, schedule_zone
from perpetuum.harness.stories.file import STORY_ID
from perpetuum.harness.stories.index import looking_once
from perpetuum.health.pending import Need
from perpetuum.i18n import N_
from perpetuum.run.forecast import end_of_night
from perpetuum.run.slots import waiter_of
from perpetuum.run.temporary_holds import stopped_for_the_night
from perpetuum.web.freshness import version
from perpetuum.web.once import once
from perpetuum.web.status import board_status, machine
from perpetuum.web.wording import cause, gettext

_SPOOLED_BYTES = 64 * 1024
# Links, blocks of code and tags are matched only to be passed over.
_ID_IN_HTML = re.compile(rf"(?s)<a .*?</a>|<pre.*?</pre>|<[^>]*>|(?<![A-Za-z0-9_/-])({STORY_ID.pattern})")
T = TypeVar("T")
View = Callable[..., ResponseReturnValue]


class Form(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a page posts. An unknown field is refused, since dropping it would lose someone's text."""


class ProjectRoutes(Blueprint):
    """Views below a project's address. Each is handed that Project, and each write is safe to repeat."""

    def add_url_rule(self, rule: str, endpoint: str | None, view: View, **options: Any) -> None:  # type: ignore[override]
        super().add_url_rule(f"/projects/<project>{rule}", endpoint, _in_project(view), **options)


def current_home() -> Home:
    home: Home = current_app.config["HOME"]
    return home


@cache  # A view with two addresses must stay one function.
def _in_project(view: View) -> View:
    @wraps(view)
    def found(project: str, **arguments: Any) -> ResponseReturnValue:
        try:
            known = current_home().project(project)
        except Refused as error:
            abort(404, str(error))
        return once(known, view, **arguments) if request.method == "POST" else view(known, **arguments)

    return found


def unless_unchanged(view: View) -> View:
    """For a page made from the Harness alone: a tab that is up to date is told so, with no rendering."""

    @wraps(view)
    def checked(*project: Project, **arguments: Any) -> ResponseReturnValue:
        home = current_home()
        with looking_once():
            g.version = version(home, project or home.projects())
            return Response(status=304) if g.version in request.if_none_match else view(*project, **arguments)

    return checked


def project_page(template: str, project: Project, **values: object) -> Response:
    shared, now, deferred = machine(project.home), datetime.now(UTC), waiter_of(project) is not None
    status = board_status(project, now, shared)
    schedule = if_readable(read_schedule, project)
    pieces = stream_template(
        template,
        project=project,
        status=status,
        timers_off=shared.off,
        timer_faults=[need for need in shared.needs_for([project]) if need.kind is Need.TIMER],
        project_names={each.id: _name(each) for each in project.home.projects()},
        paused=schedule is not None and not schedule.active,
        resting=bool(schedule and stopped_for_the_night(schedule, read_state(project), now)),
        deferred=deferred,
        night_ends=if_readable(end_of_night, project, now) if status.run or deferred else None,
        has_jobs=project.jobs_path.exists(),
        has_delivery=bool(status.path and (status.path / ".arianna").is_dir()),
        **values,
    )
    # A large board goes to a file as it is made: blocks of that size would stay with the process.
    page = SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115 (the server closes it)
    for piece in pieces:
        page.write(piece.encode())
    page.seek(0)
    return Response(wrap_file(request.environ, page), direct_passthrough=True)


def file_text(project: Project, path: Path) -> str | None:
    """For editing. None if it cannot be read, and so must not be written over."""
    return if_readable(project.read, path, missing="")


def zone_of(project_id: str) -> str:
    """The time zone of every clock time that is about this project."""
    zones: dict[str, str] = g.setdefault("zones", {})
    if project_id not in zones:
        zones[project_id] = schedule_zone(Project(current_home(), project_id)).key
    return zones[project_id]


def _name(project: Project) -> str:
    config = if_readable(project.config)
    return config.name if config else project.id


def story_links(html: Markup, project_id: str) -> Markup:
    """Return rendered Markdown with a link for each id of one of the project's Stories."""
    folder = Project(current_home(), project_id).stories_folder

    def linked(found: re.Match[str]) -> str:
        if not found[1] or not (folder / f"{found[1]}.md").exists():
            return found[0]
        return f'<a href="{url_for("stories.show", project=project_id, story=found[1])}">{found[1]}</a>'

    return Markup(_ID_IN_HTML.sub(linked, html))


def named(project: Project, id: str) -> str:
    """Return a Story's or an item's id for a receipt. Among several projects, the id alone tells nothing."""
    return f"{_name(project)} · {id}" if len(project.home.project_ids()) > 1 else id


def form(kind: type[T]) -> T:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        message = N_("The request is not what the board's pages send ({cause}). Reload the page.")
        abort(400, gettext(message, cause=error))


def done(*said: str, warnings: Sequence[str] = (), location: str | None = None, undo: str = "") -> Response:
    """Reply with those sentences that are not empty. `undo` is where to post to take it back."""
    extras = {"warned": bool(warnings), "undo": undo}
    given = {key: value for key, value in extras.items() if value}
    return jsonify(message=" ".join([*filter(None, said), *map(cause, warnings)]), location=location, **given)
