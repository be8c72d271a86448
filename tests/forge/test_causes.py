"""What sends a Story back and what does not, and where Gitea and git differ from the obvious."""

import os
import re
import subprocess

import pytest

from perpetuum.forge.address import locate
from perpetuum.forge.branches import push
from perpetuum.forge.ci import evident_cause
from perpetuum.forge.ledger import read_ledger
from perpetuum.forge.publishing import with_account
from perpetuum.forge.pull_status import pull_of
from perpetuum.forge.server import CiCheck, Remark
from perpetuum.forge.sync import connect, sync_forge
from perpetuum.git.repository import Repository
from perpetuum.harness.desk.actions import ask
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.stories.record import read_record
from perpetuum.health.doctor.forge import forge_problems
from perpetuum.run.rules.commands import Accept
from tests.forge.steps import shop_on, stories, sync, work
from tests.run.puppets import WAIT, doing, play
from tests.support import git

pytestmark = pytest.mark.xdist_group("gitea")


def test_only_what_asks_for_work_counts():
    asking = [
        {"text": " /perpetuum quote it"},
        {"text": "", "demands": True},
        {"text": "Why?", "where": "a:1"},
    ]
    talk = [
        {"text": "Looks good, merging after lunch"},
        {"text": "Try /perpetuum"},
        {"text": "/perpetuum/x.py"},
        {"text": "/perpetuum.log is where it went"},
        {"text": "> /perpetuum quote it\n\nThanks."},
    ]
    assert [Remark("k", "ana", **each).asks_for_work for each in asking + talk] == [True] * 3 + [False] * 5


def test_a_check_of_a_person_is_not_for_agents():
    names = (
        "license/cla",
        "CLAssistant",
        "dco_check",
        "Lint PR title",
        "semantic-pull-request",
        "clang",
        "test",
    )
    assert [evident_cause(CiCheck(name, "red")) for name in names] == ["person"] * 5 + ["", ""]


def test_a_description_of_an_earlier_release_is_rewritten_too():
    old = (
        "Closes #1\n\n## Evidence\n\n```\na\n```\n\n## Checks\n\n```\nb\n```\n\nOpened by perpetuum for S-1."
    )
    assert with_account(f"{old}\n\nMine.", "New.") == "Closes #1\n\nNew.\n\nMine."


@pytest.mark.slow
def test_a_story_goes_back_only_for_what_it_caused(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path)
    id = shop.add_story()
    work(shop)
    (pull,) = hosted.pulls()
    head, base = pull["head"]["sha"], pull["base"]["sha"]

    def report(context, state, commit=head, **more):
        hosted.call("POST", f"statuses/{commit}", context=context, state=state, **more)

    def state():
        sync(shop)
        return pull_of(shop.project, shop.story(id)).state, [item.count for item in shop.open_items]

    hosted.comment(1, "writer", "Looks good, merging after lunch")
    hosted.call("POST", "pulls/1/reviews", "writer", event="COMMENT", body="Nice.")
    report("docs", "failure", description="Has been cancelled")
    assert state() == state() == ("stopped", [1])
    report("docs", "pending")
    assert state() == ("running", [1])
    report("docs", "failure", description="Has been cancelled", target_url=f"{hosted.url}/again")
    assert state() == ("stopped", [1])
    report("docs", "success")
    assert state() == ("green", [])
    report("lint (push)", "pending", base)
    report("lint (pull_request)", "failure")
    assert state() == ("red", [])
    report("lint (push)", "failure", base)
    assert state() == ("red", [1]) and "base too" in shop.open_items[0].ask.evidence
    report("lint (pull_request)", "success")
    report("test", "failure", target_url=f"{hosted.url}/actions/runs/1/jobs/0")
    report("docs", "failure", description="Has been cancelled")  # As the rest of a matrix is.
    assert state() == state() == ("reworking", [])
    assert "could not be read" in read_record(shop.project, id).comments[0]
    report("docs", "success")
    report("test", "success")
    assert state() == ("green", []) and not read_record(shop.project, id).comments
    assert not read_ledger(shop.project).pulls[id].rounds

    def again(me):
        yield Accept(me.story, "It quotes now.")
        yield WAIT

    hosted.call("PATCH", "pulls/1", body=f"{pull['body']}\n\nA note of mine.")
    hosted.comment(1, "writer", "/perpetuum Quote it.")
    assert state() == ("reworking", [])
    play(shop, validator=again)
    sync(shop)
    body = hosted.pulls()[0]["body"]
    assert "It quotes now." in body and "It works." not in body and body.endswith("A note of mine.")

    report("test", "failure", hosted.commit(pull["head"]["ref"], "theirs.txt"))
    assert state() == ("red", [1]) and "someone else" in shop.open_items[0].ask.evidence

    for number in range(52):
        report(f"job {number}", "success", base)
    assert len(connect(shop.project, locate(shop.project, shop.project.team().forge), {}).checks(base)) == 53


@pytest.mark.slow
def test_a_conflict_that_goes_costs_no_run_and_a_check_that_stays_red_is_told(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path)
    id = shop.add_story()
    work(shop)
    hosted.commit("main", f"{id}.txt")
    assert sync(shop) and shop.story(id).status == "ready"
    blob = hosted.call("GET", f"contents/{id}.txt")["sha"]
    hosted.call("DELETE", f"contents/{id}.txt", "writer", branch="main", sha=blob)
    assert sync(shop) and shop.story(id).status == "done" and not read_ledger(shop.project).pulls[id].rounds

    hosted.call("POST", f"statuses/{hosted.pulls()[0]['head']['sha']}", context="test", state="failure")
    assert sync(shop) and not sync(shop) and not shop.open_items
    assert play(shop, executor=doing(":"))[0].outcome == "done"
    assert sync(shop) and not sync(shop)
    (item,) = shop.open_items
    assert "changed nothing" in item.ask.evidence and shop.story(id).status == "done"


@pytest.mark.slow
def test_a_deleted_issue_a_refused_push_a_rename_and_another_base(hosted, tmp_path):
    hosted.call("POST", "branches", new_branch_name="next")
    shop = shop_on(hosted, tmp_path, forge={"base": "next", "questions": True})
    kept, deleted = hosted.issue("CSV"), hosted.issue("Tax")
    sync(shop)
    ask(shop.project, Ask("b", "i", "e", "Commas.", "Which?"), story=stories(shop)["Tax"].id)
    hosted.call("DELETE", f"issues/{deleted}")
    assert "deleted" in sync(shop)[0] and not sync(shop)

    hosted.call("POST", "branch_protections", rule_name="perpetuum/*")
    id = stories(shop)["CSV"].id
    assert "refuses the branch" in work(shop)[0] and not sync(shop)
    assert pull_of(shop.project, shop.story(id)).state == "refused" and len(shop.open_items) == 1
    hosted.call("DELETE", "branch_protections/perpetuum%2F*")

    hosted.server.call("PATCH", f"repos/{hosted.name}", name=f"{hosted.name.partition('/')[2]}-new")
    hosted.name += "-new"
    assert f"moved to {hosted.url}-new" in sync_forge(shop.project).faults[0]
    assert "-new" in next(forge_problems(shop.project, shop.project.team().forge, pushes=True)).problem
    git(shop.folder, "remote", "set-url", "origin", f"{hosted.url}-new.git")
    sync(shop)
    assert not shop.open_items and [each.status for each in stories(shop).values()] == ["done", "cancelled"]
    hosted.call("PATCH", f"pulls/{(number := hosted.pulls()[0]['number'])}", body="With no keyword.")
    hosted.squash(number)
    sync(shop)
    assert hosted.call("GET", f"issues/{kept}")["state"] == "closed"


@pytest.mark.slow
def test_a_push_that_is_refused_for_its_commits_goes_back(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path)
    rule = {"rule_name": "perpetuum/*", "enable_push": True, "protected_file_patterns": "*.txt"}
    hosted.call("POST", "branch_protections", **rule)
    id = shop.add_story()
    work(shop)
    assert f"changing file {id}.txt".lower() in read_record(shop.project, id).comments[0].lower()
    assert shop.story(id).status == "ready" and not shop.open_items


@pytest.mark.slow
def test_doctor_tries_the_token_and_not_its_account(hosted, tmp_path):
    shop, server = shop_on(hosted, tmp_path), hosted.server
    token = server.new_token("bot", "reading", ["read:repository"])
    (shop.home.path / "secrets").write_text(f"GITEA_TOKEN={token}\n")
    found = [each.problem for each in forge_problems(shop.project, shop.project.team().forge, pushes=True)]
    assert "may not read the issues" in found[0] and "for git" in found[1]


@pytest.mark.slow
def test_an_upload_to_git_lfs_is_authorised_once(hosted, tmp_path, monkeypatch):
    shop = shop_on(hosted, tmp_path)
    git(shop.folder, "lfs", "install", "--local")
    git(shop.folder, "lfs", "track", "*.bin")
    (shop.folder / "big.bin").write_text("large")
    git(shop.folder, "add", ".")
    git(shop.folder, "commit", "-qm", "Big")
    address, folder = locate(shop.project, shop.project.team().forge), Repository(shop.folder)
    monkeypatch.setenv("GIT_CURL_VERBOSE", "1")
    real, traces = Repository.git, []

    def traced(self, *words, **options):
        if words[:2] == ("lfs", "push"):
            variables = os.environ | options["variables"]
            traces.append(subprocess.run(["git", *words], cwd=self.path, env=variables, capture_output=True))
        return real(self, *words, **options)

    monkeypatch.setattr(Repository, "git", traced)
    push(folder, address, folder.head(), "big")
    (upload,) = re.findall(r"(?m)^> PUT .*\n(?:> \S.*\n)+", traces[0].stderr.decode())
    assert upload.count("> Authorization:") == 1 and hosted.call("GET", "branches/big")
