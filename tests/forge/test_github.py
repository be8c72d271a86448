"""The GitHub adapter, against the stand-in and a bare repository."""

from threading import Thread

import pytest
from werkzeug import Response
from werkzeug.serving import make_server

from perpetuum.forge.sync import sync_forge
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_backlog
from tests.forge.github import GitHubStandIn, load_description
from tests.run.puppets import play
from tests.shop import Shop
from tests.support import git

pytestmark = pytest.mark.slow
THEN, LATER, LAST = (f"2025-01-0{day}T00:00:00Z" for day in (1, 2, 3))
WRITER, TRIAGER = {"login": "writer"}, {"login": "triager"}


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    stand_in = GitHubStandIn(load_description())
    server = make_server("127.0.0.1", 0, stand_in)
    stand_in.url = f"http://127.0.0.1:{server.port}"
    Thread(target=server.serve_forever, daemon=True).start()
    yield stand_in
    server.shutdown()


def test_the_loop_keeps_to_the_description(github, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, bare := tmp_path / "bare")
    git(repo, "remote", "add", "origin", bare)
    shop = Shop(repo, workspace="pr", forge={"kind": "github", "url": github.url, "repo": "o/r"})
    (shop.home.path / "secrets").write_text("GITHUB_TOKEN=the-token\n")
    answers = github.answers

    def sync():
        github.exchanges.clear()
        synced = sync_forge(shop.project)
        assert not github.breaches and not synced.faults
        return synced.done

    def issue(number, changed=THEN, **more):
        url, labels = f"{github.url}/o/r/issues/{number}", [{"name": "perpetuum"}]
        return {
            "number": number,
            "html_url": url,
            "state": "open",
            "labels": labels,
            "updated_at": changed,
        } | more

    answers["issues"] = [issue(1, user=WRITER), issue(2, user=WRITER)]
    for number, user, permission in ((1, WRITER, "write"), (2, TRIAGER, "read")):
        event = {"event": "labeled", "actor": user, "created_at": THEN, "label": {"name": "perpetuum"}}
        answers[f"issues/{number}/events"] = [event]
        answers[f"collaborators/{user['login']}/permission"] = {"permission": permission}
    sync()
    (id,) = (story.id for story in load_backlog(shop.project).stories)
    play(shop)
    head = shop.story(id).commit
    pull = {"number": 3, "html_url": "http://x/3", "state": "open", "updated_at": THEN, "head": {"sha": head}}
    pull["base"] = {"ref": "main"}
    answers["POST pulls"] = answers["pulls/3"] = pull
    for _ in range(4):
        sync()
    assert {status for _, status in github.exchanges} == {304}
    assert ["Closes #1" in each["body"] for each in github.posted] == [True]

    red = {"id": 7, "name": "test", "status": "completed", "conclusion": "failure"}
    github.refusals[f"commits/{head}/check-runs"] = Response("Resource not accessible", 403)
    answers["actions/runs"], answers["actions/runs/5/jobs"] = {"workflow_runs": [{"id": 5}]}, {"jobs": [red]}
    answers["issues"] = [issue(3, LATER, pull_request={})]
    answers["pulls/3/reviews"] = [{"id": 4, "state": "APPROVED", "body": "Lovely", "user": WRITER}]
    answers["pulls/3/comments"] = [{"id": 8, "user": WRITER, "body": "Why?", "path": "a.py", "line": 2}]
    sync()
    (told,) = read_record(shop.project, id).comments
    assert all(words in told for words in ("a.py:2", "Why?", "line 19999\n##[error]boom"))
    assert "Lovely" not in told and "tidying" not in told

    play(shop)
    head = shop.story(id).commit
    answers[f"commits/{head}/check-runs"] = {"check_runs": [red | {"conclusion": "success"}]}
    sync()
    assert git(bare, "rev-parse", f"perpetuum/{id}") == head and shop.story(id).status == "done"
    answers["issues"] = [issue(3, LAST, pull_request={})]
    pull |= {"state": "closed", "merged": True, "head": {"sha": head}}
    assert "merged" in sync()[0] and len(github.posted) == 1

    github.refusals["issues"] = Response(status=429, headers={"retry-after": "600"})
    github.exchanges.clear()
    assert all("limits" in sync_forge(shop.project).faults[0] for _ in range(2))
    assert len(github.exchanges) == 1
