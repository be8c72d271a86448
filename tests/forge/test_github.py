"""The GitHub adapter, against the stand-in and a bare repository."""

import subprocess
from threading import Thread

import pytest
from werkzeug import Response
from werkzeug.serving import make_server

from perpetuum.commands.desk import answer
from perpetuum.forge.address import ForgeAddress
from perpetuum.forge.ci import evident_cause
from perpetuum.forge.github import GitHub
from perpetuum.forge.sync import sync_forge
from perpetuum.forge.web_api import ForgeDown, WebApi
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.team.forge import ForgeKind
from tests.done.rig import Outcome, sh
from tests.evidence.rig import BYE, shop_for
from tests.forge.github import GitHubStandIn, load_description
from tests.run.puppets import play
from tests.shop import Shop
from tests.support import git

pytestmark = pytest.mark.slow
THEN, LATER, LAST = (f"2025-01-0{day}T00:00:00Z" for day in (1, 2, 3))
WRITER, TRIAGER = {"login": "writer"}, {"login": "triager"}


@pytest.fixture(scope="module")
def description():
    return load_description()


@pytest.fixture
def github(monkeypatch, description):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    stand_in = GitHubStandIn(description)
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
    answers["actions/runs"], answers["actions/runs/5/jobs"] = (
        {"workflow_runs": [{"id": 5, "head_sha": head}]},
        {"jobs": [red]},
    )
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
    answers["actions/runs"] = None
    sync()
    assert git(bare, "rev-parse", f"perpetuum/{id}") == head and shop.story(id).status == "done"
    answers["issues"] = [issue(3, LAST, pull_request={})]
    pull |= {"state": "closed", "merged": True, "head": {"sha": head}}
    assert "merged" in sync()[0] and len(github.posted) == 2
    assert "`/perpetuum`" in github.posted[1]["body"]

    github.refusals["issues"] = Response(status=429, headers={"retry-after": "600"})
    github.exchanges.clear()
    assert all("limits" in sync_forge(shop.project).faults[0] for _ in range(2))
    assert len(github.exchanges) == 1


def test_a_lost_test_opens_no_pull_request_before_the_yes_and_then_it_says_what_was_proved(
    github, repo, tmp_path
):
    shop = shop_for(repo, "pr", forge={"kind": "github", "url": github.url, "repo": "o/r"})
    git(tmp_path, "clone", "-q", "--bare", repo, bare := tmp_path / "bare")
    git(repo, "remote", "add", "origin", bare)
    (shop.home.path / "secrets").write_text("GITHUB_TOKEN=the-token\n")
    held = Outcome(shop, BYE)
    assert not sync_forge(shop.project).faults and not github.posted
    assert held.verdict_text == "waiting" and not git(bare, "branch", "--list", "perpetuum/*")

    answer(shop.project, shop.open_items[0].id, "yes")
    assert not play(shop)[1].launches
    head = shop.story(held.id).commit
    pull = {"number": 3, "html_url": "http://x/3", "state": "open", "updated_at": THEN, "head": {"sha": head}}
    github.answers["POST pulls"] = github.answers["pulls/3"] = pull | {"base": {"ref": "main"}}
    assert not sync_forge(shop.project).faults
    body = github.posted[0]["body"]
    assert "1 new test fails without this change; 1 old one no longer holds." in body
    assert "approved the loss of these old tests: tests/word" in body


def adapter(url, *writers):
    return GitHub(
        WebApi(ForgeAddress(ForgeKind.GITHUB, url, "o/r", "origin", "the-token"), {}), frozenset(writers)
    )


def test_only_the_newest_run_counts_and_only_a_pass_is_green(github):
    def check(id, name, conclusion, suite):
        return {
            "id": id,
            "name": name,
            "status": "completed",
            "conclusion": conclusion,
            "check_suite": {"id": suite},
        }

    def run(id, workflow, conclusion):
        ended = {"status": "completed", "conclusion": conclusion, "head_sha": "abc"}
        return {"id": id, "name": f"flow {workflow}", "workflow_id": workflow, "check_suite_id": id, **ended}

    checks = [
        check(1, "test", "failure", 1),
        check(2, "test", "success", 2),
        check(3, "docs", "cancelled", 2),
    ]
    checks += [
        check(4, "scan", "failure", 8),
        check(5, "scan", "skipped", 9),
        check(6, "ship", "action_required", 9),
    ]
    github.answers["commits/abc/check-runs"] = {"check_runs": checks}
    runs = [run(3, 2, "startup_failure"), run(2, 1, "success"), run(1, 1, "failure")]
    github.answers["actions/runs"] = {"workflow_runs": runs}
    found = sorted(f"{each.name}: {each.state}" for each in adapter(github.url).checks("abc"))
    assert found == ["docs: stopped", "flow 2: red", "scan: green", "ship: stopped", "test: green"]


@pytest.mark.parametrize(
    ("path", "message", "cause"),
    [
        (".github", "The job was not started because recent account payments have failed.", "stopped"),
        (".github", "The hosted runner lost communication with the server.", "stopped"),
        (".github", "Process completed with exit code 1.", ""),
        ("test_login.py", "Authorization required", ""),
    ],
)
def test_a_job_without_its_runner_is_not_for_agents(github, path, message, cause):
    job = {"id": 7, "name": "test", "status": "completed", "conclusion": "failure"}
    listed = job | {"check_suite": {"id": 5}, "output": {"annotations_count": 1}}
    github.answers["commits/abc/check-runs"] = {"check_runs": [listed]}
    github.answers["actions/runs"] = {"workflow_runs": [{"id": 5, "check_suite_id": 5, "head_sha": "abc"}]}
    note = {"path": path, "annotation_level": "failure", "message": message}
    github.answers["check-runs/7/annotations"] = [note]
    assert [evident_cause(each) for each in adapter(github.url).checks("abc")] == [cause]

    github.refusals["commits/abc/check-runs"] = Response("Resource not accessible", 403)
    github.answers["actions/runs/5/jobs"] = {"jobs": [job | {"steps": []}]}
    assert [each.state for each in adapter(github.url).checks("abc")] == ["stopped"]
    assert not github.breaches


def test_the_comment_after_a_full_page_is_read(github):
    server = adapter(github.url)
    server.page_size = {"per_page": 2}
    for count in (2, 3):
        github.answers["issues/1/comments"] = [{"id": id} for id in range(count)]
        assert len(server.comments(1)) == count


def test_a_bot_counts_only_if_it_is_named(github):
    github.refusals["collaborators/Copilot/permission"] = Response(status=404)
    github.answers["collaborators/ana/permission"] = {"permission": "read"}
    named = adapter(github.url, "copilot", "ana")
    assert named.is_writer("Copilot") and not named.is_writer("ana")
    assert not adapter(github.url).is_writer("Copilot")


def test_an_issue_that_was_deleted_or_moved_is_gone(github):
    github.answers["issues/1"] = {"html_url": f"{github.url}/o/r/issues/1"}
    github.answers["issues/2"] = {"html_url": f"{github.url}/o/other/issues/9"}
    github.refusals["issues/3"] = Response(status=410)
    assert [adapter(github.url).has_issue(number) for number in (1, 2, 3)] == [True, False, False]


def test_the_systems_certificates_are_trusted_and_the_fault_names_the_way_out(tmp_path, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    words = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=forge -addext"
    subprocess.run(
        [*words.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True
    )
    files = (str(tmp_path / "cert"), str(tmp_path / "key"))
    server = make_server("127.0.0.1", 0, Response('{"full_name": "o/r"}'), ssl_context=files)
    Thread(target=server.serve_forever, daemon=True).start()
    with pytest.raises(ForgeDown, match=r"certificate.*SSL_CERT_FILE"):
        adapter(url := f"https://127.0.0.1:{server.port}").full_name()
    monkeypatch.setenv("SSL_CERT_FILE", files[0])  # This moves OpenSSL's own store, and not that of requests.
    assert adapter(url).full_name() == "o/r"
    server.shutdown()


def test_a_secret_in_an_earlier_commit_is_never_pushed(github, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, bare := tmp_path / "bare")
    git(repo, "remote", "add", "origin", bare)
    sh(repo, "echo .env >> .git/info/exclude; echo DB_PASSWORD=hunter22 > .env")
    forge = {"kind": "github", "url": github.url, "repo": "o/r"}
    shop = Shop(repo, workspace="pr", forge=forge, copy=[".env"], max_rounds=1)
    (shop.home.path / "secrets").write_text("GITHUB_TOKEN=the-token\n")
    slip = "git add -f .env; git commit -qm Settings; git rm -q --cached .env; git commit -qm Undo"
    assert "DB_PASSWORD in .env of" in Outcome(shop, slip).rejections
    assert not sync_forge(shop.project).faults and git(bare, "branch") == "* main"
