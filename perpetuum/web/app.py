"""The Flask application: its routes, what its templates may call, and how an error is shown."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from flask import Flask, Response, jsonify, make_response, render_template, request
from jinja2 import StrictUndefined, pass_context
from werkzeug.exceptions import HTTPException, InternalServerError, NotFound
from werkzeug.utils import find_modules, import_string

from perpetuum.commands.edits import Overlapping
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.harness.home import Home
from perpetuum.web import prose, wording
from perpetuum.web.edit_forms import labels_line
from perpetuum.web.frame import story_links, zone_of
from perpetuum.web.guards import BODY_LIMIT, install_guards
from perpetuum.web.status import has_failed
from perpetuum.web.story_log import marked

_FILTERS = (prose.lang, prose.markdown, prose.terminal, labels_line, marked, story_links)
_WORDED_FILTERS: tuple[Callable[..., str], ...] = (
    wording.cause,
    wording.clock,
    wording.day_name,
    wording.dollars,
    wording.duration,
    wording.exact,
    wording.field_label,
    wording.local_stamps,
    wording.relative,
    wording.tokens,
    wording.with_code,
    wording.words,
)


def create_app(home: Home) -> Flask:
    app = Flask(__name__)
    app.config.update(HOME=home, MAX_CONTENT_LENGTH=BODY_LIMIT)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.add_extension("jinja2.ext.i18n")
    app.jinja_env.filters.update({each.__name__: each for each in _FILTERS})
    app.jinja_env.filters.update({each.__name__: _for_each_request(each) for each in _WORDED_FILTERS})
    app.jinja_env.globals.update(
        gettext=wording.gettext_markup,
        pgettext=wording.pgettext_markup,
        language=wording.language,
        script_words=wording.script_words,
        zone_of=zone_of,
    )
    app.jinja_env.filters["own_words"] = prose.with_code  # a person's or an agent's, so never translated
    app.jinja_env.tests["failed"] = has_failed
    install_guards(app, home)
    _serve_static_files(app)
    for module in find_modules("perpetuum.web.views"):
        app.register_blueprint(import_string(f"{module}:routes"))
    for kind in (HTTPException, PerpetuumError, OSError):
        app.register_error_handler(kind, _explain)
    app.register_error_handler(Overlapping, _show_overlaps)
    return app


def _serve_static_files(app: Flask) -> None:
    """Serve them at an address that changes with their content, so that a browser asks for each only once.

    Each page needs all of them, and through a tunnel each round of asking takes its time.
    """
    files = sorted(Path(str(app.static_folder)).iterdir())
    edition = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
    app.jinja_env.globals["static"] = f"/static/{edition}"

    @app.get(f"/static/{edition}/<name>")
    def lasting_static(name: str) -> Response:
        response = app.send_static_file(name)
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response


def _for_each_request(worded: Callable[..., str]) -> Callable[..., str]:
    """Jinja applies a plain filter to a constant as it compiles, and so in the first visitor's language."""
    return pass_context(lambda _context, *values: worded(*values))


def _show_overlaps(error: Overlapping) -> Response:
    overlaps = [asdict(each) | {"label": wording.field_label(each.field)} for each in error.overlaps]
    message = wording.gettext(
        "This was also changed elsewhere, in the same place, so nothing is saved yet. Choose what "
        "stays, then save again. All other changes of both sides are kept."
    )
    return make_response(jsonify(error=message, overlaps=overlaps), 409)


def _explain(error: Exception) -> Response:
    if isinstance(error, InternalServerError):
        status, message = 500, wording.gettext("The board hit a fault of its own. Its log has the details.")
    elif isinstance(error, NotFound) and error is request.routing_exception:
        status, message = 404, wording.gettext("The board has no such page.")
    elif isinstance(error, HTTPException):
        status, message = error.code or 400, wording.cause(error.description or error.name)
    else:
        status, message = 422 if isinstance(error, Refused) else 424, wording.cause(str(error))
    if request.method == "POST":
        return make_response(jsonify(error=message), status)
    return make_response(render_template("error.html", status=status, message=message), status)
