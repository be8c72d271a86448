"""A stand-in for GitHub, which holds every exchange against GitHub's published OpenAPI description."""

import json
import os
import re
from hashlib import sha256

from jsonschema import Draft4Validator
from werkzeug import Request, Response

from tests.programs import program

BLANK = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}


def load_description():
    path = program("api.github.com.json", os.R_OK)

    def with_null(node):  # OpenAPI 3.0 has a word of its own for this.
        return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node

    with path.open("rb") as file:
        return json.load(file, object_hook=with_null)


class GitHubStandIn:
    """A WSGI application. `answers` holds the fields that matter, by path; the schema gives the rest."""

    def __init__(self, description):
        self.description, self.answers, self.refusals = description, {}, {}
        self.exchanges, self.posted, self.breaches = [], [], []

    def __call__(self, environ, start):
        request = Request(environ)
        try:
            response = self._answer(request)
        except Exception as error:
            self.breaches.append(f"{request.method} {request.full_path}: {error!r}"[:600])
            response = Response(status=500)
        self.exchanges.append((request.path, response.status_code))
        return response(environ, start)

    def _answer(self, request):
        if request.path == "/log":
            return Response("".join(f"line {n}\n" for n in range(20_000)) + "##[error]boom\ntidying\n")
        assert request.headers["Authorization"] == "Bearer the-token"
        path, method = request.path.removeprefix("/api/v3"), request.method.lower()
        paths = self.description["paths"]
        fits = [t for t in paths if method in paths[t] and re.fullmatch(re.sub(r"{.*?}", "[^/]+", t), path)]
        operation = paths[min(fits, key=lambda template: template.count("{"))][method]
        assert set(request.args) <= {self._plain(each)["name"] for each in operation["parameters"]}
        if (key := path.removeprefix("/repos/o/r/")) in self.refusals:
            return self.refusals[key]
        if key.endswith("/logs"):
            assert "302" in operation["responses"]
            return Response(status=302, headers={"Location": "/log"})
        status = 201 if method == "post" else 200
        if method != "get":
            schema = self._schema(operation["requestBody"])
            self._validate(schema, request.json)
            assert set(request.json) <= set(self._plain(schema)["properties"])
            self.posted.append(request.json)
        schema = self._schema(operation["responses"][str(status)])
        given = self.answers.get(f"POST {key}" if method == "post" else key)
        if given and (commit := request.args.get("head_sha")):
            given = {"workflow_runs": [run for run in given["workflow_runs"] if run["head_sha"] == commit]}
        headers = {}
        if isinstance(given, list) and "per_page" in request.args:
            size, page = int(request.args["per_page"]), int(request.args.get("page", 1))
            if given[page * size :]:
                headers["Link"] = f'<{request.base_url}?per_page={size}&page={page + 1}>; rel="next"'
            given = given[(page - 1) * size : page * size]
        self._validate(schema, body := self._filled(schema, given))
        etag = f'"{sha256((text := json.dumps(body)).encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == etag:
            return Response(status=304)
        return Response(text, status, {"ETag": etag, **headers}, mimetype="application/json")

    def _schema(self, part):
        return self._plain(part)["content"]["application/json"]["schema"]

    def _validate(self, schema, value):
        Draft4Validator({"allOf": [schema], "components": self.description["components"]}).validate(value)

    def _plain(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.description["components"][kind][name]
        return node

    def _filled(self, schema, given):
        schema = self._plain(schema)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            if given is None and {"type": "null"} in choices:
                return None
            keys = set(given) if isinstance(given, dict) else set()
            fits = (each for each in choices if keys <= set(self._plain(each).get("properties", ())))
            return self._filled(next(fits, choices[0]), given)
        if isinstance(given, list):
            return [self._filled(schema["items"], each) for each in given]
        if schema.get("type", "object") == "object":
            given, known = given or {}, schema.get("properties", {})
            return {
                key: self._filled(known[key], given.get(key))
                for key in sorted({*schema.get("required", ()), *given})
            }
        return given if given is not None else schema.get("enum", [BLANK[schema["type"]]])[0]
