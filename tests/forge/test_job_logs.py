"""The log of a job of Gitea Actions. That needs a runner, so a stand-in answers as Gitea describes it."""

import json
from threading import Thread
from urllib.request import ProxyHandler, build_opener

import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server

from perpetuum.forge.address import ForgeAddress
from perpetuum.forge.gitea import Gitea
from perpetuum.forge.server import CiCheck
from perpetuum.forge.web_api import WebApi
from perpetuum.harness.team.forge import ForgeKind

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gitea")]


def test_a_jobs_log_is_found_by_its_link_and_read_with_the_token(hosted, monkeypatch):
    described = json.load(build_opener(ProxyHandler({})).open(f"{hosted.server.url}/swagger.v1.json"))
    listing = described["paths"]["/repos/{owner}/{repo}/actions/jobs"]["get"]
    assert "get" in described["paths"]["/repos/{owner}/{repo}/actions/jobs/{job_id}/logs"]
    jobs = [{"id": 40 + place, "html_url": f"/o/r/actions/runs/1/jobs/{place}"} for place in range(2)]
    assert jobs[0].keys() <= described["definitions"]["ActionWorkflowJob"]["properties"].keys()
    assert "jobs" in described["definitions"]["ActionWorkflowJobsResponse"]["properties"]

    @Request.application
    def stand_in(request):
        path = request.path.removeprefix("/api/v1/repos/o/r/")
        if "the-token" not in request.headers.get("Authorization", ""):
            return Response(status=404)
        if path == "actions/jobs" and request.args.keys() <= {each["name"] for each in listing["parameters"]}:
            return Response(json.dumps({"jobs": jobs if request.args["page"] == "1" else []}))
        return Response("FAILED test_tax") if path == "actions/jobs/41/logs" else Response(status=404)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = make_server("127.0.0.1", 0, stand_in)
    Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.port}"
    try:
        gitea = Gitea(
            WebApi(ForgeAddress(ForgeKind.GITEA, url, "o/r", "origin", "the-token"), {}), frozenset()
        )
        assert gitea.log(CiCheck("test", "red", url=url + jobs[1]["html_url"])) == "FAILED test_tax"
    finally:
        server.shutdown()
