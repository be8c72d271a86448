"""The Flask application: its routes, what its templates may call, and how an error is shown."""

from flask import Flask, Response, jsonify, make_response, render_template, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, InternalServerError

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.formats.durations import describe_duration
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.web import prose, wording
from perpetuum.web.guards import BODY_LIMIT, install_guards
from perpetuum.web.views import delivery, desk, documents, overview, runs, schedule, stories


def create_app(home: Home) -> Flask:
    app = Flask(__name__)
    app.config.update(HOME=home, MAX_CONTENT_LENGTH=BODY_LIMIT)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(
        duration=describe_duration,
        tokens=describe_tokens,
        lang=prose.lang,
        markdown=prose.markdown,
        terminal=prose.terminal,
        with_code=prose.with_code,
        clock=wording.clock,
        relative=wording.relative,
        words=wording.words,
    )
    install_guards(app, home)
    app.register_blueprint(overview.routes)
    for module in (stories, runs, desk, schedule, documents, delivery):
        app.register_blueprint(module.routes, url_prefix="/projects/<project>")
    for kind in (HTTPException, PerpetuumError, OSError):
        app.register_error_handler(kind, _explain)
    return app


def _explain(error: Exception) -> Response:
    if isinstance(error, InternalServerError):
        status, message = 500, "The board hit a fault of its own. Its log has the details."
    elif isinstance(error, HTTPException):
        status, message = error.code or 400, error.description or error.name
    else:
        status, message = 422 if isinstance(error, Refused) else 424, str(error)
    if request.method == "POST":
        return make_response(jsonify(error=message), status)
    return make_response(render_template("error.html", status=status, message=message), status)
